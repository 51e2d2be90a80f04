"""What a forward model is given: whole episodes from replay, with their padding cleared."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from agents.core.replay import Batch
from agents.learners.pixels.convolution import as_planes


class Sensed(NamedTuple):
    """Each array is [time, batch, ...]."""

    frame: jax.Array  # bytes; empty where the task has no image
    vector: jax.Array
    previous: jax.Array  # the action that led here, and zero at the start


class Episodes(NamedTuple):
    """Rows 0…T are sensed, and actions 0…T − 1 lead from each to the next. Padding is zero."""

    sensed: Sensed
    taken: jax.Array  # [T, batch]; false in padding

    @property
    def actions(self) -> jax.Array:
        return self.sensed.previous[1:]


def without_padding(batch: Batch) -> Batch:
    def cleared(values: jax.Array) -> jax.Array:
        mask = batch.valid.reshape(batch.valid.shape + (1,) * (values.ndim - 2))
        return jnp.where(mask, values, jnp.zeros_like(values))

    rows = jax.tree.map(cleared, batch.rows._replace(hidden=batch.valid))
    return batch._replace(rows=rows._replace(hidden=batch.rows.hidden))


def episodes_of(batch: Batch) -> Episodes:
    rows = batch.rows
    previous = jnp.concatenate([jnp.zeros_like(rows.action[:1]), rows.action[:-1]])
    return Episodes(Sensed(rows.frame, rows.obs, previous), batch.valid[1:])


def levels(frame: jax.Array) -> jax.Array:
    """[channels, height, width, ...], within [0, 1]."""
    return as_planes(frame).reshape(frame.shape[-1], *frame.shape[-3:-1], *frame.shape[:-3]) / 255
