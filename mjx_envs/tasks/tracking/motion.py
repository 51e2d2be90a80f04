"""The poses in which a model follows its movements best, whatever its muscles can do."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import mujoco
import numpy as np

from mjx_envs.bodies.continuity import LEAP, find_jumps, turns_between
from mjx_envs.bodies.ik import fit_poses
from mjx_envs.bodies.kinematics import Bounds, Linkage
from mjx_envs.bodies.prescribed_joints import prescribed_joints
from mjx_envs.core.counting import counted
from mjx_envs.core.movements import Condition, Signal
from mjx_envs.physics.measured import loads_in_poses
from mjx_envs.tasks.tracking.setup import TrackingSetup
from mjx_envs.tasks.tracking.tracks import bridge_gaps

PHASES = 32
MAX_FRAMES = 1500  # over all conditions, unless that leaves one of them too few
# Hundreds of conditions share this many frames, and each keeps a few.
SHARED_FRAMES, FEWEST_PHASES = 16_000, 8
LONGEST_STRIDE = 0.5  # s
DRIVING_STRIDE = 0.005  # s; where the poses drive the body, their accelerations matter
# Differences over a shorter time than this are mostly the recording's noise.
DIFFERENCE_SECONDS = 0.01
# Frames that are further apart take their derivatives from the samples beside them.
# Averaged and generated movements, which are not fitted densely, are smooth for longer.
ALIASING_SECONDS, SMOOTH_ALIASING_SECONDS = 0.02, 0.1
# Of the limb's size: a pose that misses by more is no posture for other conditions.
STRAY = 0.2
CLOSE_LOOKS = 10  # for each condition: strides that are fitted in full, to see if a joint jumps


class Motion(NamedTuple):
    steps: np.ndarray  # [frames]; physics steps since the end of the hold
    qpos: np.ndarray  # [frames, nq]
    qvel: np.ndarray  # [frames, nv]
    qacc: np.ndarray  # [frames, nv]; NaN at the ends, and beside a gap or a jump
    residual: np.ndarray  # [frames, markers]; what the pose misses by in metres, or NaN in a gap
    # The measured loads in these poses: on their bodies, [frames, loads, 6], and [frames, nv].
    wrenches: np.ndarray | None = None
    applied: np.ndarray | None = None

    def at(self, frame: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | float]:
        """As `Demands` takes a moment."""
        applied = 0.0 if self.applied is None else self.applied[frame]
        return self.qpos[frame], self.qvel[frame], self.qacc[frame], applied


class _Frames(NamedTuple):
    """The moments that are fitted: those asked for, and those that give their derivatives."""

    samples: np.ndarray  # rising
    steps: np.ndarray
    asked: np.ndarray  # indices of the above, as the next two are
    before: np.ndarray  # one for each moment
    after: np.ndarray
    centred: np.ndarray  # false where an end cuts one side short


def is_driven(setup: TrackingSetup) -> bool:
    """Whether the recording acts on the body, by prescribed joints, loads or commands."""
    is_pushed = bool(setup.movements.loads) or bool(prescribed_joints(setup.model).any())
    return is_pushed or setup.body_index.task.has_feedforward


def fit_motions(
    setup: TrackingSetup, dense: bool = False, say: Callable[[str], None] = lambda line: None
) -> list[Motion]:
    """At `PHASES` moments of each condition or, if `dense`, at up to all of its samples.

    Dense frames are at most `LONGEST_STRIDE` apart, and include both sides of any jump.
    """
    model, points = setup.model, setup.body_index.marker_points
    conditions = setup.movements.conditions
    posture = setup.initial_pose
    total = sum(len(condition.markers.values) for condition in conditions)
    linkage, motions = Linkage(model, points, posture), []

    def fit(condition: Condition, frames: _Frames) -> tuple[np.ndarray, np.ndarray]:
        values, samples = condition.markers.values, frames.samples
        targets = values[samples] if dense else _between_samples(values, samples)
        if condition.angles is not None:
            qpos = posed_at(linkage, condition.angles, samples, prescribed_joints(model))
            reached = np.array([linkage.positions(pose) for pose in qpos])
            return qpos, np.linalg.norm(reached - targets, axis=-1)
        time, weights = frames.steps * model.opt.timestep, setup.movements.weights
        return fit_poses(model, points, targets, start=posture, time=time, weights=weights, say=say)

    for index in counted(range(len(conditions)), "Fitting poses to the conditions", say):
        frames = _dense_frames(setup, index, total) if dense else _phases(setup, index)
        qpos, residual = fit(conditions[index], frames)
        if dense and (skipped := _hiding_jumps(linkage, frames.samples, qpos)):
            frames = _dense_frames(setup, index, total, skipped)
            qpos, residual = fit(conditions[index], frames)
        # All conditions share the first one's posture, so that a redundant limb moves alike.
        if posture is None and not (residual[0] > STRAY * linkage.size).any():
            posture = qpos[0]
            linkage = Linkage(model, points, posture)
        seen, kept = ~np.isnan(residual), frames.asked
        # The pose may also jump where a marker comes or goes.
        breaks = (seen[1:] != seen[:-1]).any(1)
        for jump in find_jumps(linkage, frames.steps * model.opt.timestep, qpos, seen):
            breaks[jump.before : jump.after] = True
            kept = np.union1d(kept, [jump.before, jump.after]) if dense else kept
        qvel, qacc = _derivatives(model, frames, kept, qpos, seen.any(1), breaks)
        motion = Motion(frames.steps[kept], qpos[kept], qvel, qacc, residual[kept])
        motions.append(_with_loads(setup, conditions[index].loads, motion))
    return motions


def _with_loads(setup: TrackingSetup, loads: Signal | None, motion: Motion) -> Motion:
    if loads is None:
        return motion
    seconds = motion.steps * setup.model.opt.timestep * setup.body_index.task.playback
    values = _between_samples(loads.values, seconds * loads.rate)
    wrenches, applied = loads_in_poses(setup.model, setup.movements.loads, motion.qpos, values)
    return motion._replace(wrenches=wrenches, applied=applied)


def _hiding_jumps(linkage: Linkage, samples: np.ndarray, qpos: np.ndarray) -> list[int]:
    """The samples that were skipped where a joint turned furthest, if that was far."""
    turns = np.abs(turns_between(linkage, qpos)).max(1) * (np.diff(samples) > 1)
    furthest = [frame for frame in np.argsort(-turns)[:CLOSE_LOOKS] if turns[frame] > LEAP]
    return [sample for frame in furthest for sample in range(*samples[frame : frame + 2])]


def _dense_frames(
    setup: TrackingSetup, index: int, total: int, also: Sequence[int] = ()
) -> _Frames:
    conditions, timestep = setup.movements.conditions, setup.model.opt.timestep
    length = len(conditions[index].markers.values)
    per_step = float(setup.playback.markers.samples_per_step[index])
    period = timestep / per_step
    fewest = min(PHASES, max(FEWEST_PHASES, SHARED_FRAMES // len(conditions)))
    stride = max(1, min(-(-total // MAX_FRAMES), length // fewest, int(LONGEST_STRIDE / period)))
    stride = max(1, min(stride, round(DRIVING_STRIDE / period))) if is_driven(setup) else stride
    samples = np.arange(0, length, stride)
    if stride > 1 and stride * period > 1.001 * ALIASING_SECONDS:
        return _with_neighbours(samples, length, per_step, timestep, also)
    return _in_a_row(samples, samples / per_step, timestep)


def _phases(setup: TrackingSetup, index: int) -> _Frames:
    playback, timestep = setup.playback, setup.model.opt.timestep
    steps = np.round(np.arange(PHASES) / PHASES * playback.movement_steps[index])
    per_step, length = playback.markers.samples_per_step[index], playback.markers.lengths[index]
    if np.diff(steps).min() * timestep > SMOOTH_ALIASING_SECONDS:
        samples = np.minimum(steps * per_step, length - 1)
        return _with_neighbours(samples, length, float(per_step), timestep)
    return _in_a_row(steps * per_step, steps, timestep)


def _in_a_row(samples: np.ndarray, steps: np.ndarray, timestep: float) -> _Frames:
    spacing = max(np.diff(steps).mean(), 1) * timestep
    span, frames = max(1, round(DIFFERENCE_SECONDS / spacing)), np.arange(len(steps))
    before, after = np.maximum(frames - span, 0), np.minimum(frames + span, frames[-1])
    return _Frames(samples, steps, frames, before, after, after - before == 2 * span)


def _with_neighbours(
    asked: np.ndarray, length: int, per_step: float, timestep: float, also: Sequence[int] = ()
) -> _Frames:
    span = max(1, round(DIFFERENCE_SECONDS / timestep * per_step))
    sides = np.clip([asked - span, asked + span], 0, length - 1)
    samples = np.unique([*asked, *sides.ravel(), *also])
    frames = np.searchsorted(samples, asked)
    before, after = np.tile(np.arange(len(samples)), (2, 1))
    before[frames], after[frames] = np.searchsorted(samples, sides)
    centred = np.isclose(samples[after] - samples[before], 2 * span)
    return _Frames(samples, samples / per_step, frames, before, after, centred)


def _between_samples(values: np.ndarray, samples: np.ndarray) -> np.ndarray:
    path = partial(np.interp, samples, np.arange(len(values)))
    return np.apply_along_axis(path, 0, bridge_gaps(values))


def posed_at(
    linkage: Linkage, angles: Signal, samples: np.ndarray, unlimited: np.ndarray | None = None
) -> np.ndarray:
    """Recorded angles need no IK. They stop at limits, but for a mask of `unlimited` joints."""
    tracked = ~np.isnan(angles.values).all(0)
    wanted = np.where(tracked, _between_samples(angles.values, samples), linkage.posture)
    room = 0 if unlimited is None else np.where(unlimited[linkage.joints], np.inf, 0)
    bounds = Bounds(linkage.limits.lower - room, linkage.limits.upper + room)
    return np.array([linkage.allowed(pose, bounds) for pose in wanted])


def _derivatives(
    model: mujoco.MjModel,
    frames: _Frames,
    kept: np.ndarray,
    qpos: np.ndarray,
    shown: np.ndarray,
    breaks: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """At the `kept` frames. `breaks` is true between two frames that cannot be differenced."""
    steps, timestep = frames.steps, model.opt.timestep

    def velocity(first: int, last: int) -> np.ndarray:
        found, seconds = np.zeros(model.nv), max(steps[last] - steps[first], 1e-3) * timestep
        mujoco.mj_differentiatePos(model, found, seconds, qpos[first], qpos[last])
        return found

    qvel, qacc = np.zeros((len(kept), model.nv)), np.full((len(kept), model.nv), np.nan)
    for row, frame in enumerate(kept):
        before, after = frames.before[frame], frames.after[frame]
        if not shown[frame] or breaks[before:after].any():
            continue
        qvel[row] = velocity(before, after)
        if frames.centred[frame] and steps[before] < steps[frame] < steps[after]:
            change = velocity(frame, after) - velocity(before, frame)
            qacc[row] = change / ((steps[after] - steps[before]) * timestep / 2)
    return qvel, qacc
