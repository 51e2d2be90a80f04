"""Where rays enter MuJoCo's primitives, in each primitive's own frame and with its sizes.

A vector is three separate arrays, so that XLA vectorises across rays. Directions have unit length.
As in MuJoCo's renderer, a surface is seen only from outside.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

Vector = tuple[jax.Array, jax.Array, jax.Array]

# Stands in for a zero divisor: a ray parallel to a surface meets it very far away.
PARALLEL = 1e-12


class Hit(NamedTuple):
    distance: jax.Array  # along the ray; infinite for a miss
    facing: jax.Array  # the cosine between the ray and the inward normal; meaningless for a miss


def plane(size: Vector, origin: Vector, direction: Vector) -> Hit:
    """A half-size of zero leaves it unbounded along that axis."""
    facing = -direction[2]
    distance = origin[2] / jnp.maximum(facing, PARALLEL)
    met = facing > PARALLEL
    for half, start, slope in zip(size[:2], origin[:2], direction[:2], strict=True):
        met &= jnp.abs(start + distance * slope) <= jnp.where(half > 0, half, jnp.inf)
    return _hit(met, distance, facing)


def sphere(size: Vector, origin: Vector, direction: Vector) -> Hit:
    radius = size[0]
    nearest = -_dot(origin, direction)
    # The textbook discriminant would lose a small, distant sphere to float32's rounding.
    aside = _along(origin, direction, nearest)
    room = radius**2 - _dot(aside, aside)
    half_chord = _root(room)
    return _hit(room > 0, nearest - half_chord, half_chord * (1 / radius))


def capsule(size: Vector, origin: Vector, direction: Vector) -> Hit:
    """A ray enters a capsule where it enters the sphere level with its entry into the tube."""
    tube = _tube(size[0], origin, direction)
    level = jnp.clip(origin[2] + tube.enters * direction[2], -size[1], size[1])
    return sphere(size, (origin[0], origin[1], origin[2] - level), direction)


def ellipsoid(size: Vector, origin: Vector, direction: Vector) -> Hit:
    shrink = (1 / size[0], 1 / size[1], 1 / size[2])
    start, slope = _times(origin, shrink), _times(direction, shrink)
    speed_squared = _dot(slope, slope)
    moment = _cross(start, slope)
    room = speed_squared - _dot(moment, moment)
    approach = _root(room)
    distance = (-_dot(start, slope) - approach) / speed_squared
    normal = _times(_along(start, slope, distance), shrink)
    return _hit(room > 0, distance, approach / jnp.sqrt(_dot(normal, normal)))


def cylinder(size: Vector, origin: Vector, direction: Vector) -> Hit:
    return _overlap(_tube(size[0], origin, direction), _slab(size[1], origin[2], direction[2]))


def box(size: Vector, origin: Vector, direction: Vector) -> Hit:
    return _overlap(*map(_slab, size, origin, direction))


PRIMITIVES: dict[str, Callable[[Vector, Vector, Vector], Hit]] = {
    primitive.__name__: primitive
    for primitive in (plane, sphere, capsule, ellipsoid, cylinder, box)
}


class _Span(NamedTuple):
    """The stretch of a ray inside an unbounded solid."""

    enters: jax.Array
    leaves: jax.Array
    facing: jax.Array


def _slab(half: jax.Array, start: jax.Array, slope: jax.Array) -> _Span:
    facing = jnp.maximum(jnp.abs(slope), PARALLEL)
    to_middle = jnp.where(slope > 0, -start, start)
    return _Span((to_middle - half) / facing, (to_middle + half) / facing, facing)


def _tube(radius: jax.Array, origin: Vector, direction: Vector) -> _Span:
    """About the z axis."""
    (x, y, _), (dx, dy, _) = origin, direction
    # A ray along the axis is tilted, so that it is inside for long or not at all.
    dx = jnp.where(jnp.abs(dx) < PARALLEL, PARALLEL, dx)
    speed_squared = dx**2 + dy**2
    room = speed_squared * radius**2 - (x * dy - y * dx) ** 2
    approach, inward = _root(room), -(x * dx + y * dy)
    enters, leaves = (inward - approach) / speed_squared, (inward + approach) / speed_squared
    return _Span(enters, jnp.where(room > 0, leaves, -jnp.inf), approach * (1 / radius))


def _overlap(first: _Span, *others: _Span) -> Hit:
    enters, leaves, facing = first
    for span in others:
        facing = jnp.where(span.enters > enters, span.facing, facing)
        enters, leaves = jnp.maximum(enters, span.enters), jnp.minimum(leaves, span.leaves)
    return _hit(enters <= leaves, enters, facing)


def _hit(met: jax.Array, distance: jax.Array, facing: jax.Array) -> Hit:
    return Hit(jnp.where(met & (distance > 0), distance, jnp.inf), facing)


def _root(x: jax.Array) -> jax.Array:
    return jnp.sqrt(jnp.maximum(x, 0))


def _dot(a: Vector, b: Vector) -> jax.Array:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def _times(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


def _along(start: Vector, slope: Vector, length: jax.Array) -> Vector:
    return start[0] + length * slope[0], start[1] + length * slope[1], start[2] + length * slope[2]
