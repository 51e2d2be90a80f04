"""The poses in which a model follows its movements best, whatever its muscles can do."""

from functools import partial
from typing import NamedTuple

import mujoco
import numpy as np

from mjx_envs.bodies.ik import fit_poses
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.core.movements import Condition
from mjx_envs.tasks.tracking.playback import bridge_gaps
from mjx_envs.tasks.tracking.settings import TaskSettings
from mjx_envs.tasks.tracking.setup import TrackingSetup

PHASES = 32
MAX_FRAMES = 1500  # over all conditions
# Differences over a shorter time than this are mostly the recording's noise.
DIFFERENCE_SECONDS = 0.01


class Motion(NamedTuple):
    steps: np.ndarray  # [frames]; physics steps since the end of the hold
    qpos: np.ndarray  # [frames, nq]
    qvel: np.ndarray  # [frames, nv]
    qacc: np.ndarray  # [frames, nv]; NaN at the ends, and beside a gap
    residual: np.ndarray  # [frames, markers]; what the pose misses by in metres, or NaN in a gap


def fit_motions(setup: TrackingSetup, settings: TaskSettings, dense: bool = False) -> list[Motion]:
    """At `PHASES` moments of each condition or, if `dense`, at up to all of its samples."""
    model, playback, points = setup.model, setup.playback, setup.body_index.marker_points
    conditions = setup.movements.conditions
    posture = None if settings.initial_pose is None else np.array(settings.initial_pose)
    total = sum(len(condition.markers.values) for condition in conditions)
    motions = []
    for index, condition in enumerate(conditions):
        per_step, length = playback.markers.samples_per_step[index], len(condition.markers.values)
        if dense:
            samples = np.arange(0, length, max(1, min(-(-total // MAX_FRAMES), length // PHASES)))
            steps, targets = samples / float(per_step), condition.markers.values[samples]
        else:
            steps = np.round(np.arange(PHASES) / PHASES * playback.movement_steps[index])
            samples = steps * per_step
            targets = _between_samples(condition.markers.values, samples)
        if condition.angles is None:
            qpos, residual = fit_poses(model, points, targets, start=posture)
        else:
            qpos, residual = _posed(Linkage(model, points, posture), condition, samples, targets)
        # All conditions share the first one's posture, so that a redundant limb moves alike.
        posture = qpos[0] if posture is None else posture
        qvel, qacc = _derivatives(model, steps, qpos, ~np.isnan(residual))
        motions.append(Motion(steps, qpos, qvel, qacc, residual))
    return motions


def _between_samples(values: np.ndarray, samples: np.ndarray) -> np.ndarray:
    path = partial(np.interp, samples, np.arange(len(values)))
    return np.apply_along_axis(path, 0, bridge_gaps(values))


def _posed(
    linkage: Linkage, condition: Condition, samples: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Recorded angles need no IK; they miss only where they pass a limit."""
    assert condition.angles is not None
    tracked = ~np.isnan(condition.angles.values).all(0)
    wanted = np.where(tracked, _between_samples(condition.angles.values, samples), linkage.posture)
    qpos = np.array([linkage.allowed(pose, linkage.limits) for pose in wanted])
    reached = np.array([linkage.positions(pose) for pose in qpos])
    return qpos, np.linalg.norm(reached - targets, axis=-1)


def _derivatives(
    model: mujoco.MjModel, steps: np.ndarray, qpos: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    frames, timestep = len(steps), model.opt.timestep
    spacing = max(np.diff(steps).mean(), 1) * timestep
    span = max(1, round(DIFFERENCE_SECONDS / spacing))

    def velocity(first: int, last: int) -> np.ndarray:
        found, seconds = np.zeros(model.nv), max(steps[last] - steps[first], 1e-3) * timestep
        mujoco.mj_differentiatePos(model, found, seconds, qpos[first], qpos[last])
        return found

    qvel, qacc = np.zeros((frames, model.nv)), np.full((frames, model.nv), np.nan)
    for frame in range(frames):
        before, after = max(frame - span, 0), min(frame + span, frames - 1)
        # The pose may jump where a marker comes or goes.
        if not seen[frame].any() or (seen[before : after + 1] != seen[frame]).any():
            continue
        qvel[frame] = velocity(before, after)
        if after - before == 2 * span and steps[before] < steps[frame] < steps[after]:
            change = velocity(frame, after) - velocity(before, frame)
            qacc[frame] = change / ((steps[after] - steps[before]) * timestep / 2)
    return qvel, qacc
