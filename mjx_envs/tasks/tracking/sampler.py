"""Deals training conditions out to the episodes that start."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

MAX_EPISODES_PER_ROUND = 10
RETURN_SMOOTHING = 0.1  # the weight of one episode in its condition's running mean


class ConditionSampler(NamedTuple):
    dealt: jax.Array  # place in the current round
    mean_return: jax.Array  # [conditions]


def new_sampler(conditions: int) -> ConditionSampler:
    return ConditionSampler(jnp.zeros((), jnp.int32), jnp.zeros(conditions))


def episodes_per_round(mean_return: jax.Array) -> jax.Array:
    """µSim's ⌈max R̄ / R̄⌉, written as ⌈1 + (max R̄ − R̄) / R̄⌉.

    A floor on that divisor extends the rule to returns that are zero or negative.
    """
    best = mean_return.max()
    divisor = jnp.maximum(mean_return, jnp.abs(best) / MAX_EPISODES_PER_ROUND + 1e-9)
    need = jnp.ceil(1 + (best - mean_return) / divisor)
    return jnp.minimum(need, MAX_EPISODES_PER_ROUND).astype(jnp.int32)


def deal(
    sampler: ConditionSampler, starting: jax.Array, by_need: bool
) -> tuple[ConditionSampler, jax.Array]:
    """A condition for each environment; it counts only where `starting`."""
    shares = episodes_per_round(sampler.mean_return)
    ends = jnp.cumsum(shares if by_need else jnp.ones_like(shares))
    place = (sampler.dealt + jnp.cumsum(starting) - 1) % ends[-1]
    condition = jnp.sum(place[:, None] >= ends, -1)
    return sampler._replace(dealt=(sampler.dealt + starting.sum()) % ends[-1]), condition


def record(
    sampler: ConditionSampler, ended: jax.Array, condition: jax.Array, returns: jax.Array
) -> ConditionSampler:
    member = (condition[:, None] == jnp.arange(len(sampler.mean_return))) & ended[:, None]
    count = member.sum(0)
    mean = jnp.sum(member * returns[:, None], 0) / jnp.maximum(count, 1)
    weight = 1 - (1 - RETURN_SMOOTHING) ** count
    return sampler._replace(mean_return=sampler.mean_return + weight * (mean - sampler.mean_return))
