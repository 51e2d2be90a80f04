"""What a learner logs."""

import jax
import jax.numpy as jnp

# Over a log period, names that end in `_count` are summed and the others averaged.
# All are scalars, but for a map of visits.
Metrics = dict[str, jax.Array]


def masked_mean(values: jax.Array, mask: jax.Array) -> jax.Array:
    return jnp.sum(jnp.where(mask, values, 0)) / jnp.maximum(mask.sum(), 1)


def is_count(name: str) -> bool:
    return name.endswith("_count")


def summarise(series: Metrics) -> Metrics:
    """Reduce metrics that have a leading time axis."""
    return {name: x.sum(0) if is_count(name) else x.mean(0) for name, x in series.items()}
