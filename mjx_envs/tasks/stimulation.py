"""Turns a tracking task into a choice among on/off patterns of electrodes."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.bodies.leverage import marker_accelerations
from mjx_envs.core.env import ActionSet, EnvSpec, Timestep, Wrapper, switches_of
from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.tasks.pattern_settings import MAX_SWITCHES, Electrode, StimulationSettings, too_many
from mjx_envs.tasks.tracking import sampler
from mjx_envs.tasks.tracking.calibration import Calibration
from mjx_envs.tasks.tracking.env import TrackingState, TrackingTask
from mjx_envs.tasks.tracking.rig import Rig
from mjx_envs.tasks.tracking.setup import TrackingSetup

# An axis along which the electrodes move the markers less than this share of the most is dropped.
LEAST_EFFECT = 1e-3


def _electrodes(settings: StimulationSettings, muscles: list[str]) -> tuple[Electrode, ...]:
    if settings.electrodes is not None:
        return settings.electrodes
    if len(muscles) > MAX_SWITCHES:
        raise MotorloopError(
            f"without task.electrodes, each muscle has its own, and "
            f"{too_many(len(muscles), 'electrodes')}"
        )
    return tuple(Electrode(muscles=(muscle,)) for muscle in muscles)


def _markers_after(setup: TrackingSetup, qpos: np.ndarray, ctrl: np.ndarray) -> np.ndarray:
    """Where one held command leaves the markers, from rest; flat."""
    model, data = setup.model, mujoco.MjData(setup.model)
    data.qpos, data.ctrl = qpos, ctrl
    mujoco.mj_step(model, data, setup.playback.repeat)
    mujoco.mj_kinematics(model, data)
    points = setup.body_index.marker_points
    return np.ravel([data.xpos[body] + data.xmat[body].reshape(3, 3) @ at for body, at in points])


class Electrodes:
    """The electrodes: what each pattern commands, and when it can be used."""

    def __init__(
        self, setup: TrackingSetup, calibration: Calibration, settings: StimulationSettings
    ):
        muscles = setup.body_index.muscles
        electrodes = _electrodes(settings, muscles)
        self.count = len(electrodes)
        self.sees_activation = settings.sees_activation
        self.levels = np.zeros((self.count, len(muscles)), np.float32)
        for index, electrode in enumerate(electrodes):
            levels = electrode.levels or [settings.level] * len(electrode.muscles)
            for muscle, level in zip(electrode.muscles, levels, strict=True):
                if muscle not in muscles:
                    unknown = unknown_name("muscle", muscle, muscles)
                    raise MotorloopError(f"task.electrodes[{index}]: {unknown}")
                self.levels[index, muscles.index(muscle)] += level
        self.low, self.high = setup.ctrl_range.T
        self.shares = np.minimum(self.levels.sum(0), 1)  # of each muscle's largest command
        self.strongest = self.shares * self.high
        on, starts = (
            switches_of(np.arange(2**self.count), self.count),
            (0, *settings.action_changes),
        )
        broken = np.array([[not one.works_at(step) for one in electrodes] for step in starts])
        pose = calibration.starts.qpos[0, 0]
        self.actions = ActionSet(on @ self._effects(setup, pose), starts, ~(broken @ on.T))

    def _effects(self, setup: TrackingSetup, pose: np.ndarray) -> np.ndarray:
        """[electrodes, axes]: how far each one alone moves the markers while it is held."""
        commands = np.vstack([np.zeros_like(self.high), np.minimum(self.levels, 1) * self.high])
        if anatomy_of(setup.model):  # MuJoCo cannot step it, so the first acceleration must do
            effects = marker_accelerations(setup.model, setup.body_index.marker_points, pose)
            shifts = commands[1:] @ effects * setup.body_index.period**2 / 2
        else:
            unstimulated, *ends = (_markers_after(setup, pose, ctrl) for ctrl in commands)
            shifts = np.array(ends) - unstimulated
        reach = np.abs(shifts).max(0)
        return shifts[:, reach >= LEAST_EFFECT * reach.max()].astype(np.float32)

    def ctrl(self, action: jax.Array) -> jax.Array:
        """Levels add up, as shares of each muscle's largest command."""
        on = switches_of(action, self.count)[..., None]
        return jnp.clip(jnp.sum(on * self.levels, -2) * self.high, self.low, self.high)

    def spec(self, tracking: EnvSpec) -> EnvSpec:
        return replace(
            tracking,
            obs_size=tracking.obs_size + len(self.high) * self.sees_activation,
            action_size=self.count,
            action_leverage=np.eye(self.count, dtype=np.float32),
            actions=self.actions,
        )


class WholeTrials(Wrapper):
    """Resets into the evaluation's trials of one split, or into all if that split has none."""

    def __init__(self, task: TrackingTask, split: str):
        super().__init__(task)
        self.task, trials = task, task.setup.trials
        self.chosen = [i for i, t in enumerate(trials) if t.split == split] or range(len(trials))
        self.lengths = np.array([max(1, trial.scored.stop - 1) for trial in trials])
        self.spec = replace(task.spec, episode_steps=int(self.lengths.max()))

    def reset(self, key: jax.Array, num_envs: int) -> tuple[TrackingState, Timestep]:
        dealt, zeros = np.resize(self.chosen, num_envs), jnp.zeros(num_envs)
        episodes: Any = jax.tree.map(lambda x: x[dealt], self.task.begin_trials())
        turns = sampler.new_sampler(self.task.setup.playback.training_count)
        state = TrackingState(episodes, jnp.asarray(self.lengths[dealt]), zeros, zeros > 0, turns)
        return self.task.arrive(state, key)


class Stimulated(Wrapper):
    def __init__(
        self,
        rig: Rig,
        settings: StimulationSettings,
        split: str | None = None,
        staggered: bool = True,
    ):
        """With a `split`, the episodes are that split's whole trials."""
        self.task = task = TrackingTask(rig, settings, staggered=staggered)
        super().__init__(task.noisy(task if split is None else WholeTrials(task, split)))
        self.electrodes = Electrodes(rig.setup, rig.calibration, settings)
        self.spec = self.electrodes.spec(self.env.spec)

    def reset(self, key: jax.Array, num_envs: int) -> tuple[TrackingState, Timestep]:
        return self._sensed(*self.env.reset(key, num_envs))

    def step(
        self, state: TrackingState, action: jax.Array, key: jax.Array
    ) -> tuple[TrackingState, Timestep]:
        low, high = self.electrodes.low, self.electrodes.high
        share = (self.to_ctrl(action) - low) / (high - low)
        return self._sensed(*self.env.step(state, 2 * share - 1, key))

    def describe(self, state: TrackingState) -> dict[str, jax.Array]:
        return self.task.describe(state) | {"condition": state.episodes.condition}

    def to_ctrl(self, action: jax.Array) -> jax.Array:
        return self.electrodes.ctrl(action)

    def _sensed(self, state: TrackingState, seen: Timestep) -> tuple[TrackingState, Timestep]:
        if not self.electrodes.sees_activation:
            return state, seen
        strongest = np.where(self.electrodes.strongest > 0, self.electrodes.strongest, 1)
        active = self.task.setup.body_index.activations(seen.moment)
        return state, seen._replace(obs=jnp.concatenate([seen.obs, 2 * active / strongest - 1], -1))
