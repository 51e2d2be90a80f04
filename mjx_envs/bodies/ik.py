"""Inverse kinematics: the poses that put a model's points on recorded positions.

Each frame is a bounded least-squares problem in two ranks. The points' errors come first. Among
the poses that fit equally well, the one nearest a fixed posture is taken, by steps that leave the
errors unchanged. The answer so depends on the target and not on the way there, and a closed path
of targets gives a closed path of poses.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from mjx_envs.bodies.continuity import LEAST_JUMP, eased, find_jumps
from mjx_envs.bodies.kinematics import Bounds, Linkage
from mjx_envs.bodies.points import Point
from mjx_envs.core.counting import counted
from mjx_envs.core.errors import MotorloopError

MAX_ITERATIONS = 100
MAX_STEP = 0.5  # rad
CONVERGED_STEP = 1e-5  # rad
# As shares of the linkage's size, so that a mouse and a human are fitted alike.
EXACT = 1e-5
NOTICEABLE = 2e-3
# Motions that move the points less than this, per radian, count as redundant.
REDUNDANT = 1e-4


class _Fit(NamedTuple):
    qpos: np.ndarray
    miss: float  # root-mean-square error of the seen points, as a share of the linkage's size


def fit_poses(
    model: mujoco.MjModel,
    points: Sequence[Point],
    targets: np.ndarray,
    *,
    start: np.ndarray | None = None,
    restarts: int = 8,
    time: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    say: Callable[[str], None] = lambda line: None,
) -> tuple[np.ndarray, np.ndarray]:
    """Poses [frames, nq] for `targets` [frames, points, 3], and distances [frames, points].

    NaN marks a gap in `targets`. A distance covers the axes that were seen, and is NaN if none
    was; a frame with nothing seen keeps the nearest earlier pose, or else the first one fitted.
    `start` is tried first, and is the posture toward which redundancy is resolved.
    With the `time` of each frame in seconds, the frames are a movement, and needless jumps go.
    Each point's squared error counts in proportion to its entry in `weights`.
    """
    targets = np.asarray(targets, float)
    if targets.ndim != 3 or targets.shape[1:] != (len(points), 3):
        raise MotorloopError(
            f"IK targets have shape {targets.shape}; expected (frames, {len(points)}, 3)."
        )
    if start is not None and (np.shape(start) != (model.nq,) or not np.isfinite(start).all()):
        raise MotorloopError(f"the starting pose must be {model.nq} finite numbers, not {start}.")
    linkage = Linkage(model, points, start)
    solver = _Solver(linkage, restarts, np.random.default_rng(0), weights)
    seen = np.isfinite(targets)

    qpos = np.tile(linkage.posture, (len(targets), 1))
    shown, fits = np.flatnonzero(seen.any(axis=(1, 2))), list[_Fit]()
    for target in counted(targets[shown], "Fitting frames", say):
        fits.append(solver.next(target, fits[-1]) if fits else solver.first(target))
    if fits:
        poses = np.array([fit.qpos for fit in fits])
        if time is not None:
            poses = _continuous(solver, time[shown], targets[shown], fits)
        qpos = poses[(np.searchsorted(shown, np.arange(len(targets)), "right") - 1).clip(0)]

    reached = np.reshape([linkage.positions(pose) for pose in qpos], targets.shape)
    distance = np.linalg.norm(np.where(seen, reached - targets, 0.0), axis=-1)
    return qpos, np.where(seen.any(axis=-1), distance, np.nan)


class _Solver:
    def __init__(
        self, linkage: Linkage, restarts: int, rng: np.random.Generator, weights: np.ndarray | None
    ) -> None:
        self.linkage = linkage
        weights = np.ones(len(linkage.offsets)) if weights is None else weights
        self.units = linkage.size * np.sqrt(weights.mean() / weights).repeat(3)  # of each error
        self.restarts = restarts
        self.rng = rng
        self.searched_miss = 0.0  # what the last search could not improve on

    def first(self, target: np.ndarray) -> _Fit:
        return self._search(target, self._continue(target, self.linkage.posture))

    def next(self, target: np.ndarray, previous: _Fit) -> _Fit:
        fit = self._continue(target, previous.qpos)
        # Real markers never fit exactly, so search only when the miss has grown.
        if fit.miss > 2 * self.searched_miss + NOTICEABLE:
            return self._search(target, fit)
        self.searched_miss = min(self.searched_miss, fit.miss)
        return fit

    def retraced(self, targets: np.ndarray, fits: list[_Fit], frame: int) -> list[_Fit]:
        """Fits for the frames just before `frame` that lead into it, if they are as good."""
        found = [fits[frame]]
        for earlier in reversed(range(frame)):
            fit, old = self._continue(targets[earlier], found[-1].qpos), fits[earlier]
            if fit.miss > old.miss + NOTICEABLE:
                return []
            if np.abs(self.linkage.offset(fit.qpos, old.qpos)).max() < LEAST_JUMP / 10:
                break
            found.append(fit)
        return found[:0:-1]

    def _continue(self, target: np.ndarray, qpos: np.ndarray) -> _Fit:
        """The nearest fit; it leaves a range that is only stated if that gains accuracy."""
        inside = self._descend(target, qpos, self.linkage.stated)
        if inside.miss < EXACT or not self.linkage.has_unenforced_ranges:
            return inside
        return _better(inside, self._descend(target, qpos, self.linkage.limits))

    def _search(self, target: np.ndarray, fit: _Fit) -> _Fit:
        """`fit`, unless a restart does clearly better or does as well inside the stated ranges."""
        linkage = self.linkage
        if fit.miss > EXACT or not linkage.within_stated_ranges(fit.qpos):
            rivals = [
                self._continue(target, linkage.random_pose(self.rng)) for _ in range(self.restarts)
            ]
            least = min(rival.miss for rival in [fit, *rivals])
            fit = min(
                (rival for rival in [fit, *rivals] if _as_good(rival.miss, least)),
                key=lambda rival: (
                    not linkage.within_stated_ranges(rival.qpos),
                    np.linalg.norm(linkage.offset(rival.qpos, fit.qpos)),
                ),
            )
        self.searched_miss = fit.miss
        return fit

    def _descend(self, target: np.ndarray, qpos: np.ndarray, bounds: Bounds) -> _Fit:
        """Levenberg-Marquardt on the errors, with the posture pursued in their null space."""
        linkage = self.linkage
        rows = np.flatnonzero(np.isfinite(target))
        wanted, units = target.ravel()[rows], self.units[rows]

        def errors(pose: np.ndarray) -> np.ndarray:
            missed = (linkage.positions(pose).ravel()[rows] - wanted) / units
            return np.concatenate([missed, linkage.limit_excess(pose)])

        qpos = linkage.allowed(qpos, bounds)
        error = errors(qpos)
        damping, pull = REDUNDANT, 1.0
        last_drift = np.zeros(linkage.dofs)
        for _ in range(MAX_ITERATIONS):
            point_jacobian, excess_jacobian = linkage.jacobians(qpos)
            jacobian = np.vstack([point_jacobian[rows] / units[:, None], excess_jacobian])
            toward_posture = -pull * linkage.offset(qpos, linkage.posture)
            room = linkage.room(qpos, bounds)
            step, drift, inverse = _bounded_step(jacobian, error, toward_posture, damping, room)
            if np.abs(step).max(initial=0.0) < CONVERGED_STEP:
                qpos = linkage.moved(qpos, step, bounds)
                error = errors(qpos)
                break
            trial = linkage.moved(qpos, step, bounds)
            trial_error = errors(trial)
            # Take back what curvature added, so that posture is never bought with accuracy.
            for _ in range(2):
                unforeseen = trial_error - error - jacobian @ step
                if np.linalg.norm(unforeseen) < 0.1 * EXACT:
                    break
                trial = linkage.moved(trial, -inverse @ unforeseen, bounds)
                trial_error = errors(trial)
            if np.linalg.norm(trial_error) <= np.linalg.norm(error) + 0.1 * EXACT:
                stalled = np.linalg.norm(trial_error) > np.linalg.norm(error) > EXACT
                qpos, error = trial, trial_error
                damping = 3 * damping if stalled else max(damping / 3, REDUNDANT)
                pull = pull / 2 if drift @ last_drift < 0 else min(1.5 * pull, 1.0)
                last_drift = drift
            else:
                damping, pull = max(4 * damping, 0.01), pull / 2
        return _Fit(qpos, float(np.linalg.norm(error) / np.sqrt(len(rows) / 3)))


def _continuous(
    solver: _Solver, time: np.ndarray, targets: np.ndarray, fits: list[_Fit]
) -> np.ndarray:
    """A fit may start on a branch that ends at a limit; the one that it jumps to may do for all."""
    linkage, poses = solver.linkage, np.array([fit.qpos for fit in fits])
    jumps = find_jumps(linkage, time, poses, np.isfinite(targets).any(-1))
    if not jumps:
        return poses
    settled = len(fits)
    for frame in sorted({jump.after for jump in jumps}, reverse=True):
        if frame <= settled:
            earlier = solver.retraced(targets, fits, frame)
            settled = frame - len(earlier)
            fits[settled:frame] = earlier
    return eased(linkage, time, targets, np.array([fit.qpos for fit in fits]))


def _bounded_step(
    jacobian: np.ndarray,
    error: np.ndarray,
    toward_posture: np.ndarray,
    damping: float,
    room: Bounds,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A step within `room`, its part that serves the posture, and the damped inverse it used."""
    step = np.zeros(jacobian.shape[1])
    free = np.ones(len(step), bool)
    while True:
        left, gains, right = np.linalg.svd(jacobian * free, full_matrices=False)
        inverse = (right.T * (gains / (gains**2 + damping**2))) @ left.T
        effective = right[gains > REDUNDANT]
        drift = free * toward_posture
        drift -= effective.T @ (effective @ drift)
        held = np.where(free, 0.0, step)
        moving = free * (_capped(drift) - _capped(inverse @ (error + jacobian @ held)))
        step = np.clip(held + moving, room.lower, room.upper)
        overshoot = np.abs(held + moving - step)
        if not overshoot.any():
            return step, drift, inverse
        free[np.argmax(overshoot)] = False


def _capped(step: np.ndarray) -> np.ndarray:
    return step * (MAX_STEP / np.abs(step).max(initial=MAX_STEP))


def _as_good(miss: float, least: float) -> bool:
    return miss <= 1.05 * least + EXACT


def _better(preferred: _Fit, other: _Fit) -> _Fit:
    return preferred if _as_good(preferred.miss, other.miss) else other
