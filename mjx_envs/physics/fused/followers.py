"""Couplings and locks, met exactly: only the joints that follow no other are integrated."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.bodies.couplings import levels_of
from mjx_envs.physics.fused.algebra import take


class Joints(NamedTuple):
    """All of them. With `a` the free joints' accelerations, theirs are `basis` a + `drift`."""

    qpos: jax.Array
    qvel: jax.Array
    basis: jax.Array  # [nv, free]
    drift: jax.Array


class Followers:
    """For a model of hinges and slides."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._levels, self._size = levels_of(model), model.nv
        followers = [joint for level in self._levels for joint in level.followers]
        self.free = np.setdiff1d(np.arange(model.nv), followers)

    def joints(self, qpos: jax.Array, qvel: jax.Array) -> Joints:
        """From the free joints' entries alone."""
        basis = np.eye(self._size)[:, self.free]
        is_free = basis.sum(axis=1)
        joints = Joints(qpos * is_free, qvel * is_free, jnp.asarray(basis), jnp.zeros(self._size))
        for followers, leaders, _, _, curves in self._levels:
            lead = Joints(*(take(values, leaders) for values in joints))
            value, slope, bend = curves.at(lead.qpos)
            drift = slope * lead.drift + bend * lead.qvel**2
            found = value, slope * lead.qvel, slope[:, None] * lead.basis, drift
            places = np.arange(self._size)
            places[followers] = self._size + np.arange(len(followers))
            pairs = zip(joints, found, strict=True)
            joints = Joints(*(take(jnp.concatenate(pair), places) for pair in pairs))
        return joints
