"""Draws primitives from one viewpoint, lit by a headlight. Needs no model; `vmap` it for a batch."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.vision.lens import Lens
from mjx_envs.vision.primitives import PRIMITIVES, Vector

Array = jax.Array | np.ndarray
Triple = tuple[float, float, float]

AMBIENT = 0.4  # the brightness of a surface seen edge on
BLACK = (0.0, 0.0, 0.0)
# Colours travel as one integer per ray, a byte per channel, so that one select paints a ray.
_SHIFTS = (0, 8, 16)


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
    depth_per_distance = np.broadcast_to(-directions[2], np.prod(layout))
    canvas = _Canvas(
        jnp.asarray(lens.far / depth_per_distance),
        jnp.full(depth_per_distance.shape, _packed(jnp.asarray(background), 1.0)),
    )
    for shapes in scene:
        canvas = _with_shapes(canvas, origins, directions, eye, shapes)
    depths = (canvas.distance * depth_per_distance).reshape(layout)
    return Image(_mean_colour(canvas.paint.reshape(layout)), _least(depths))


def _with_shapes(
    canvas: _Canvas, origins: np.ndarray, directions: np.ndarray, eye: Frame, shapes: Shapes
) -> _Canvas:
    def add(canvas: _Canvas, shape: tuple[jax.Array, ...]) -> tuple[_Canvas, None]:
        size, colour, shift, turn = shape
        x, y, z = _turned(turn, origins) if origins.any() else (0, 0, 0)
        origin = (shift[0] + x, shift[1] + y, shift[2] + z)
        hit = PRIMITIVES[shapes.kind](
            (size[0], size[1], size[2]), origin, _turned(turn, directions)
        )
        paint = _packed(colour, AMBIENT + (1 - AMBIENT) * hit.facing)
        paint = jnp.where(hit.distance < canvas.distance, paint, canvas.paint)
        return _Canvas(jnp.minimum(hit.distance, canvas.distance), paint), None

    # The eye in each shape's frame. Not a matmul, which accelerators would round coarsely.
    position, rotation = map(jnp.asarray, shapes.frame)
    shift = sum(rotation[:, k] * (eye.position[k] - position[:, k, None]) for k in range(3))
    turn = sum(rotation[:, k, :, None] * eye.rotation[k] for k in range(3))
    # A loop keeps the program's size, and its memory, apart from the number of shapes.
    return jax.lax.scan(add, canvas, (shapes.size, shapes.colour, shift, turn))[0]


def _turned(turn: jax.Array, vectors: np.ndarray) -> Vector:
    x, y, z = (sum(turn[row, k] * vectors[k] for k in range(3)) for row in range(3))
    return x, y, z


def _packed(colour: jax.Array, brightness: jax.Array | float) -> jax.Array:
    full = 255 * jnp.clip(colour, 0, 1)
    red, green, blue = (
        (full[channel] * brightness + 0.5).astype(jnp.int32) << shift
        for channel, shift in enumerate(_SHIFTS)
    )
    return red | green | blue


def _mean_colour(paint: jax.Array) -> jax.Array:
    samples = len(paint)
    channels = [sum((layer >> shift) & 255 for layer in paint) for shift in _SHIFTS]
    return jnp.stack(
        [((total + samples // 2) // samples).astype(jnp.uint8) for total in channels], -1
    )


def _least(depths: jax.Array) -> jax.Array:
    return depths.min(0)
