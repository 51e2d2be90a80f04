"""Picks one of thousands of actions: the nearest, or one drawn from a softmax.

Both pick a block of actions and then one within it. That leaves a single plain reduction over
the whole set, which vectorises where an argmin, or a random number for each action, does not.
"""

import jax
import jax.numpy as jnp

BLOCK = 64


def squared_distances(points: jax.Array, embeddings: jax.Array) -> jax.Array:
    """[..., actions], from points [..., d] and embeddings [d, actions]."""
    terms = [(points[..., axis, None] - row) ** 2 for axis, row in enumerate(embeddings)]
    return sum(terms[1:], terms[0])


def _in_blocks(values: jax.Array) -> jax.Array:
    return values.reshape(*values.shape[:-1], -1, min(BLOCK, values.shape[-1]))


def largest(scores: jax.Array, available: jax.Array) -> jax.Array:
    """The available action with the highest of `scores` [actions], even if all are NaN."""
    lowest = jnp.finfo(scores.dtype).min
    blocks = _in_blocks(jnp.where(available, jnp.where(scores > lowest, scores, lowest), -jnp.inf))
    block = blocks.max(-1).argmax()
    return block * blocks.shape[-1] + blocks[block].argmax()


def nearest(point: jax.Array, embeddings: jax.Array, available: jax.Array) -> jax.Array:
    return largest(-squared_distances(point, embeddings), available)


def draw(logits: jax.Array, available: jax.Array, key: jax.Array) -> jax.Array:
    """From the softmax of `logits` [actions] over the available ones."""
    masked = _in_blocks(jnp.where(available, logits, -jnp.inf))
    allowed, (count, width) = _in_blocks(available), masked.shape
    noise = jax.random.gumbel(key, (count + width,))
    mass = jnp.exp(masked - masked.max()).sum(-1)
    block = largest(jnp.log(mass) + noise[:count], allowed.any(-1))
    return block * width + largest(masked[block] + noise[count:], allowed[block])
