"""A model, its movements and its senses, with every name resolved. No physics runs here."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Movements
from mjx_envs.senses.channels import BodyIndex, Channel, Scene, make_channel, simulator_channels
from mjx_envs.tasks.tracking.playback import Playback
from mjx_envs.tasks.tracking.settings import SenseSettings, TaskSettings
from mjx_envs.tasks.tracking.timing import Timing

MAX_EVALUATION_STEPS = 200_000


def control_range(model: mujoco.MjModel) -> np.ndarray:
    """[nu, 2]. Without a stated range, a muscle spans [0, 1] and a motor [−1, 1]."""
    is_muscle = model.actuator_dyntype == mujoco.mjtDyn.mjDYN_MUSCLE
    unstated = np.where(is_muscle[:, None], [0.0, 1.0], [-1.0, 1.0])
    stated = model.actuator_ctrllimited.astype(bool)[:, None]
    return np.where(stated, model.actuator_ctrlrange, unstated).astype(np.float32)


def to_ctrl(action: jax.Array, ctrl_range: np.ndarray) -> jax.Array:
    """Actions from −1 to 1 span each actuator's control range, linearly."""
    low, high = ctrl_range.T
    return low + (jnp.clip(action, -1, 1) + 1) / 2 * (high - low)


def activations(model: mujoco.MjModel, act: jax.Array, ctrl: jax.Array) -> jax.Array:
    """One value per actuator: its activation or, where it has none, its command."""
    if model.na == 0:
        return ctrl
    index = np.maximum(model.actuator_actadr + model.actuator_actnum - 1, 0)
    return jnp.where(model.actuator_actadr >= 0, act[:, index], ctrl)


def read_channels(channels: Sequence[Channel], scene: Scene) -> jax.Array:
    return jnp.concatenate([channel.read(scene) for channel in channels], -1)


class TrackingSetup:
    def __init__(
        self,
        model: mujoco.MjModel,
        movements: Movements,
        settings: TaskSettings,
        pushed: Sequence[str] = (),
    ):
        """`pushed` names the places at which an experiment applies forces."""
        self.model = model
        self.movements = movements
        self.body_index = BodyIndex(model, movements, settings)
        self.playback = Playback(movements, settings, model.opt.timestep)
        self.ctrl_range = control_range(model)
        self.senses = [make_channel(self.body_index, sense) for sense in settings.senses]
        self.simulator_state = simulator_channels(self.body_index)
        if settings.wait is not None:
            cues = (SenseSettings(name=name) for name in ("goal", "go"))
            self.simulator_state += [make_channel(self.body_index, cue) for cue in cues]
        own = [settings.push_at or self.body_index.markers[0]] * settings.has_forces
        self.handles = [self.body_index.handle(name) for name in (*own, *pushed)]
        self.obs_names = [name for channel in self.senses for name in channel.names]
        self.delay_steps = [
            round((settings.delay if sense.delay is None else sense.delay) / model.opt.timestep)
            for sense in settings.senses
        ]
        self.timing = Timing(movements, self.playback, settings)
        self.trials = self.timing.trials()
        self.scored_rows = [trial.scored for trial in self.trials]
        self.evaluation_steps = max(rows.stop for rows in self.scored_rows)
        if self.evaluation_steps > MAX_EVALUATION_STEPS:
            raise MotorloopError(
                f"the longest condition takes {self.evaluation_steps:,} control steps to evaluate, "
                f"and the limit is {MAX_EVALUATION_STEPS:,}; check data.rate and task.playback"
            )
        longest = self.evaluation_steps * settings.action_repeat * model.opt.timestep
        if settings.wait is not None and settings.episode_seconds < longest - 1e-9:
            raise MotorloopError(
                f"a trial can last {longest:.3g} s, but task.episode_seconds is "
                f"{settings.episode_seconds:g}, so training would never see its end"
            )
        if settings.initial_pose is not None and len(settings.initial_pose) != model.nq:
            raise MotorloopError(
                f"task.initial_pose has {len(settings.initial_pose)} values, but the model needs "
                f"{model.nq}: {', '.join(self.body_index.coordinates(model.jnt_qposadr, model.nq))}"
            )
