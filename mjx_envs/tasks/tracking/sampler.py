"""Deals training conditions out to the episodes that start."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

MAX_EPISODES_PER_ROUND = 10
RETURN_SMOOTHING = 0.1  # the weight of one episode in its condition's running mean
FEW_CONDITIONS = 64  # up to here, comparing each environment with each condition is quickest


class ConditionSampler(NamedTuple):
    dealt: jax.Array  # place in the current round
    mean_return: jax.Array  # [conditions]; empty unless they are dealt by need


def new_sampler(conditions: int) -> ConditionSampler:
    return ConditionSampler(jnp.zeros((), jnp.int32), jnp.zeros(conditions))


def dealing_order(count: int) -> np.ndarray:
    """A session is often recorded in blocks, and one round of it may outlast the training."""
    order = np.random.default_rng(0).permutation(count) if count > FEW_CONDITIONS else range(count)
    return np.array(order, np.int32)


def episodes_per_round(mean_return: jax.Array) -> jax.Array:
    """µSim's ⌈max R̄ / R̄⌉, written as ⌈1 + (max R̄ − R̄) / R̄⌉.

    A floor on that divisor extends the rule to returns that are zero or negative.
    """
    best = mean_return.max()
    divisor = jnp.maximum(mean_return, jnp.abs(best) / MAX_EPISODES_PER_ROUND + 1e-9)
    need = jnp.ceil(1 + (best - mean_return) / divisor)
    return jnp.minimum(need, MAX_EPISODES_PER_ROUND).astype(jnp.int32)


def deal(
    sampler: ConditionSampler, starting: jax.Array, order: jax.Array, count: jax.Array
) -> tuple[ConditionSampler, jax.Array]:
    """A condition for each environment; it counts only where `starting`.

    They come as the first `count` of `order` do, and by need if the sampler keeps their returns.
    """
    place = sampler.dealt + jnp.cumsum(starting) - 1
    if kept := len(sampler.mean_return):
        ends = jnp.cumsum(episodes_per_round(sampler.mean_return)[order[:kept]])
        method = "scan" if kept > FEW_CONDITIONS else "compare_all"
        turn, length = jnp.searchsorted(ends, place % ends[-1], "right", method=method), ends[-1]
    else:
        turn, length = place % count, count
    condition = jnp.asarray(order, turn.dtype)[turn]
    return sampler._replace(dealt=(sampler.dealt + starting.sum()) % length), condition


def record(
    sampler: ConditionSampler, ended: jax.Array, condition: jax.Array, returns: jax.Array
) -> ConditionSampler:
    if not (conditions := len(sampler.mean_return)):
        return sampler
    if conditions > FEW_CONDITIONS:
        count = jax.ops.segment_sum(ended.astype(int), condition, conditions)
        total = jax.ops.segment_sum(ended * returns, condition, conditions)
    else:
        member = (condition[:, None] == jnp.arange(conditions)) & ended[:, None]
        count, total = member.sum(0), jnp.sum(member * returns[:, None], 0)
    mean = total / jnp.maximum(count, 1)
    weight = 1 - (1 - RETURN_SMOOTHING) ** count
    return sampler._replace(mean_return=sampler.mean_return + weight * (mean - sampler.mean_return))
