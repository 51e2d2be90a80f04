"""Couplings, locks and limits, as rows for the solver."""

from typing import Protocol

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.bodies.couplings import enabled
from mjx_envs.physics.fused.algebra import Array, normalised, product, take
from mjx_envs.physics.fused.coordinates import Coordinates
from mjx_envs.physics.fused.kinematics import Pose
from mjx_envs.physics.fused.skeleton import BALL, Skeleton
from mjx_envs.physics.fused.solver import Rows, Softness
from mjx_envs.physics.fused.transmission import Transmission, tendon_route


class Constraints(Protocol):
    softness: Softness

    def rows(self, pose: Pose, qpos: jax.Array) -> Rows: ...


def active_equalities(model: mujoco.MjModel) -> np.ndarray:
    return model.eq_active0.astype(bool) & enabled(model, "EQUALITY")


def limited_joints(model: mujoco.MjModel) -> np.ndarray:
    return model.jnt_limited.astype(bool) & enabled(model, "LIMIT")


def limited_tendons(model: mujoco.MjModel) -> np.ndarray:
    return model.tendon_limited.astype(bool) & enabled(model, "LIMIT")


class Couplings:
    """One joint's travel is a quartic in another's. With no other joint, that is a lock."""

    def __init__(self, model: mujoco.MjModel, coordinates: Coordinates) -> None:
        chosen, self._coordinates = active_equalities(model), coordinates
        followers, leaders = model.eq_obj1id[chosen], model.eq_obj2id[chosen]
        dofs = np.eye(model.nv)[model.jnt_dofadr]
        self._follower, self._leader = dofs[followers], dofs[leaders] * (leaders >= 0)[:, None]
        self._polynomial = model.eq_data[chosen, :5].T
        invweight = (self._follower + self._leader) @ model.dof_invweight0
        self.softness = Softness(
            model.eq_solref[chosen],
            model.eq_solimp[chosen],
            invweight,
            np.zeros_like(leaders, bool),
        )

    def rows(self, pose: Pose, qpos: jax.Array) -> Rows:
        travel = self._coordinates.travel(qpos)
        lead = product(self._leader, travel)
        target = slope = jnp.zeros_like(lead)
        for coefficient in self._polynomial[::-1]:
            target, slope = target * lead + coefficient, slope * lead + target
        jacobian = self._follower - slope[:, None] * self._leader
        return Rows(product(self._follower, travel) - target, jacobian)


class JointLimits:
    """Of hinges and slides."""

    def __init__(self, model: mujoco.MjModel) -> None:
        chosen = limited_joints(model) & (model.jnt_type != BALL)
        self._address = model.jnt_qposadr[chosen]
        self._jacobian = np.eye(model.nv)[model.jnt_dofadr[chosen]]
        self._bounds = model.jnt_range[chosen] + model.jnt_margin[chosen, None] * [1, -1]
        self.softness = _joint_softness(model, chosen)

    def rows(self, pose: Pose, qpos: jax.Array) -> Rows:
        return _between(self._bounds, take(qpos, self._address), self._jacobian)


class BallLimits:
    """On the angle of a ball joint's rotation."""

    def __init__(self, model: mujoco.MjModel, coordinates: Coordinates) -> None:
        chosen, self._coordinates = limited_joints(model) & (model.jnt_type == BALL), coordinates
        self._dofs = np.eye(model.nv)[model.jnt_dofadr[chosen, None] + np.arange(3)]
        self._most = model.jnt_range[chosen].max(axis=1) - model.jnt_margin[chosen]
        self.softness = _joint_softness(model, chosen)

    def rows(self, pose: Pose, qpos: jax.Array) -> Rows:
        travel = self._coordinates.difference(qpos, self._coordinates.qpos0)
        axis, angle = normalised(product(self._dofs, travel))
        return Rows(self._most - angle, -(axis[..., None] * self._dofs).sum(axis=1))


class TendonLimits:
    def __init__(self, model: mujoco.MjModel, skeleton: Skeleton) -> None:
        chosen = np.flatnonzero(limited_tendons(model))
        routes = [list(tendon_route(model, tendon)) for tendon in chosen.tolist()]
        self._tendons = Transmission(model, skeleton, routes)
        self._bounds = model.tendon_range[chosen] + model.tendon_margin[chosen, None] * [1, -1]
        solref, solimp = model.tendon_solref_lim[chosen], model.tendon_solimp_lim[chosen]
        self.softness = Softness(solref, solimp, model.tendon_invweight0[chosen], chosen >= 0)

    def rows(self, pose: Pose, qpos: jax.Array) -> Rows:
        paths = self._tendons.paths(pose, qpos)
        return _between(self._bounds, paths.length, self._tendons.moment_arms(paths))


def _joint_softness(model: mujoco.MjModel, chosen: np.ndarray) -> Softness:
    invweight = model.dof_invweight0[model.jnt_dofadr[chosen]]
    return Softness(model.jnt_solref[chosen], model.jnt_solimp[chosen], invweight, chosen[chosen])


def _between(bounds: np.ndarray, value: jax.Array, jacobian: Array) -> Rows:
    """One row serves both bounds, since only one can be passed."""
    low, high = bounds.T
    below = value < low
    inward = jnp.where(below, 1.0, -1.0)
    return Rows(jnp.where(below, value - low, high - value), inward[:, None] * jacobian)
