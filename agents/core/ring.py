"""A ring of each environment's latest rows: any pytree, with arrays [envs, length, ...]."""

from typing import TypeVar

import jax
import jax.numpy as jnp

Rows = TypeVar("Rows")


def empty(example: Rows, length: int) -> Rows:
    return jax.tree.map(lambda x: jnp.zeros((len(x), length, *x.shape[1:]), x.dtype), example)


def write(ring: Rows, count: jax.Array, new: Rows) -> Rows:
    """`count` rows came before this one."""

    def put(stored: jax.Array, row: jax.Array) -> jax.Array:
        return jax.lax.dynamic_update_index_in_dim(stored, row, count % stored.shape[1], 1)

    return jax.tree.map(put, ring, new)


def read(ring: Rows, env: jax.Array, count: jax.Array) -> Rows:
    return jax.tree.map(lambda stored: stored[env, count % stored.shape[1]], ring)
