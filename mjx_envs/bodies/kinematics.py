"""A model's poses as a function of its independent joints: ranges, couplings and Jacobians."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from mjx_envs.bodies.couplings import enabled, levels_of, ordered_couplings
from mjx_envs.bodies.points import Point

# Limits that are no box on the independent joints are penalised, with this weight per radian.
LIMIT_WEIGHT = 100.0
# The default posture keeps this share of a range between itself and either end.
POSTURE_MARGIN = 0.1
RANGE_SLACK = 1e-6

_JOINT = mujoco.mjtJoint


class Bounds(NamedTuple):
    lower: np.ndarray  # [dofs]; infinite where there is no bound
    upper: np.ndarray


class Linkage:
    """Steps and Jacobians have one entry for each degree of freedom that no equality dictates."""

    def __init__(
        self, model: mujoco.MjModel, points: Sequence[Point], posture: np.ndarray | None = None
    ) -> None:
        self._model = model
        self._data = mujoco.MjData(model)
        self._bodies = np.array([point.body for point in points], int)
        self.offsets = np.array([point.offset for point in points], float).reshape(-1, 3)
        self._levels = levels_of(model)

        followers = [coupling.follower for coupling in ordered_couplings(model)]
        self._dofs = np.flatnonzero(~np.isin(model.dof_jntid, followers))
        self.dofs = len(self._dofs)
        self.joints = joints = model.dof_jntid[self._dofs]  # one for each entry of a step
        kinds = model.jnt_type[joints]
        self._scalar = np.isin(kinds, [int(_JOINT.mjJNT_HINGE), int(_JOINT.mjJNT_SLIDE)])
        self._address = model.jnt_qposadr[joints]
        self.slides = (kinds == int(_JOINT.mjJNT_SLIDE)) | (
            (kinds == int(_JOINT.mjJNT_FREE)) & (self._dofs - model.jnt_dofadr[joints] < 3)
        )

        limited = model.jnt_limited.astype(bool) & enabled(model, "LIMIT")
        ranged = model.jnt_range[:, 0] < model.jnt_range[:, 1]
        ranges = model.jnt_range.copy()
        # The compiler converts degrees only for limited joints, and does not record the unit.
        in_degrees = ~model.jnt_limited.astype(bool) & (model.jnt_type == int(_JOINT.mjJNT_HINGE))
        if np.abs(ranges[in_degrees]).max(initial=0.0) > 2 * np.pi + 0.01:
            ranges[in_degrees] = np.radians(ranges[in_degrees])
        self.limits = _bounds(ranges[joints], self._scalar & limited[joints])
        self.stated = _bounds(ranges[joints], self._scalar & ranged[joints])
        self.has_unenforced_ranges = not np.array_equal(self.limits, self.stated)
        self._limited_followers = np.array([joint for joint in followers if limited[joint]], int)
        balls = model.jnt_type == int(_JOINT.mjJNT_BALL)
        self._limited_balls: list[int] = np.flatnonzero(limited & balls).tolist()

        given = self._natural_posture() if posture is None else np.array(posture, float)
        self.posture = self.allowed(given, self.limits)
        self.size = self._size()

    def positions(self, qpos: np.ndarray) -> np.ndarray:
        """The points in the world frame, [points, 3]."""
        data = self._data
        data.qpos[:] = qpos
        mujoco.mj_kinematics(self._model, data)
        return data.xpos[self._bodies] + (self.rotations @ self.offsets[..., None])[..., 0]

    @property
    def rotations(self) -> np.ndarray:
        """Of the points' bodies, [points, 3, 3], in the pose that was last asked about."""
        return self._data.xmat[self._bodies].reshape(-1, 3, 3)

    def limit_excess(self, qpos: np.ndarray) -> np.ndarray:
        """How far coupled joints and ball joints are past their limits, weighted."""
        if not (self._limited_followers.size or self._limited_balls):
            return np.zeros(0)
        model = self._model
        values = qpos[model.jnt_qposadr[self._limited_followers]]
        excess = values - np.clip(values, *model.jnt_range[self._limited_followers].T)
        turned = [
            max(np.linalg.norm(self._turn(qpos, ball)) - model.jnt_range[ball, 1], 0.0)
            for ball in self._limited_balls
        ]
        return LIMIT_WEIGHT * np.concatenate([excess, turned])

    def jacobians(self, qpos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The derivatives of `positions` (flattened) and `limit_excess` along a step."""
        model, data = self._model, self._data
        positions = self.positions(qpos)
        mujoco.mj_comPos(model, data)
        of_points = np.empty((len(positions), 3, model.nv))
        for rows, position, body in zip(of_points, positions, self._bodies, strict=True):
            mujoco.mj_jac(model, data, rows, None, position, body)

        followers = len(self._limited_followers)
        of_excess = np.zeros((followers + len(self._limited_balls), model.nv))
        if len(of_excess):
            of_excess[np.arange(followers), model.jnt_dofadr[self._limited_followers]] = 1.0
            for row, ball in zip(of_excess[followers:], self._limited_balls, strict=True):
                turn, dof = self._turn(qpos, ball), model.jnt_dofadr[ball]
                row[dof : dof + 3] = turn / max(np.linalg.norm(turn), mujoco.mjMINVAL)
            of_excess *= LIMIT_WEIGHT * (self.limit_excess(qpos) != 0)[:, None]

        full = self.independent(qpos, np.vstack([of_points.reshape(-1, model.nv), of_excess]))
        return full[: positions.size], full[positions.size :]

    def independent(self, qpos: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Rows of derivatives or forces over all `nv`, as the independent joints bear them."""
        full = rows.copy()
        for _, leaders, follower_dofs, leader_dofs, curves in reversed(self._levels):
            _, slopes, _ = curves.at(qpos[leaders])
            np.add.at(full.T, leader_dofs, (slopes * full[:, follower_dofs]).T)
        return full[:, self._dofs]

    def allowed(self, qpos: np.ndarray, bounds: Bounds) -> np.ndarray:
        return self.moved(qpos, np.zeros(self.dofs), bounds)

    def moved(self, qpos: np.ndarray, step: np.ndarray, bounds: Bounds) -> np.ndarray:
        """`qpos` after `step`, put inside `bounds`, with every joint equality met."""
        model = self._model
        qpos, velocity = qpos.copy(), np.zeros(model.nv)
        velocity[self._dofs] = step
        mujoco.mj_integratePos(model, qpos, velocity, 1.0)
        inside = np.minimum(np.maximum(qpos[self._address], bounds.lower), bounds.upper)
        qpos[self._address] = inside
        for followers, leaders, _, _, curves in self._levels:
            qpos[followers] = curves.at(qpos[leaders])[0]
        return qpos

    def offset(self, qpos: np.ndarray, origin: np.ndarray) -> np.ndarray:
        """The step from `origin` to `qpos`."""
        step = np.empty(self._model.nv)
        mujoco.mj_differentiatePos(self._model, step, 1.0, origin, qpos)
        return step[self._dofs]

    def room(self, qpos: np.ndarray, bounds: Bounds) -> Bounds:
        """The steps that stay inside `bounds`."""
        return Bounds(bounds.lower - qpos[self._address], bounds.upper - qpos[self._address])

    def within_stated_ranges(self, qpos: np.ndarray) -> bool:
        room = self.room(qpos, self.stated)
        return bool(np.all(room.lower <= RANGE_SLACK) and np.all(room.upper >= -RANGE_SLACK))

    def random_pose(self, rng: np.random.Generator) -> np.ndarray:
        reach = np.where(self.slides, self.size, np.pi)
        lower, upper = self.room(self.posture, self.stated)
        step = rng.uniform(
            np.where(np.isfinite(lower), lower, -reach), np.where(np.isfinite(upper), upper, reach)
        )
        return self.moved(self.posture, step, self.stated)

    def _natural_posture(self) -> np.ndarray:
        """Where joint springs are slack, else `qpos0`; off the ends, where limbs lock straight."""
        model = self._model
        qpos = model.qpos0.copy()
        sprung = self._address[
            self._scalar & (model.jnt_stiffness[model.dof_jntid] > 0)[self._dofs]
        ]
        qpos[sprung] = model.qpos_spring[sprung]
        width = self.stated.upper - self.stated.lower
        margin = POSTURE_MARGIN * np.where(np.isfinite(width), width, 0.0)
        inner = Bounds(self.stated.lower + margin, self.stated.upper - margin)
        return self.allowed(qpos, inner)

    def _size(self) -> float:
        """The longest lever from a joint to a point, in metres."""
        levers = np.linalg.norm(
            self.jacobians(self.posture)[0].reshape(len(self._bodies), 3, self.dofs), axis=1
        )
        longest = levers[:, ~self.slides].max(initial=0.0)
        return float(longest if longest > 1e-6 else self._model.stat.extent)

    def _turn(self, qpos: np.ndarray, ball: int) -> np.ndarray:
        """A ball joint's rotation vector."""
        turn, address = np.empty(3), self._model.jnt_qposadr[ball]
        mujoco.mju_quat2Vel(turn, qpos[address : address + 4], 1.0)
        return turn


def _bounds(ranges: np.ndarray, applies: np.ndarray) -> Bounds:
    return Bounds(np.where(applies, ranges[:, 0], -np.inf), np.where(applies, ranges[:, 1], np.inf))
