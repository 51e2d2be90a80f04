"""Draws primitives from one viewpoint, under a headlight. Needs no model; `vmap` gives a batch."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.senses.vision.lens import Lens
from mjx_envs.senses.vision.primitives import PRIMITIVES, Vector

Array = jax.Array | np.ndarray
Triple = tuple[float, float, float]

AMBIENT = 0.4  # the brightness of a surface seen edge on
BLACK = (0.0, 0.0, 0.0)
# A ray's paint is one integer, so that one select sets it: a byte of light, then red, green, blue.
_CHANNEL_SHIFTS = (8, 16, 24)


class Frame(NamedTuple):
    position: Array  # [..., 3], in the world
    rotation: Array  # [..., 3, 3]; its columns are the frame's axes, as in MuJoCo's `xmat`


class Shapes(NamedTuple):
    """Any number of primitives of one kind. Every array may be traced."""

    kind: str  # a key of `PRIMITIVES`
    size: Array  # [n, 3], as MuJoCo's `geom_size`
    colour: Array  # [n, 3], from 0 to 1
    frame: Frame  # [n, ...]


class Image(NamedTuple):
    rgb: jax.Array  # [..., height, width, 3] bytes, top row first
    depth: jax.Array  # [..., height, width], along the optical axis; the least of a pixel's samples


class _Canvas(NamedTuple):
    distance: jax.Array  # [rays]
    paint: jax.Array  # [rays]


def draw(lens: Lens, eye: Frame, scene: Sequence[Shapes], background: Triple = BLACK) -> Image:
    """Put first the shapes that a batch shares: under `vmap`, a shared eye draws them once."""
    origins, directions = lens.rays()
    layout = (lens.samples, lens.height, lens.width)
    depth_per_distance = np.broadcast_to(-directions[2], math.prod(layout))
    canvas = _Canvas(
        jnp.asarray(lens.far / depth_per_distance),
        jnp.full(depth_per_distance.shape, _tint(background) | 255),
    )
    for shapes in scene:
        if len(shapes.size):
            canvas = _with_shapes(canvas, origins, directions, eye, shapes)
    depths = (canvas.distance * depth_per_distance).reshape(layout)
    return Image(_mean_colour(canvas.paint.reshape(layout)), functools.reduce(jnp.minimum, depths))


def _with_shapes(
    canvas: _Canvas, origins: np.ndarray, directions: np.ndarray, eye: Frame, shapes: Shapes
) -> _Canvas:
    # The eye in each shape's frame. Not a matmul, which accelerators would round coarsely.
    position, rotation = map(jnp.asarray, shapes.frame)
    shifts = sum(rotation[:, k] * (eye.position[k] - position[:, k, None]) for k in range(3))
    turns = sum(rotation[:, k, :, None] * eye.rotation[k] for k in range(3))
    table = jax.lax.stop_gradient((jnp.asarray(shapes.size), _tint(shapes.colour), shifts, turns))

    def add(index: jax.Array, canvas: _Canvas) -> _Canvas:
        size, tint, shift, turn = (
            jax.lax.dynamic_index_in_dim(column, index, 0, False, allow_negative_indices=False)
            for column in table
        )
        x, y, z = _turned(turn, origins) if origins.any() else (0, 0, 0)
        origin = (shift[0] + x, shift[1] + y, shift[2] + z)
        hit = PRIMITIVES[shapes.kind](tuple(size), origin, _turned(turn, directions))
        light = (255 * (AMBIENT + (1 - AMBIENT) * hit.facing) + 0.5).astype(jnp.int32)
        paint = jnp.where(hit.distance < canvas.distance, tint | light & 255, canvas.paint)
        return _Canvas(jnp.minimum(hit.distance, canvas.distance), paint)

    # With a loop, neither the program nor its memory grows with the number of shapes.
    return jax.lax.fori_loop(0, _hidden_on_cpu(len(position)), add, canvas)


def _hidden_on_cpu(count: int) -> jax.Array | int:
    """XLA would dissolve a loop of one turn into its neighbours, which then run unvectorised."""
    return jax.lax.optimization_barrier(count) if jax.default_backend() == "cpu" else count


def _turned(turn: jax.Array, vectors: np.ndarray) -> Vector:
    x, y, z = (row[0] * vectors[0] + row[1] * vectors[1] + row[2] * vectors[2] for row in turn)
    return x, y, z


def _tint(colour: Array | Triple) -> jax.Array:
    levels = jnp.round(255 * jnp.clip(jnp.asarray(colour), 0, 1)).astype(jnp.int32)
    red, green, blue = (levels[..., k] << shift for k, shift in enumerate(_CHANNEL_SHIFTS))
    return red | green | blue


def _mean_colour(paint: jax.Array) -> jax.Array:
    """Over the first axis, as bytes."""

    def channel(shift: int) -> jax.Array:
        total = sum((sample >> shift & 255) * (sample & 255) for sample in paint)
        return jnp.asarray(total * (1 / (255 * len(paint))) + 0.5).astype(jnp.uint8)

    return jnp.stack([channel(shift) for shift in _CHANNEL_SHIFTS], -1)
