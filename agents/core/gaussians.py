"""Diagonal Gaussians, element by element."""

from typing import NamedTuple

import jax
import jax.numpy as jnp


class Gaussian(NamedTuple):
    mean: jax.Array
    deviation: jax.Array


def divergence(first: Gaussian, second: Gaussian) -> jax.Array:
    """KL(1‖2) = ½[(μ₁ − μ₂)²/σ₂² + σ₁²/σ₂² − log(σ₁²/σ₂²) − 1]."""
    # One gradient step changes σ so little that the last three terms, as written, would cancel.
    growth = (first.deviation - second.deviation) / second.deviation
    spread = growth**2 + 2 * (growth - jnp.log1p(growth))
    return (((first.mean - second.mean) / second.deviation) ** 2 + spread) / 2


def divergence_from_standard(mean: jax.Array, log_variance: jax.Array) -> jax.Array:
    """KL from N(0, 1)."""
    return (mean**2 + jnp.exp(log_variance) - 1 - log_variance) / 2
