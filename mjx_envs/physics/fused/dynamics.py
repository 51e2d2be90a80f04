"""The links' inertia, and the forces of gravity, of their own motion and of loads."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.physics.base import JOINTS, Loads
from mjx_envs.physics.fused.algebra import (
    CROSS,
    TWIST_CROSS,
    WRENCH_CROSS,
    Array,
    apply,
    bilinear,
    line,
    product,
)
from mjx_envs.physics.fused.kinematics import Pose, tree_by_tree
from mjx_envs.physics.fused.skeleton import WORLD, Skeleton, tidy


def _inertia_table() -> np.ndarray:
    """A 6×6 spatial inertia from the upper triangle of ∫ r rᵀ dm, with r = (x, y, z, 1)."""
    velocity = np.zeros((3, 6, 4))  # of the point r, from a twist
    velocity[:, :3, :3], velocity[:, 3:, 3] = CROSS, np.eye(3)
    table = np.einsum("kia,kjb->ijab", velocity, velocity)
    return (np.triu(table) + np.triu(table.mT, 1)).reshape(6, 6, 16).astype(np.float32)


INERTIA = _inertia_table()


class Inertia(NamedTuple):
    """The matrix M of M q̈ = f, at a pose."""

    pose: Pose
    links: jax.Array  # [links, 6, 6]
    moves: np.ndarray
    armature: np.ndarray

    def matrix(self) -> jax.Array:
        axes = self.pose.axes
        momenta = apply(product(self.moves.T, self.links), axes)
        lower = apply(axes, momenta) * (self.moves - np.eye(len(axes)))
        return lower + lower.T + np.eye(len(axes)) * ((axes * momenta).sum(1) + self.armature)

    def times(self, qacc: jax.Array) -> jax.Array:
        """Without the matrix, so that its derivatives cost no more than one pass over the tree."""
        wrenches = apply(self.links, self.pose.twists(self.moves, qacc))
        return self.pose.joint_force(self.moves, wrenches) + self.armature * qacc


class Dynamics:
    def __init__(self, model: mujoco.MjModel, skeleton: Skeleton) -> None:
        self._skeleton = skeleton
        self._armature = model.dof_armature.copy()
        self._moves = skeleton.moves[:WORLD]
        # What carries an axis along: the links above it, but not the others of its own ball.
        ball = np.where(skeleton.in_ball, model.dof_jntid, -1 - np.arange(skeleton.size))
        self._carries = self._moves * (ball[:, None] != ball)
        has_gravity = not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_GRAVITY)
        self._gravity = np.append(np.zeros(3), model.opt.gravity * has_gravity)

        rest, self._owns = skeleton.rest, np.arange(skeleton.size)[:, None] == skeleton.body_link
        principal = np.zeros((model.nbody, 4, 4))
        principal[:, :3, :3] = tidy(rest.ximat.reshape(-1, 3, 3))
        principal[..., 3] = skeleton.point(np.arange(model.nbody), rest.xipos).row
        inertia = model.body_inertia
        spread = np.column_stack([inertia.sum(axis=1)[:, None] / 2 - inertia, model.body_mass])
        # Each body's ∫ r rᵀ dm, in its link's frame.
        self._moments = (principal * spread[:, None]) @ principal.mT

    def inertia(self, pose: Pose, mass: jax.Array | None) -> Inertia:
        """`mass` has a factor for each body."""
        pose = tree_by_tree(self._skeleton, pose)
        moments: Array
        if mass is None:
            moments = np.tensordot(self._owns, self._moments, 1)
        else:
            moments = product(self._owns * mass, self._moments)
        last_row = np.broadcast_to([0.0, 0, 0, 1], (len(moments), 1, 4))
        frames = jnp.concatenate([pose.frames[:WORLD], last_row], axis=1)
        placed = apply(frames[:, None], apply(moments[:, None], frames))
        return Inertia(pose, apply(INERTIA, placed.reshape(-1, 1, 16)), self._moves, self._armature)

    def force(self, inertia: Inertia, qvel: jax.Array, loads: Loads) -> jax.Array:
        pose, skeleton = inertia.pose, self._skeleton
        twists = pose.twists(self._moves, qvel)
        turning = bilinear(TWIST_CROSS, pose.twists(self._carries, qvel), pose.axes * qvel[:, None])
        drift = product(self._moves, turning)  # the links' accelerations when q̈ is zero
        wrenches = apply(inertia.links, self._gravity - drift)
        wrenches -= bilinear(WRENCH_CROSS, twists, apply(inertia.links, twists))
        if on_bodies := {body: load for body, load in loads.items() if body != JOINTS}:
            bodies, applied = np.array(list(on_bodies)), jnp.stack(list(on_bodies.values()))
            centres = pose.of(skeleton.point(bodies, skeleton.rest.xipos[bodies]))
            torques = jnp.hstack([applied[:, 3:], np.zeros((len(bodies), 3))])
            wrenches += product(self._owns[:, bodies], line(centres, applied[:, :3]) + torques)
        return pose.joint_force(self._moves, wrenches) + loads.get(JOINTS, 0)
