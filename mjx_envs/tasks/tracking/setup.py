"""A model, its movements and its senses, with every name resolved. No physics runs here."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.bodies.mobility import MOVES_NOTHING, is_futile
from mjx_envs.bodies.points import Point
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.moment import Moment, Reference
from mjx_envs.core.movements import Movements
from mjx_envs.physics.base import PhysicsState, Readout
from mjx_envs.senses.body_index import BodyIndex
from mjx_envs.senses.channel import Channel
from mjx_envs.tasks.tracking.critic_senses import critic_senses
from mjx_envs.tasks.tracking.paradigm.apparatus import Apparatus
from mjx_envs.tasks.tracking.paradigm.settings import Paradigm
from mjx_envs.tasks.tracking.paradigm.suitability import check_suitability
from mjx_envs.tasks.tracking.pathway import Pathway
from mjx_envs.tasks.tracking.playback import Playback
from mjx_envs.tasks.tracking.settings import TaskSettings
from mjx_envs.tasks.tracking.timing import Timing
from mjx_envs.tasks.tracking.variation import Variation

MAX_EVALUATION_STEPS = 1_000_000

# Here, because the module that defines it does not import JAX.
jax.tree_util.register_pytree_node(
    Moment,
    lambda moment: ((tuple(moment), vars(moment)), None),
    lambda _, parts: Moment(*parts[0], **parts[1]),
)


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


def moment_of(body: PhysicsState, readout: Readout, ctrl: Any, reference: Reference) -> Moment:
    """Over the environments. The markers are the first points read."""
    position, velocity, count = (
        readout.point_position,
        readout.point_velocity,
        reference.target.shape[1],
    )
    return Moment(
        body.qpos, body.qvel, body.act,
        readout.muscle_length, readout.muscle_velocity, readout.muscle_force,
        position[:, :count], velocity[:, :count], reference.target, reference.target_velocity,
        time=reference.time, ctrl=ctrl, events=reference.events, neurons=reference.neurons,
        emg=reference.emg, point=position, point_velocity=velocity, reference=reference,
        cursor=position[:, :count], cursor_velocity=velocity[:, :count],
        joint_moment=readout.joint_moment, fibre_length=readout.fibre_length,
        fibre_velocity=readout.fibre_velocity, active_force=readout.active_force,
        contact_force=readout.contact_force if reference.speeds.size else None,
    )  # fmt: skip


def first_values(channels: Sequence[Channel], moments: Moment) -> list[jax.Array]:
    """Each channel's values, [envs, values], taking each moment as the start of an episode."""
    keys = jax.random.split(jax.random.PRNGKey(0), len(moments.qpos))
    return [jax.vmap(channel.first)(moments, keys) for channel in channels]


def _example_moment(model: mujoco.MjModel, playback: Playback) -> Moment:
    """The shapes of one environment's, with room for every point that a sense could ask for."""

    def example(trials: Any) -> Moment:
        zero, points = jnp.zeros(1, int), (model.nsite + model.ngeom + 2 * model.nbody, 3)
        sizes = (model.nq, model.nv, model.na, model.nv)
        body = PhysicsState(*(jnp.zeros((1, size)) for size in sizes))
        muscles, places = jnp.zeros((1, model.nu)), jnp.zeros((1, *points))
        fibres = [muscles if anatomy_of(model) else None] * 3
        readout = Readout(places, places, muscles, muscles, muscles, places, body.qvel, *fibres)
        moments = moment_of(body, readout, muscles, playback.at(trials, zero, zero))
        return jax.tree.map(lambda values: values[0], moments)

    return jax.eval_shape(example, playback.trials)


class TrackingSetup:
    def __init__(
        self,
        model: mujoco.MjModel,
        movements: Movements,
        settings: TaskSettings,
        pushed: Sequence[str] = (),
        playback: Playback | None = None,
        paradigm: Paradigm | None = None,
    ):
        """`pushed` names the places at which an experiment applies forces.

        `playback` is that of a setup with the same movements and timestep, to share its tables.
        """
        self.model = model
        self.movements = movements
        self.playback = playback or Playback(movements, settings, model.opt.timestep)
        self.body_index = BodyIndex(
            model, movements, settings, _example_moment(model, self.playback)
        )
        self.ctrl_range = control_range(model)
        self.has_forces = settings.has_forces or self.playback.trials.bumps is not None
        own = [settings.push_at or self.body_index.moving_marker] * self.has_forces
        self.handles = [self.body_index.handle(name) for name in (*own, *pushed)]
        if own and is_futile(model, self.body_index.points[self.handles[0].point], settings.load):
            self.body_index.notices.append(f"Warning: task.load on '{own[0]}' {MOVES_NOTHING}.")
        self.delay_steps = [
            round(settings.delay_of(sense) / model.opt.timestep) for sense in settings.senses
        ]
        self.pathway = Pathway(self.body_index, self.ctrl_range)
        self.variation = Variation(self.body_index, movements)
        self.timing = Timing(movements, self.playback, settings)
        self.paradigm = paradigm or Paradigm()
        self.apparatus: Any = None
        if self.paradigm.training or self.paradigm.blocks:
            self.apparatus = Apparatus(self.paradigm, self.body_index, movements, self.playback)
            check_suitability(self.paradigm, self.apparatus, self.playback)
        self.trials = self.timing.trials()
        self.openings = np.array(
            [(trial.condition, trial.clock, trial.push_onset) for trial in self.trials], np.int32
        )
        self.scored_rows = [trial.scored for trial in self.trials]
        self.evaluation_steps = max(rows.stop for rows in self.scored_rows)
        if self.evaluation_steps > MAX_EVALUATION_STEPS:
            raise MotorloopError(
                f"the longest condition takes {self.evaluation_steps:,} control steps to evaluate, "
                f"and the limit is {MAX_EVALUATION_STEPS:,}; check data.rate and task.playback"
            )
        longest = self.evaluation_steps * settings.action_repeat * model.opt.timestep
        is_whole = settings.wait is not None or (
            self.playback.has_cues and not settings.random_start
        )
        if is_whole and settings.episode_seconds < longest - 1e-9:
            raise MotorloopError(
                f"a trial can last {longest:.3g} s, but task.episode_seconds is "
                f"{settings.episode_seconds:g}, so training would never see its end"
            )
        pose, shown = settings.initial_pose, self.body_index.shown
        if pose is not None and len(pose) != len(shown.qpos_names):
            raise MotorloopError(
                f"task.initial_pose has {len(pose)} values, but the model needs "
                f"{len(shown.qpos_names)}: {', '.join(shown.qpos_names)}"
            )
        self.initial_pose = None if pose is None else shown.whole_pose(pose)

    @cached_property
    def senses(self) -> list[Channel]:
        """Made late, because a report needs the setup but not the code of a user's senses."""
        return [Channel(sense, self.body_index) for sense in self.body_index.task.senses]

    @cached_property
    def simulator_state(self) -> list[Channel]:
        senses = critic_senses(self.body_index, self.playback.has_cues)
        return [Channel(sense, self.body_index) for sense in senses]

    @cached_property
    def obs_names(self) -> list[str]:
        return [name for channel in self.senses for name in channel.names]

    @property
    def points(self) -> list[Point]:
        """All that the physics must read, which is known once the senses are made."""
        _ = self.senses
        return self.body_index.points
