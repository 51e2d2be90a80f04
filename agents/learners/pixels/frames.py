"""Images as replay keeps them: bytes, each stored once, and stacked only when they are drawn."""

import jax
import jax.numpy as jnp

from agents.core.replay import Row
from mjx_envs.core.env import EnvSpec

KEPT_BITS = 5


def split(spec: EnvSpec, obs: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The image [..., height, width, channels] as bytes, and the other observations."""
    start, stop = spec.image.columns.start, spec.image.columns.stop
    pixels = jnp.round(255 * jnp.clip(obs[..., start:stop], 0, 1)).astype(jnp.uint8)
    rest = jnp.concatenate([obs[..., :start], obs[..., stop:]], -1)
    return pixels.reshape(*obs.shape[:-1], *spec.image.shape), rest


def set_apart(spec: EnvSpec, row: Row) -> Row:
    frame, vector = split(spec, row.obs)
    return row._replace(obs=vector, frame=frame)


def stacked(frames: jax.Array, first: jax.Array, count: int) -> jax.Array:
    """Each of `frames` [time, batch, ...] after the first count − 1, with those before it.

    Channels run from the oldest frame to the newest. An episode's first frame stands in for
    any from before it.
    """
    length = len(frames) - count + 1
    seen, begun = [frames[count - 1 :]], jnp.zeros_like(first[:length])
    for start in reversed(range(count - 1)):
        begun |= first[start + 1 : start + 1 + length]
        older = frames[start : start + length]
        seen.insert(0, jnp.where(begun[..., None, None, None], seen[0], older))
    return jnp.concatenate(seen, -1)


def shifted(images: jax.Array, most: int, key: jax.Array) -> jax.Array:
    """Each image moved by up to `most` whole pixels each way, with its edges repeated."""
    flat = images.reshape(-1, *images.shape[-3:])
    padded = jnp.pad(flat, ((0, 0), (most, most), (most, most), (0, 0)), "edge")
    corners = jax.random.randint(key, (len(flat), 2), 0, 2 * most + 1)
    crop = jax.vmap(lambda image, at: jax.lax.dynamic_slice(image, (*at, 0), flat.shape[1:]))
    return crop(padded, corners).reshape(images.shape)


def dithered(images: jax.Array, key: jax.Array) -> jax.Array:
    """The decoder's target: (⌊b/8⌋ + u)/32 − ½, with u ~ U[0, 1)."""
    coarse = images >> (8 - KEPT_BITS)
    # A byte is fine enough for u, and each word drawn gives four.
    words = jax.random.bits(key, (-(-images.size // 4),))
    noise = jax.lax.bitcast_convert_type(words, jnp.uint8).ravel()[: images.size]
    return (coarse + (noise.reshape(images.shape) + 0.5) / 256) / 2**KEPT_BITS - 0.5
