"""What is worked out once before training: where episodes start, and how senses are scaled."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import mujoco
import numpy as np

from mjx_envs.bodies.leverage import leverage
from mjx_envs.core.trials import DenseStarts, Shifts, Starts, Trials
from mjx_envs.core.xla import cpu_options
from mjx_envs.physics.base import PhysicsState
from mjx_envs.physics.select import PLAINEST, make_physics
from mjx_envs.senses.channel import Channel
from mjx_envs.tasks.tracking.motion import PHASES, Motion
from mjx_envs.tasks.tracking.setup import TrackingSetup, first_values, moment_of
from mjx_envs.tasks.tracking.usual import Usual
from mjx_envs.tasks.tracking.variation import shifts_at

LEVERAGE_POSES = 8
SCALED_TRIALS = 256  # more would hardly move the scales
WIDEST_SPACING = 0.25  # s between starts, beyond which a trial counts as long
SWING_SECONDS = 0.1
# Senses are scaled over the fitted poses, jittered so that even a still target gives a spread.
ANGLE_JITTER, SPEED_JITTER, MAX_ACTIVATION = 0.03, 0.2, 0.3


class Scaling(NamedTuple):
    center: np.ndarray
    scale: np.ndarray

    def apply(self, values: jax.Array) -> jax.Array:
        return (values - self.center) / self.scale


class Calibration(NamedTuple):
    starts: Starts
    obs: Scaling
    state: Scaling
    leverage: np.ndarray  # [nu, nu]
    dense_starts: DenseStarts | None = None
    usual: Usual | None = None  # format 1 has none, and no setting that needs it
    shifts: Shifts | None = None  # a run does not store them


def choose_starts(setup: TrackingSetup, motions: Sequence[Motion]) -> Starts:
    fits = []
    for motion, opening in zip(motions, setup.playback.openings, strict=True):
        chosen = np.arange(PHASES) * len(motion.steps) // PHASES
        first = motion.qpos[0] if setup.initial_pose is None else setup.initial_pose
        clock = setup.playback.hold_steps + np.round(motion.steps[chosen])
        fits.append(
            Starts(
                np.vstack([first, motion.qpos[chosen]]).astype(np.float32),
                np.vstack([np.zeros(setup.model.nv), motion.qvel[chosen]]).astype(np.float32),
                np.append(opening, clock).astype(np.int32),
            )
        )
    return Starts(*map(np.stack, zip(*fits, strict=True)))


def has_long_trial(setup: TrackingSetup) -> bool:
    """Whether `PHASES` starts are too few for a training trial."""
    playback = setup.playback
    longest = playback.movement_steps[: playback.training_count].max() * playback.timestep
    return bool(longest > PHASES * WIDEST_SPACING)


def choose_dense_starts(setup: TrackingSetup, motions: Sequence[Motion]) -> DenseStarts | None:
    """Every fitted pose of the training trials, unless all are short."""
    if not has_long_trial(setup):
        return None
    training = motions[: setup.playback.training_count]
    counts = np.array([len(motion.steps) for motion in training], np.int32)
    steps = np.round(np.concatenate([motion.steps for motion in training]))
    return DenseStarts(
        np.concatenate([motion.qpos for motion in training], dtype=np.float32),
        np.concatenate([motion.qvel for motion in training], dtype=np.float32),
        (setup.playback.hold_steps + steps).astype(np.int32),
        np.cumsum(counts, dtype=np.int32) - counts,
        counts,
    )


def _scaling(channels: Sequence[Channel], samples: Sequence[jax.Array]) -> Scaling:
    """A centre for each value, and one scale for each sense, which keeps its proportions."""
    centers, scales = [], []
    for sense, sample in zip((channel.sense for channel in channels), samples, strict=True):
        values = np.asarray(sample, float)
        spread = np.sqrt(values.var(0).mean()) if sense.standardise else 1.0
        centers.append(values.mean(0) * sense.standardise)
        scales.append(np.full(values.shape[1], (spread if spread > 1e-7 else 1.0) / sense.emphasis))
    return Scaling(*(np.concatenate(parts).astype(np.float32) for parts in (centers, scales)))


def _allowing_free_joints(model: mujoco.MjModel, state: Scaling) -> Scaling:
    """A joint that the markers leave free, such as a finger, swings over much of its range."""
    limited = np.flatnonzero(model.jnt_limited & (model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE))
    swing = np.ptp(model.jnt_range[limited], axis=1) / 4
    least = np.zeros_like(state.scale)  # which starts with qpos and qvel
    least[model.jnt_qposadr[limited]] = swing
    least[model.nq + model.jnt_dofadr[limited]] = swing / SWING_SECONDS
    return state._replace(scale=np.maximum(state.scale, least))


def calibrated_trials(
    setup: TrackingSetup, starts: Starts, usual: Usual | None, shifts: Shifts | None = None
) -> Trials:
    if shifts is None and setup.variation.settings.shift:
        shifts = shifts_at(setup.body_index, starts.qpos[: setup.playback.training_count, 0])
    return setup.playback.trials._replace(
        starts=starts, shifts=shifts, usual_length=None if usual is None else usual.muscle_length
    )


def calibrate(
    setup: TrackingSetup,
    starts: Starts,
    dense_starts: DenseStarts | None = None,
    usual: Usual | None = None,
) -> Calibration:
    """Scale the senses over the training conditions alone."""
    model, count = setup.model, setup.playback.training_count
    rng = np.random.default_rng(0)
    trials = np.sort(np.random.default_rng(0).permutation(count)[:SCALED_TRIALS])
    qpos = starts.qpos[trials].reshape(-1, model.nq)
    qvel = starts.qvel[trials].reshape(-1, model.nv)
    hinges = model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE
    qpos[:, model.jnt_qposadr[hinges]] += rng.normal(0, ANGLE_JITTER, (len(qpos), hinges.sum()))
    qvel[:, model.jnt_dofadr[hinges]] += rng.normal(0, SPEED_JITTER, (len(qpos), hinges.sum()))
    act = rng.uniform(0, MAX_ACTIVATION, (len(qpos), model.na))
    ctrl = rng.uniform(setup.ctrl_range[:, 0], setup.ctrl_range[:, 1], (len(qpos), model.nu))
    condition = np.repeat(trials, starts.clock.shape[1])
    # The C engine needs no compiling, and gives every back end the same scales.
    physics, _ = make_physics(model, setup.points, PLAINEST)

    @partial(jax.jit, compiler_options=cpu_options(optimisation=0))
    def sense(trials: Trials, body: PhysicsState, ctrl: Any, condition: Any, clock: Any) -> Any:
        varied = setup.variation.draw(jax.random.PRNGKey(0), trials, condition)
        reference = setup.playback.at(trials, condition, clock, varied=varied)
        moments = moment_of(body, physics.read(body, ctrl), ctrl, reference)
        return [first_values(group, moments) for group in (setup.senses, setup.simulator_state)]

    body = PhysicsState(*jax.device_put([qpos, qvel, act, np.zeros_like(qvel)]))
    tables = calibrated_trials(setup, starts, usual)
    obs, state = sense(tables, body, ctrl, condition, starts.clock[trials].ravel())
    return Calibration(
        starts,
        _scaling(setup.senses, obs),
        _allowing_free_joints(model, _scaling(setup.simulator_state, state)),
        leverage(model, setup.body_index.marker_points, qpos[:: -(-len(qpos) // LEVERAGE_POSES)]),
        dense_starts,
        usual,
        tables.shifts,
    )
