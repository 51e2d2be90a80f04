"""Joint limits as MuJoCo's soft constraint, solved exactly."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax.ad_checkpoint import checkpoint_name

from mjx_envs.physics.fused.algebra import STORED, apply, invert, keep, solve
from mjx_envs.physics.fused.contraction import contract

# Switching every wrong limit at once is fastest but can cycle; one at a time cannot.
ROUNDS_SWITCHING_ALL = 4
MOST_ROUNDS = 64


def limited_joints(model: mujoco.MjModel) -> np.ndarray:
    flags = mujoco.mjtDisableBit
    disabled = model.opt.disableflags & (int(flags.mjDSBL_LIMIT) | int(flags.mjDSBL_CONSTRAINT))
    return model.jnt_limited.astype(bool) & (not disabled)


class Limits:
    def __init__(self, model: mujoco.MjModel) -> None:
        limited = limited_joints(model)[:, None]
        low, high = model.jnt_range.T[..., None]
        self._limited = limited
        self._low, self._high = low + model.jnt_margin[:, None], high - model.jnt_margin[:, None]
        self._effective_inertia = 1 / model.dof_invweight0[:, None]

        near, far, width, midpoint, power = model.jnt_solimp.T[..., None]
        near, far, self._midpoint = np.clip([near, far, midpoint], mujoco.mjMINIMP, mujoco.mjMAXIMP)
        flat = width <= mujoco.mjMINVAL
        self._near = np.where(flat, (near + far) / 2, near)
        self._rise = np.where(flat | ~limited, 0, far - near)
        self._width, self._power = np.where(flat, 1, width), np.maximum(power, 1)

        first, second = model.jnt_solref.T[..., None]
        direct = first <= 0
        safe = not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_REFSAFE)
        time = np.where(direct, 1, np.maximum(first, 2 * model.opt.timestep * safe))
        spring = np.maximum((far * time * second) ** 2, mujoco.mjMINVAL)
        self._stiffness = np.where(direct, -first / far**2, 1 / spring)
        self._damping = np.where(direct, -second / far, 2 / (far * time))

    def acceleration(
        self, inertia: jax.Array, force: jax.Array, qpos: jax.Array, qvel: jax.Array
    ) -> jax.Array:
        """Solve inertia @ qacc = force + the force of the limits."""
        below = qpos < self._low
        inward = jnp.where(below, 1, -1) * (self._limited & (below | (qpos > self._high)))
        excess = qpos - jnp.where(below, self._low, self._high)
        slack = self._slack(-inward * excess)
        weight = keep(self._effective_inertia * (1 - slack) / slack * jnp.ones_like(qpos))
        reference = keep(-self._damping * qvel - self._stiffness * (1 - slack) * excess)

        problem = _Problem(inertia, force, weight, reference, keep(inward))
        pushing, inverse = jax.lax.stop_gradient(problem).search()
        return solve(*problem.system(checkpoint_name(pushing, STORED)), inverse)

    def _slack(self, depth: jax.Array) -> jax.Array | np.ndarray:
        """One minus the impedance, which float32 could not resolve near one."""
        if not self._rise.any():
            return 1 - self._near
        x = depth / self._width
        early = x < self._midpoint
        reach = jnp.where(early, self._midpoint, 1 - self._midpoint)
        # The floor keeps the derivative of the power finite.
        curve = reach * jnp.maximum(jnp.where(early, x, 1 - x) / reach, 1e-12) ** self._power
        return (1 - self._near - self._rise) + self._rise * jnp.where(early, 1 - curve, curve)


class _Problem(NamedTuple):
    """A limit that pushes does so with weight × (reference − qacc), and only ever inward."""

    inertia: jax.Array
    force: jax.Array
    weight: jax.Array
    reference: jax.Array
    inward: jax.Array  # +1 past the lower limit, −1 past the upper, otherwise 0

    def system(self, pushing: jax.Array) -> tuple[jax.Array, jax.Array]:
        weight = jnp.where(pushing, self.weight, 0)
        diagonal = contract("mn,ne->mne", np.eye(len(weight)), weight)
        return self.inertia + diagonal, self.force + weight * self.reference

    def search(self) -> tuple[jax.Array, jax.Array]:
        """Find which limits push, by principal pivoting; also give that system's inverse."""
        joints = np.arange(len(self.force))[:, None]
        Search = tuple[jax.Array, jax.Array, jax.Array, jax.Array]

        def unsettled(search: Search) -> jax.Array:
            rounds, _, wrong, _ = search
            return (rounds == 0) | (wrong.any() & (rounds < MOST_ROUNDS))

        def switch(search: Search) -> Search:
            rounds, pushing, wrong, _ = search
            first = joints == jnp.where(wrong, joints, len(joints)).min(axis=0)
            pushing ^= wrong & (first | (rounds < ROUNDS_SWITCHING_ALL))
            matrix, vector = self.system(pushing)
            inverse = invert(matrix)
            should_push = self.inward * (self.reference - apply(inverse, vector)) > 0
            return rounds + 1, pushing, pushing != should_push, inverse

        past = self.inward != 0
        start = (jnp.asarray(0), past, past & False, self.inertia)
        _, pushing, _, inverse = jax.lax.while_loop(unsettled, switch, start)
        return pushing, inverse
