"""The latest transitions of each environment, in a ring that the iteration's number indexes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from agents.discrete.policies import Choice


class Transition(NamedTuple):
    obs: jax.Array
    choice: Choice
    reward: jax.Array
    next_obs: jax.Array
    terminated: jax.Array
    valid: jax.Array  # false for the step from one episode into the next


def empty(example: Transition, length: int) -> Transition:
    """[envs, length, ...]"""
    return jax.tree.map(lambda x: jnp.zeros((len(x), length, *x.shape[1:]), x.dtype), example)


def write(memory: Transition, iteration: jax.Array, new: Transition) -> Transition:
    place = iteration % memory.valid.shape[1]
    return jax.tree.map(
        lambda stored, row: jax.lax.dynamic_update_index_in_dim(stored, row, place, 1), memory, new
    )


def read(memory: Transition, env: jax.Array, iteration: jax.Array) -> Transition:
    place = iteration % memory.valid.shape[1]
    return jax.tree.map(lambda stored: stored[env, place], memory)
