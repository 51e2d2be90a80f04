"""The equation of motion of the links: inertia @ qacc = force."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.physics.base import Loads
from mjx_envs.physics.fused.algebra import (
    LEVI_CIVITA,
    keep,
    mix,
    product,
    scaled,
    transposed_product,
)
from mjx_envs.physics.fused.contraction import contract
from mjx_envs.physics.fused.kinematics import Pose, Probes
from mjx_envs.physics.fused.skeleton import Skeleton


class Dynamics:
    """A wrench is a 4×4 matrix whose elementwise product with a twist sums to their power."""

    def __init__(self, model: mujoco.MjModel, skeleton: Skeleton) -> None:
        self._skeleton = skeleton
        self._armature = np.diag(model.dof_armature)[..., None]
        self._damping = model.dof_damping[:, None].copy()
        self._stiffness = model.jnt_stiffness[:, None].copy()
        self._spring_rest = model.qpos_spring[:, None].copy()
        self._gravity = np.zeros((4, 4, 1))
        if not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_GRAVITY):
            self._gravity[3, :3, 0] = model.opt.gravity

    def equation(
        self,
        pose: Pose,
        qpos: jax.Array,
        qvel: jax.Array,
        row_forces: list[jax.Array],
        loads: Loads,
    ) -> tuple[jax.Array, jax.Array]:
        """Inertia [nv, nv, envs] and force [nv, envs], given forces on the frames' rows."""
        frames, twists = pose
        moves = self._skeleton.moves
        moments = transposed_product(frames, product(self._skeleton.moments, frames))

        # With no joint accelerating, a frame's second derivative is frame @ drift.
        motion = scaled(twists, qvel)
        drift = mix(moves, product(motion, mix(2 * moves - np.eye(len(moves)), motion)))
        wrenches = product(moments, -drift + self._gravity)

        if loads:
            load_forces, load_torques = self._loads(loads)
            row_forces = [*row_forces, load_forces]
            wrenches += load_torques
        if row_forces:
            padded = jnp.pad(sum(row_forces), [(0, 0), (0, 0), (0, 1), (0, 0)])
            wrenches += transposed_product(frames, keep(padded))
        force = contract("nije,nije->ne", twists, mix(moves.T, wrenches))
        force -= self._damping * qvel + self._stiffness * (qpos - self._spring_rest)

        momenta = product(mix(moves.T, moments), twists)
        pairs = contract("mije,nije->mne", momenta, twists)
        lower = keep(pairs * (moves - np.eye(len(moves)) / 2)[..., None])
        return lower + lower.swapaxes(0, 1) + self._armature, force

    def _loads(self, loads: Loads) -> tuple[jax.Array, jax.Array]:
        """The loads' forces on the frames' rows, and their torques as wrenches."""
        skeleton, bodies = self._skeleton, list(loads)
        stacked = jnp.stack([loads[body].T for body in bodies])
        centres = [skeleton.point(body, skeleton.rest.xipos[body]) for body in bodies]
        torques = mix(
            np.arange(skeleton.size)[:, None] == skeleton.body_link[bodies], stacked[:, 3:]
        )
        as_wrench = np.pad(LEVI_CIVITA / 2, [(0, 1), (0, 1), (0, 0)])
        wrenches = contract("ijk,nke->nije", as_wrench, torques)
        return Probes(skeleton, centres).push(stacked[:, :3]), wrenches
