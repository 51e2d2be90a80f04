"""Link frames, their rates of change, and vectors that ride on them."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.physics.fused.algebra import keep, mix, product, scaled, transposed_product
from mjx_envs.physics.fused.contraction import contract
from mjx_envs.physics.fused.skeleton import WORLD, Skeleton

# JAX holds a float64 array to the precision it was first traced in; float32 serves both.
IDENTITY = np.eye(4, dtype=np.float32)
TURN = np.outer(IDENTITY[0], IDENTITY[1]) - np.outer(IDENTITY[1], IDENTITY[0])
SLIDE = np.outer(IDENTITY[3], IDENTITY[2])
ORIGIN_ROW = IDENTITY[3, :, None, None]


class Pose(NamedTuple):
    frames: jax.Array  # [links, 4, 4, envs]
    twists: jax.Array  # the same shape; per unit joint speed, frames beyond change by frame @ twist


def pose_at(skeleton: Skeleton, qpos: jax.Array) -> Pose:
    frames = _local_frames(skeleton, qpos)
    # Each round doubles the stretch of the chain that a frame is relative to.
    above = skeleton.parent
    while (above != WORLD).any():
        choice = above[:, None] == np.arange(skeleton.size)
        frames = product(frames, mix(choice, frames) + _where(above == WORLD, IDENTITY)[..., None])
        above = np.where(above == WORLD, WORLD, above[above])

    spin = transposed_product(frames, product(_where(skeleton.is_hinge, TURN), frames))
    twists = product(IDENTITY[..., None] - ORIGIN_ROW * frames, spin)
    if not skeleton.is_hinge.all():
        twists += product(_where(~skeleton.is_hinge, SLIDE), frames)
    return Pose(frames, twists)


def frame_rates(skeleton: Skeleton, pose: Pose, qvel: jax.Array) -> jax.Array:
    """Time derivatives of the frames."""
    return product(pose.frames, mix(skeleton.moves, scaled(pose.twists, qvel)))


def _local_frames(skeleton: Skeleton, qpos: jax.Array) -> jax.Array:
    """Each link's frame in its parent's."""
    travel = qpos - skeleton.qpos0[:, None]
    turned = _where(skeleton.is_hinge, TURN) @ skeleton.mount
    in_plane = -TURN @ turned
    terms = [(in_plane, keep(jnp.cos(travel))), (turned, keep(jnp.sin(travel)))]
    if not skeleton.is_hinge.all():
        terms.append((_where(~skeleton.is_hinge, SLIDE) @ skeleton.mount, travel))
    fixed = (skeleton.mount - in_plane)[..., None]
    return keep(fixed + sum(contract("nij,ne->nije", *term) for term in terms))


def _where(links: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`matrix` for the chosen links and zero for the rest, [links, 4, 4]."""
    return links[:, None, None] * matrix


class Probes:
    """Vectors that are constant combinations of frame rows: points, directions, differences."""

    def __init__(self, skeleton: Skeleton, probes: Sequence[np.ndarray]) -> None:
        stacked = np.reshape(probes, (len(probes), skeleton.size + 1, 4))
        self._weights = stacked[:, :WORLD].reshape(len(probes), 4 * skeleton.size)
        self._constant = stacked[:, WORLD, :3, None]

    def values(self, frames: jax.Array) -> jax.Array:
        """[probes, 3, envs], in the world."""
        return self.rates(frames) + self._constant

    def rates(self, frame_rates: jax.Array) -> jax.Array:
        return mix(self._weights, jax.lax.collapse(frame_rates[:, :, :3], 0, 2))

    def push(self, forces: jax.Array) -> jax.Array:
        """Forces on the probes as forces on the frames' rows: the transpose of `rates`."""
        return mix(self._weights.T, forces).reshape(-1, 4, *forces.shape[1:])
