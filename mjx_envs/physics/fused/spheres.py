"""Spheres on a floor, with the smooth force of Serrancolí and others (2019), as in Simbody."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import Sphere
from mjx_envs.physics.fused.algebra import CROSS, Array, apply, cross, dot, line, product
from mjx_envs.physics.fused.kinematics import Pose, tree_by_tree
from mjx_envs.physics.fused.skeleton import Skeleton
from mjx_envs.physics.simd import each


class Touch(NamedTuple):
    """Over the spheres."""

    place: jax.Array  # as `tree_by_tree` measures it
    force: jax.Array
    normal_drag: jax.Array  # how much more force a faster motion would meet within the step
    sliding_drag: jax.Array


class _Law(NamedTuple):
    """Arrays over the spheres. `at` works on one."""

    normal: Array
    hertz: Array
    dissipation: Array
    static_friction: Array
    dynamic_friction: Array
    viscous_friction: Array
    transition_velocity: Array
    constant_contact_force: Array
    hertz_smoothing: Array
    hunt_crossley_smoothing: Array

    def at(self, depth: jax.Array, velocity: jax.Array, step: float) -> tuple[jax.Array, ...]:
        sinking = -dot(self.normal, velocity)
        sliding = velocity + sinking * self.normal
        size = jnp.sqrt(depth * depth + self.constant_contact_force)
        elastic = self.hertz * size * jnp.sqrt(size) * _gate(self.hertz_smoothing * depth)
        # The floor lets go of a sphere that rises faster than it can spring back.
        holds = _gate(self.hunt_crossley_smoothing * (sinking + 2 / (3 * self.dissipation)))
        push = elastic * holds * (1 + 1.5 * self.dissipation * sinking)
        slip = jnp.sqrt(dot(sliding, sliding) + self.constant_contact_force)
        ratio, extra = slip / self.transition_velocity, self.static_friction - self.dynamic_friction
        dry = jnp.where(ratio < 1, ratio, 1) * (self.dynamic_friction + 2 * extra / (1 + ratio**2))
        grip = push * (dry / slip + self.viscous_friction)
        drag = 1.5 * elastic * (self.dissipation + step / size)
        return push * self.normal - grip * sliding, drag, jnp.abs(grip)


class Spheres:
    def __init__(
        self, model: mujoco.MjModel, skeleton: Skeleton, spheres: Sequence[Sphere]
    ) -> None:
        self._skeleton, self._timestep = skeleton, float(model.opt.timestep)
        self._bodies = np.array([model.body(sphere.body).id for sphere in spheres])
        given = {key: np.array([getattr(s, key) for s in spheres]) for key in Sphere._fields[2:]}
        self._centres = skeleton.offset_points(
            list(zip(self._bodies, given["centre"], strict=True))
        )
        self._radius, self._level = given["radius"], given["level"]
        self._normal = given["normal"].astype(float)
        given["hertz"] = np.array([sphere.push(1.0) for sphere in spheres])
        given["dissipation"] = np.maximum(given["dissipation"], 1e-6)
        self._law = _Law(*(given[key].astype(float) for key in _Law._fields))
        self._owns = np.arange(skeleton.size)[:, None] == self._centres.link

    def touch(self, pose: Pose, qvel: jax.Array) -> Touch:
        height = dot(self._normal, pose.of(self._centres) + pose.origin) - self._level
        depth, pose = self._radius - height, tree_by_tree(self._skeleton, pose)
        place = pose.of(self._centres) - (self._radius - depth / 2)[:, None] * self._normal
        twists = pose.twists(self._skeleton.moves[self._centres.link], qvel)
        velocity = twists[:, 3:] + cross(twists[:, :3], place)
        law = partial(_Law.at, step=self._timestep)
        return Touch(place, *each(law, self._law, depth, velocity))

    def wrenches(self, touch: Touch) -> jax.Array:
        """[links, 6]"""
        return product(self._owns, line(touch.place, touch.force))

    def drag(self, touch: Touch) -> jax.Array:
        """[links, 6, 6]: the wrench that a further twist would meet, in the form of an inertia."""
        turning = apply(CROSS, touch.place[:, None])
        # The velocity of the place, from a twist.
        moves = jnp.concatenate([turning, np.broadcast_to(np.eye(3), turning.shape)], axis=-1)
        sinks = apply(moves.mT, self._normal)
        slides = apply(moves.mT[:, None], moves.mT) * touch.sliding_drag[:, None, None]
        more = (touch.normal_drag - touch.sliding_drag)[:, None, None]
        return product(self._owns, slides + more * (sinks[:, None] * sinks[..., None]))

    def force_on(self, bodies: np.ndarray, touch: Touch) -> jax.Array:
        """[bodies, 3]"""
        return product(bodies[:, None] == self._bodies, touch.force)


def _gate(x: Array) -> jax.Array:
    return 0.5 + 0.5 * jnp.tanh(x)
