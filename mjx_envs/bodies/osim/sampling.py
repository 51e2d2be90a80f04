"""Asks OpenSim for the lengths and moment arms of its muscles, on random poses."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import opensim

from mjx_envs.bodies.osim.skeleton import Skeleton, each, placed
from mjx_envs.core.errors import MotorloopError

# A range of ±90°, or of more than half a turn, often stands for none. It takes paths through poses
# that no limb has, so the fit attends most to the poses near the default.
STAND_IN, USUAL = np.radians(89), np.radians(45)
NUDGE, NOISE = 1e-3, 1e-6


class Shell(NamedTuple):
    reach: float  # of its poses, from the usual ranges (0) to the stated ones (1)
    poses: int
    weight: float = 1.0


class Samples(NamedTuple):
    poses: np.ndarray  # [samples, free]
    lengths: np.ndarray  # [samples, muscles]
    slopes: np.ndarray  # [samples, muscles, free]: minus OpenSim's moment arms
    weights: np.ndarray

    def of(self, muscles: np.ndarray, joints: np.ndarray) -> "Samples":
        slopes = self.slopes[:, muscles[:, None], joints]
        return Samples(self.poses[:, joints], self.lengths[:, muscles], slopes, self.weights)


class Poser:
    """A pose has a value for each coordinate that is free."""

    def __init__(self, model: Any, state: Any, skeleton: Skeleton, muscles: list[Any]):
        self.model, self.state, self.skeleton = model, state, skeleton
        self.paths = [muscle.getPath() for muscle in muscles]
        self._bodies = 1 + len(each(model, opensim.Body))
        held = {*skeleton.locked, *skeleton.couplers}
        self.free = [name for name in skeleton.coordinates if name not in held]
        self.rest = np.array([skeleton.defaults[name] for name in self.free])
        spans = np.array([skeleton.span(name) for name in self.free])
        # No margin: a moving point stops at the end of its coordinate's range, so paths kink there.
        self.ranges = spans + np.outer(np.ptp(spans, axis=1) < NUDGE, (-NUDGE, NUDGE))
        stands_in = (spans[:, 1] > STAND_IN) & np.isclose(-spans[:, 0], spans[:, 1], 0.01)
        stands_in |= np.ptp(spans, axis=1) > np.pi
        narrow = np.clip(self.rest[:, None] + (-USUAL, USUAL), spans[:, :1], spans[:, 1:])
        self.usual = np.where(stands_in[:, None], narrow, self.ranges)

        # Simbody has its own order of coordinates, which their speeds give away.
        self._moving, marked = [*self.free, *skeleton.couplers], opensim.State(state)
        marked.updU().setToZero()
        for mark, name in enumerate(self._moving, start=1):
            skeleton.coordinates[name].setSpeedValue(marked, mark)
        self._places = np.argsort(marked.getU().to_numpy())[-len(self._moving) :]

    def set(self, pose: np.ndarray) -> dict[str, float]:
        """Gives the value of every coordinate."""
        skeleton, given = self.skeleton, dict(zip(self.free, pose.tolist(), strict=True))
        values = skeleton.completed(skeleton.defaults | given)
        for name in self._moving:
            skeleton.coordinates[name].setValue(self.state, values[name], False)
        self.model.realizePosition(self.state)
        return values

    def sampled(self, rng: np.random.Generator, shells: Sequence[Shell]) -> Samples:
        rows = []
        for reach, count, weight in shells:
            low, high = (self.usual + reach * (self.ranges - self.usual)).T
            for pose in rng.uniform(low, high, (count, len(low))):
                slopes = self._slopes(pose)
                if np.isfinite(slopes).all():
                    rows.append((pose, self._lengths(), slopes, weight))
        if not rows:
            raise MotorloopError("has a muscle for whose path OpenSim finds no moment arm.")
        return Samples(*map(np.array, zip(*rows, strict=True)))

    def changes(self, pose: np.ndarray) -> np.ndarray:
        """[muscles, free]: whether the length depends on the coordinate, near `pose`."""
        here, *moved = (self._lengths_at(pose + 0.1 * x) for x in np.eye(1 + len(pose))[:, 1:])
        return np.abs(moved - here).T > NOISE

    def fixed_parts(self) -> np.ndarray:
        """[muscles]: how much of each path runs between plain points of the same body."""
        parts = np.zeros(len(self.paths))
        for row, path in enumerate(map(opensim.GeometryPath.safeDownCast, self.paths)):
            points = [
                (placed(own.getParentFrame())[0], own.getLocationInGround(self.state).to_numpy())
                for own in (path.getPathPointSet() if path else [])
                if own.getConcreteClassName() == "PathPoint"
            ]
            parts[row] = sum(np.linalg.norm(a - b) for (p, a), (q, b) in pairwise(points) if p == q)
        return parts

    def _lengths(self) -> np.ndarray:
        return np.array([path.getLength(self.state) for path in self.paths])

    def _lengths_at(self, pose: np.ndarray) -> np.ndarray:
        self.set(pose)
        return self._lengths()

    def _slopes(self, pose: np.ndarray) -> np.ndarray:
        """[muscles, free]. It leaves OpenSim in the pose."""
        of_balls = {}
        for index in np.flatnonzero([name in self.skeleton.of_balls for name in self.free]):
            nudge = NUDGE * np.eye(len(pose))[index]
            change = self._lengths_at(pose + nudge) - self._lengths_at(pose - nudge)
            of_balls[index] = change / (2 * NUDGE)
        values = self.set(pose)
        slopes = dict(zip(self._moving, -self._torques().T, strict=True))
        for name, (leader, function) in reversed(self.skeleton.couplers.items()):
            if leader in slopes:
                above, below = (function.value(values[leader] + x) for x in (NUDGE, -NUDGE))
                slopes[leader] += slopes[name] * (above - below) / (2 * NUDGE)
        return np.column_stack([of_balls.get(i, slopes[name]) for i, name in enumerate(self.free)])

    def _torques(self) -> np.ndarray:
        """[muscles, moving], of a unit tension. `computeMomentArm` would take thirty times as long.

        Python cannot clear Simbody's forces, so they pile up, and are then told apart.
        """
        state, matter = self.state, self.model.getMatterSubsystem()
        nothing = opensim.SpatialVec(opensim.Vec3(0), opensim.Vec3(0))
        on_bodies = opensim.VectorOfSpatialVec(self._bodies, nothing)
        direct, carried = (opensim.Vector(state.getNU(), 0.0) for _ in range(2))
        totals = [np.zeros(state.getNU())]
        for path in self.paths:
            path.addInEquivalentForces(state, 1.0, on_bodies, direct)
            matter.multiplyBySystemJacobianTranspose(state, on_bodies, carried)
            totals.append(direct.to_numpy() + carried.to_numpy())
        return np.diff(totals, axis=0)[:, self._places]
