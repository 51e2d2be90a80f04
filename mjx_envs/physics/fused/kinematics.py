"""Where the links are, and the axes that they move along."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.physics.fused import quaternions
from mjx_envs.physics.fused.algebra import apply, cross, dot, product, take
from mjx_envs.physics.fused.coordinates import Coordinates
from mjx_envs.physics.fused.skeleton import WORLD, Place, Skeleton, tidy


class Pose(NamedTuple):
    """In the world's directions, but measured from `origin`."""

    frames: jax.Array  # [links + 1, 3, 4]: a rotation, and then a position
    axes: jax.Array  # [links, 6]: the twist that unit speed of a link gives to all that it carries
    origin: jax.Array

    def of(self, places: Place) -> jax.Array:
        return apply(take(self.frames, places.link), places.row)

    def twists(self, moves: np.ndarray, qvel: jax.Array) -> jax.Array:
        """One for each row of `moves`, which weighs the links' own motions."""
        return product(moves, self.axes * qvel[:, None])

    def motion(
        self, skeleton: Skeleton, places: Place, qvel: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """The positions of points in the world, and their velocities."""
        position, twists = self.of(places), self.twists(skeleton.moves[places.link], qvel)
        return position + self.origin, twists[:, 3:] + cross(twists[:, :3], position)

    def joint_force(self, moves: np.ndarray, wrenches: jax.Array) -> jax.Array:
        """The transpose of `twists`."""
        return dot(self.axes, product(moves.T, wrenches))


def pose_of(skeleton: Skeleton, coordinates: Coordinates, qpos: jax.Array) -> Pose:
    turns = coordinates.turns(qpos)
    for above in _rounds(skeleton):
        turns = quaternions.multiply(take(turns, above), turns)
    rotations = quaternions.matrices(turns)

    offsets = tidy(skeleton.anchor[:WORLD] - skeleton.anchor[skeleton.parent])
    if not skeleton.turns.all():
        offsets += coordinates.travel(qpos)[:, None] * (skeleton.axis * ~skeleton.turns[:, None])
    steps = apply(take(rotations, skeleton.parent), offsets)
    to_centre = skeleton.moves[skeleton.centre]
    positions = product(skeleton.moves - to_centre, steps)
    return _placed(skeleton, rotations, positions, skeleton.anchor[WORLD] + dot(to_centre, steps.T))


def tree_by_tree(skeleton: Skeleton, pose: Pose) -> Pose:
    """Each tree measured from its own first link that turns, with no origin in common.

    An inertia grows with the square of the distance, so it needs this more than a position does.
    """
    turning = skeleton.moves * skeleton.turns
    roots = np.where(turning.any(axis=1), turning.argmax(axis=1), skeleton.centre)
    if (roots == skeleton.centre).all():
        return pose
    positions = pose.frames[..., 3]
    positions -= take(positions, roots)
    return _placed(skeleton, pose.frames[..., :3], positions, jnp.full(3, jnp.nan))


def _placed(
    skeleton: Skeleton, rotations: jax.Array, positions: jax.Array, origin: jax.Array
) -> Pose:
    directions, turns = apply(rotations[:WORLD], skeleton.axis), skeleton.turns[:, None]
    linear = jnp.where(turns, cross(positions[:WORLD], directions), directions)
    frames = jnp.concatenate([rotations, positions[..., None]], axis=-1)
    return Pose(frames, jnp.hstack([directions * turns, linear]), origin)


def _rounds(skeleton: Skeleton) -> list[np.ndarray]:
    """For each round, the link whose rotation each link takes on, in Sklansky's prefix scan.

    It has as few rounds as pointer doubling, and half the products.
    """
    chains = [np.flatnonzero(row) for row in skeleton.moves[:WORLD]]
    depths = [len(chain) - 1 for chain in chains]
    return [
        np.array(
            [
                chain[(depth >> bit << bit) - 1] if depth >> bit & 1 else WORLD
                for chain, depth in zip(chains, depths, strict=True)
            ]
            + [WORLD]
        )
        for bit in range(max(depths).bit_length())
    ]
