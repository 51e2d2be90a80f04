"""What a fitted motion asks of a body: its muscles' lengths, and torques that they may lack."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import mujoco
import numpy as np

from mjx_envs.bodies.effort import (
    arms_and_forces,
    full_levels,
    is_muscle,
    least_effort,
    muscle_lengths,
    passive_torques,
)
from mjx_envs.bodies.excitation import Balance
from mjx_envs.bodies.floating import floating_root
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.points import Point
from mjx_envs.bodies.prescribed_joints import prescribed_dofs
from mjx_envs.tasks.tracking.setup import TrackingSetup, control_range

AT_LIMIT = 1e-3  # rad

Applied = np.ndarray | float  # [nv]: what measured loads do to the joints


class Torques(NamedTuple):
    """Over the independent joints; and the sizes of both, weighed by the motion that they cause."""

    needed: np.ndarray
    lacking: np.ndarray
    needed_size: float
    lacking_size: float


class Demands:
    def __init__(
        self,
        model: mujoco.MjModel,
        points: Sequence[Point],
        levers: np.ndarray | None,
        has_loads: bool = False,
    ):
        """With `levers`, joints are tracked and not `points`."""
        self.model, self.data = model, mujoco.MjData(model)
        self.linkage = Linkage(model, points)
        self.ctrl_range = control_range(model)
        self.tracked = None
        if levers is not None:
            self.tracked = np.eye(model.nv)[levers[model.jnt_qposadr[model.dof_jntid]] > 0]
        self.root = floating_root(model)
        # [nv]: these bear any torque. What loads leave over at the root is no fault of the muscles.
        self.borne = prescribed_dofs(model)
        if has_loads and self.root is not None:
            self.borne |= self.root.dofs

    @classmethod
    def of(cls, setup: TrackingSetup) -> Self:
        points, movements = setup.body_index.marker_points, setup.movements
        return cls(setup.model, points, movements.levers, bool(movements.loads))

    @property
    def leans(self) -> bool:
        """Whether a body is free to fall, so that its torques depend on unknown contacts."""
        loose = self.model.jnt_type[self.model.dof_jntid] == mujoco.mjtJoint.mjJNT_FREE
        loose[[] if self.root is None else self.root.slides] = True
        return bool((loose & ~self.borne).any())

    def force_on_root(
        self, qpos: np.ndarray, qvel: np.ndarray, qacc: np.ndarray, applied: Applied = 0.0
    ) -> np.ndarray:
        """[3]: what a floating body needs from outside, beyond the loads."""
        assert self.root is not None
        model, data, slides = self.model, self.data, self.root.slides
        data.qpos, data.qvel, data.qacc = qpos, qvel, qacc
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
            stage(model, data)
        needed = np.empty(model.nv)
        mujoco.mj_rne(model, data, 1, needed)
        needed -= applied
        return np.linalg.lstsq(data.cdof[slides, 3:], needed[slides])[0]

    def muscle_lengths(self, qpos: np.ndarray) -> np.ndarray:
        self.data.qpos = qpos
        return muscle_lengths(self.model, self.data)

    def contacts(self, qpos: np.ndarray) -> dict[tuple[int, int], float]:
        """The depth of each pair of geoms that overlap."""
        self.data.qpos = qpos
        mujoco.mj_fwdPosition(self.model, self.data)
        deepest_last = sorted(self.data.contact, key=lambda contact: -contact.dist)
        return {
            (int(contact.geom[0]), int(contact.geom[1])): -float(contact.dist)
            for contact in deepest_last
            if contact.dist < 0 and contact.geom.min() >= 0
        }

    def torques(
        self, qpos: np.ndarray, qvel: np.ndarray, qacc: np.ndarray, applied: Applied = 0.0
    ) -> Torques:
        """At the best activations. Torque that would not move what is tracked does not count."""
        from scipy.optimize import lsq_linear

        needed, given, effect, causes = self._balance(qpos, qvel, qacc, applied)
        size = float(np.linalg.norm(effect @ needed))
        if not size:
            return Torques(needed, np.zeros_like(needed), 0.0, 0.0)
        best = lsq_linear(effect @ given.T / size, effect @ needed / size, (0, 1), method="bvls")
        lacking = -size * best.fun
        return Torques(needed, causes @ lacking, size, float(np.linalg.norm(lacking)))

    def least_effort(
        self, qpos: np.ndarray, qvel: np.ndarray, qacc: np.ndarray, applied: Applied = 0.0
    ) -> np.ndarray:
        """[nu]: the least activations that move what is tracked as it moves here."""
        needed, given, effect, _ = self._balance(qpos, qvel, qacc, applied)
        (low, high), count = self.ctrl_range.T, self.model.nu
        rest = np.pad(np.clip(low / (low - high), 0, 1), (0, len(given) - count))
        shares = least_effort(effect @ given.T, effect @ needed, rest)[:count]
        of_motors = np.abs(low + shares * (high - low)) / full_levels(self.model, self.ctrl_range)
        return np.where(is_muscle(self.model), shares, of_motors)

    def balance(
        self, qpos: np.ndarray, qvel: np.ndarray, qacc: np.ndarray, applied: Applied = 0.0
    ) -> Balance:
        """What the actuators can do to what is tracked, and what they must. No limit helps."""
        needed, given, effect, _ = self._balance(qpos, qvel, qacc, applied)
        return effect @ given[: self.model.nu].T, effect @ needed

    def _balance(
        self, qpos: np.ndarray, qvel: np.ndarray, qacc: np.ndarray, applied: Applied
    ) -> tuple[np.ndarray, ...]:
        """The torques that are needed, and those that each actuator and then each limit can give.

        The last two map torques to the motion of what is tracked, and back.
        """
        model, data, linkage = self.model, self.data, self.linkage
        data.qpos, data.qvel = qpos, qvel
        mujoco.mj_fwdPosition(model, data)
        mujoco.mj_fwdVelocity(model, data)
        inertia = np.zeros((model.nv, model.nv))
        for row, unit in zip(inertia, np.eye(model.nv), strict=True):
            mujoco.mj_mulM(model, data, row, unit)
        moments, least, most = arms_and_forces(model, data, self.ctrl_range)
        whole = inertia @ qacc + data.qfrc_bias - passive_torques(model, data) - least @ moments
        needed = linkage.independent(qpos, (whole - applied)[None])[0]
        given = linkage.independent(qpos, (most - least)[:, None] * moments)
        # A limit that a joint rests on pushes back as hard as it must.
        room, push = linkage.room(qpos, linkage.limits), 1e3 * np.abs(needed).max()
        stops = push * np.eye(linkage.dofs)
        given = np.vstack([given, stops[room.lower > -AT_LIMIT], -stops[room.upper < AT_LIMIT]])

        own = np.eye(linkage.dofs)[~self.borne[model.jnt_dofadr[linkage.joints]]]
        inertia = linkage.independent(qpos, linkage.independent(qpos, inertia).T)
        root = np.linalg.cholesky(own @ inertia @ own.T)
        tracked = (
            linkage.jacobians(qpos)[0]
            if self.tracked is None
            else linkage.independent(qpos, self.tracked)
        )
        moved = np.linalg.solve(root, own @ tracked.T)
        directions, gains, _ = np.linalg.svd(moved, full_matrices=False)
        directions = directions[:, gains > 1e-6 * gains.max(initial=0)]
        return needed, given, directions.T @ np.linalg.inv(root) @ own, own.T @ root @ directions
