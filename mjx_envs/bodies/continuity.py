"""Finds where a path of poses jumps, and eases the jumps that the points do not call for.

Near a singular pose, such as a hanging arm, a joint can turn far while the points hardly move. A
fit of one frame at a time then follows the noise. Around such a jump the frames are fitted
together, with a cost on the speed of the joints that jumped.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from mjx_envs.bodies.descent import Damping, minimise
from mjx_envs.bodies.kinematics import Linkage

# A jump is faster than this, and turns a joint at least this far.
JUMP_SPEED, LEAST_JUMP = 20.0, np.radians(20)
# It is also out of proportion: this many times the points' travel, in units of the linkage's size.
DISPROPORTION = 5.0
# Or else it is so far in one frame that no limb did it.
LEAP = np.radians(90)

MARGIN_SECONDS, BLAMED_SECONDS = 0.4, 0.1
# The error, as a share of the linkage's size, that costs as much as 1 rad/s. The mildest is first.
STIFFNESSES = (0.002, 0.005, 0.012)
# Of the linkage's size: how much further a point may be missed for the sake of continuity.
TOLERANCE = 0.03
MAX_ITERATIONS, LEAST_DAMPING, SETTLED = 30, 1e-6, 1e-3


class Jump(NamedTuple):
    before: int  # frames
    after: int
    dof: int  # of the linkage
    turn: float  # rad


def find_jumps(
    linkage: Linkage, time: np.ndarray, qpos: np.ndarray, seen: np.ndarray
) -> list[Jump]:
    """In order of time. A pose is free to jump where `seen` [frames, points] changes."""
    turns = turns_between(linkage, qpos)
    fast = np.abs(turns) > JUMP_SPEED * np.diff(time)[:, None]
    fast[(seen[1:] != seen[:-1]).any(1)] = False
    for frame in np.flatnonzero(fast.any(1)):
        travel = linkage.positions(qpos[frame + 1]) - linkage.positions(qpos[frame])
        explained = DISPROPORTION * np.linalg.norm(travel, axis=-1).max() / linkage.size
        fast[frame] &= np.abs(turns[frame]) > min(explained, LEAP)
    jumps = []
    for dof in np.flatnonzero(fast.any(0)).tolist():
        for direction in (1, -1):
            for first, end in runs(fast[:, dof] & (direction * turns[:, dof] > 0)):
                jumps.append(Jump(first, end, dof, float(turns[first:end, dof].sum())))
    return sorted(jump for jump in jumps if abs(jump.turn) > LEAST_JUMP)


def runs(flags: np.ndarray) -> list[list[int]]:
    """The start and the end, which is not included, of each stretch of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()


def eased(linkage: Linkage, time: np.ndarray, targets: np.ndarray, qpos: np.ndarray) -> np.ndarray:
    """`qpos`, changed only near its jumps, and only where `targets` are still met."""
    seen, qpos = np.isfinite(targets).any(-1), qpos.copy()
    near = np.zeros(len(time), bool)
    for jump in find_jumps(linkage, time, qpos, seen):
        span = time[jump.before] - MARGIN_SECONDS, time[jump.after] + MARGIN_SECONDS
        near[slice(*np.searchsorted(time, span))] = True
    for first, end in runs(near):
        part = slice(max(first - 1, 0), end + 1)
        stretch = _Stretch(linkage, time[part], targets[part], held=~near[part])
        qpos[part] = stretch.eased(qpos[part])
    return qpos


def turns_between(linkage: Linkage, qpos: np.ndarray) -> np.ndarray:
    """[frames − 1, dofs]: from each pose to the next, in radians; zero for a slide."""
    steps = list(map(linkage.offset, qpos[1:], qpos[:-1]))
    return np.reshape(steps, (len(steps), linkage.dofs)) * ~linkage.slides


class _Stretch:
    """Frames that are fitted together by Levenberg-Marquardt. The `held` ones stay as they are."""

    def __init__(self, linkage: Linkage, time: np.ndarray, targets: np.ndarray, held: np.ndarray):
        self.linkage, self.time, self.targets, self.held = linkage, time, targets, held
        self.periods = np.maximum(np.diff(time), 1e-6)[:, None]

    def eased(self, qpos: np.ndarray) -> np.ndarray:
        """With stiffer and stiffer joints, until no jump is left that the points can do without."""
        time, seen = self.time, np.isfinite(self.targets).any(-1)
        allowed, levels = self._misses(qpos) + TOLERANCE, list(STIFFNESSES)
        stiffness = np.zeros(self.linkage.dofs)
        needed = np.zeros((len(qpos) - 1, self.linkage.dofs), bool)
        while levels:
            found = find_jumps(self.linkage, time, qpos, seen)
            if not (jumps := [j for j in found if not needed[j.before : j.after, j.dof].any()]):
                break
            stiffness[[jump.dof for jump in jumps]] = levels[0]
            smoother = self._fit(qpos, stiffness * ~needed)
            spoiled = time[self._misses(smoother) > allowed]
            if not spoiled.size:
                qpos, levels = smoother, levels[1:]
                continue
            # One jump that is needed should not keep the others from being eased.
            beside = [j for j in jumps if np.abs(spoiled - time[j.before]).min() < BLAMED_SECONDS]
            if not beside:
                break
            for jump in beside:
                needed[jump.before : jump.after, jump.dof] = True
        return qpos

    def _misses(self, qpos: np.ndarray) -> np.ndarray:
        """Of each frame's worst point."""
        return np.linalg.norm(self._errors(qpos), axis=-1).max(1)

    def _fit(self, qpos: np.ndarray, stiffness: np.ndarray) -> np.ndarray:
        from scipy.linalg import solveh_banded

        linkage, springs = self.linkage, (stiffness / self.periods) ** 2
        inside = all(map(linkage.within_stated_ranges, qpos))
        bounds = linkage.stated if inside else linkage.limits

        def linearised(qpos: np.ndarray) -> Callable[[float], np.ndarray]:
            blocks, slope = self._linearised(qpos, springs)
            lower, upper = np.stack([np.array(linkage.room(pose, bounds)) for pose in qpos], 1)
            free = np.where(slope > 0, lower < -1e-9, upper > 1e-9) & ~self.held[:, None]
            bands = _bands(blocks, springs, free)

            def step(damping: float) -> np.ndarray:
                damped = np.vstack([bands[0] + damping, bands[1:]])
                steps = solveh_banded(damped, -(slope * free).ravel(), lower=True)
                pairs = zip(qpos, steps.reshape(free.shape), strict=True)
                return np.array([linkage.moved(pose, step, bounds) for pose, step in pairs])

            return step

        cost, rule = partial(self._cost, springs=springs), Damping(1e-4, LEAST_DAMPING, 6, 4, 8)
        return minimise(qpos, cost, linearised, rule, MAX_ITERATIONS, SETTLED)

    def _errors(self, qpos: np.ndarray) -> np.ndarray:
        missed = np.array([self.linkage.positions(pose) for pose in qpos]) - self.targets
        return np.where(np.isfinite(self.targets), missed, 0) / self.linkage.size

    def _cost(self, qpos: np.ndarray, springs: np.ndarray) -> float:
        excess = np.array([self.linkage.limit_excess(pose) for pose in qpos])
        strain = springs * turns_between(self.linkage, qpos) ** 2
        return float(np.sum(self._errors(qpos) ** 2) + np.sum(excess**2) + strain.sum())

    def _linearised(self, qpos: np.ndarray, springs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's own curvature of half the cost, and the slope of all of it."""
        linkage, blocks, slopes = self.linkage, [], []
        for pose, target, error in zip(qpos, self.targets, self._errors(qpos), strict=True):
            of_points, of_excess = linkage.jacobians(pose)
            seen = np.isfinite(target).reshape(-1, 1)
            jacobian = np.vstack([of_points * seen / linkage.size, of_excess])
            blocks.append(jacobian.T @ jacobian)
            slopes.append(jacobian.T @ np.append(error, linkage.limit_excess(pose)))
        pulls = np.pad(springs * turns_between(linkage, qpos), ((1, 1), (0, 0)))
        return np.array(blocks), np.array(slopes) - np.diff(pulls, axis=0)


def _bands(blocks: np.ndarray, springs: np.ndarray, free: np.ndarray) -> np.ndarray:
    """The lower diagonals of the normal equations, in which a spring ties two frames."""
    frames, dofs = free.shape
    blocks = blocks * free[:, :, None] * free[:, None, :]
    bands = np.zeros((dofs + 1, frames, dofs))
    for below in range(dofs):
        bands[below, :, : dofs - below] = np.diagonal(blocks, -below, 1, 2)
    bands[0, :-1] += springs
    bands[0, 1:] += springs
    bands[dofs, :-1] = -springs * free[:-1] * free[1:]
    return bands.reshape(dofs + 1, -1)
