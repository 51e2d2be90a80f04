"""The normaliser of P(a|ê) ∝ exp(−‖ê − eₐ‖²), which is nearly all the cost of adapting."""

import jax
import jax.numpy as jnp


@jax.custom_vjp
def _weighted_sum(points: jax.Array, embeddings: jax.Array, weights: jax.Array) -> jax.Array:
    """Σₐ weightₐ exp(point·eₐ). Its own gradient makes two passes over the batch × actions terms,
    and is several times faster than JAX's."""
    return _forward(points, embeddings, weights)[0]


def _forward(
    points: jax.Array, embeddings: jax.Array, weights: jax.Array
) -> tuple[jax.Array, tuple[jax.Array, ...]]:
    products = [points[:, axis, None] * row for axis, row in enumerate(embeddings)]
    terms = jnp.exp(sum(products[1:], products[0]))
    moments = jnp.vstack([embeddings * weights, weights]) @ terms.T
    return moments[-1], (points, weights, terms, moments[:-1])


def _backward(saved: tuple[jax.Array, ...], slope: jax.Array) -> tuple[jax.Array, ...]:
    points, weights, terms, moments = saved
    pulls = jnp.vstack([points.T * slope, slope]) @ terms
    return (moments * slope).T, pulls[:-1] * weights, pulls[-1]


_weighted_sum.defvjp(_forward, _backward)


def log_partition(guesses: jax.Array, embeddings: jax.Array, available: jax.Array) -> jax.Array:
    """log Σₐ exp(−‖ê − eₐ‖²) over the available a, for `guesses` [batch, d] and [d, actions]."""
    weights = available * jnp.exp(-jnp.sum(embeddings**2, 0))
    return jnp.log(_weighted_sum(2 * guesses, embeddings, weights)) - jnp.sum(guesses**2, -1)
