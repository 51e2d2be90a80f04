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


PROBES = Shell(0.4, 6)


class Samples(NamedTuple):
    poses: np.ndarray  # [samples, free]
    lengths: np.ndarray  # [samples, muscles]
    slopes: np.ndarray  # [samples, spans]: minus OpenSim's moment arms
    weights: np.ndarray
    spans: np.ndarray  # [muscles, free]: True for those that have a column in `slopes`

    def of(self, muscles: np.ndarray, joints: np.ndarray) -> tuple[np.ndarray, ...]:
        """Poses, lengths, and slopes [samples, muscles, joints]."""
        columns = np.cumsum(self.spans).reshape(self.spans.shape)[muscles[:, None], joints] - 1
        return self.poses[:, joints], self.lengths[:, muscles], self.slopes[:, columns]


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

    def spans(self, rng: np.random.Generator) -> np.ndarray:
        """[muscles, free]: whether a length depends on a coordinate. Each muscle gets one."""
        spans = np.zeros((len(self.paths), len(self.free)), bool)
        for pose in self._drawn(rng, PROBES):
            here, *moved = (self._lengths_at(pose + 0.1 * x) for x in np.eye(1 + len(pose))[:, 1:])
            spans |= np.abs(moved - here).T > NOISE
        spans[~spans.any(axis=1), 0] = True
        return spans

    def sampled(
        self, rng: np.random.Generator, shells: Sequence[Shell], spans: np.ndarray
    ) -> Samples:
        rows = []
        for shell in shells:
            for pose in self._drawn(rng, shell):
                if np.isfinite(slopes := self._slopes(pose)[spans]).all():
                    rows.append((pose, self._lengths(), slopes, shell.weight))
        if not rows:
            raise MotorloopError("has a muscle for whose path OpenSim finds no moment arm.")
        poses, lengths, slopes, weights = map(np.array, zip(*rows, strict=True))
        return Samples(poses, lengths, slopes, weights, spans)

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

    def _drawn(self, rng: np.random.Generator, shell: Shell) -> np.ndarray:
        low, high = (self.usual + shell.reach * (self.ranges - self.usual)).T
        return rng.uniform(low, high, (shell.poses, len(low)))

    def _lengths(self) -> np.ndarray:
        return np.array([path.getLength(self.state) for path in self.paths])

    def _lengths_at(self, pose: np.ndarray) -> np.ndarray:
        self.set(pose)
        return self._lengths()

    def _slopes(self, pose: np.ndarray) -> np.ndarray:
        """[muscles, free]. It leaves OpenSim in the pose.

        A ball's torques are not about the axes of its angles, so its slopes come from lengths.
        """
        of_balls = {}
        for name in self.skeleton.of_balls.intersection(self.free):
            nudge = NUDGE * np.isin(self.free, name)
            change = self._lengths_at(pose + nudge) - self._lengths_at(pose - nudge)
            of_balls[name] = change / (2 * NUDGE)
        values = self.set(pose)
        slopes = dict(zip(self._moving, -self._torques().T, strict=True))
        for name, (leader, function) in reversed(self.skeleton.couplers.items()):
            if leader in slopes:
                above, below = (function.value(values[leader] + x) for x in (NUDGE, -NUDGE))
                slopes[leader] += slopes[name] * (above - below) / (2 * NUDGE)
        slopes |= of_balls
        return np.column_stack([slopes[name] for name in self.free])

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
