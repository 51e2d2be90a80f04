"""Replay on the device, one row per environment and control step, and ways to draw from it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from agents.core import ring


class Row(NamedTuple):
    """A moment, the reward for arriving there, and the action taken from it."""

    obs: jax.Array
    state: jax.Array
    hidden: jax.Array  # before it has seen `obs`
    action: jax.Array
    reward: jax.Array
    first: jax.Array
    last: jax.Array
    terminated: jax.Array
    neurons: jax.Array
    has_neurons: jax.Array
    frame: Any = None  # an image as bytes, which `obs` then leaves out


class Replay(NamedTuple):
    rows: Row  # [envs, length, ...]
    written: jax.Array  # rows per environment, ever

    @property
    def length(self) -> int:
        return self.rows.first.shape[1]

    @property
    def filled(self) -> jax.Array:
        return jnp.minimum(self.written, self.length)


class Batch(NamedTuple):
    rows: Row  # [time, batch, ...], except that `hidden` is [batch, units], for the first row
    valid: jax.Array  # [time, batch]; false in padding


def empty(example: Row, length: int) -> Replay:
    return Replay(ring.empty(example, length), jnp.zeros((), jnp.int32))


def add(replay: Replay, row: Row) -> Replay:
    return Replay(ring.write(replay.rows, replay.written, row), replay.written + 1)


def during(batch: Batch, time: slice) -> Batch:
    """Part of each window. `hidden` is left as it is."""
    part = jax.tree.map(lambda x: x[time], batch)
    return part._replace(rows=part.rows._replace(hidden=batch.rows.hidden))


def _gather(replay: Replay, env: jax.Array, start: jax.Array, rows: int, lead: int = 0) -> Row:
    places = (start + jnp.arange(rows)[:, None]) % replay.length
    window = ring.read(replay.rows, env, places)
    return window._replace(hidden=replay.rows.hidden[env, places[lead]])


def _below(key: jax.Array, batch: int, *limits: jax.Array | int) -> jax.Array:
    """Whole numbers under each limit. One draw for all is quicker to compile than `randint`."""
    bits = jax.random.bits(key, (len(limits), batch), jnp.uint32)
    return (bits % jnp.array(limits, jnp.uint32)[:, None]).astype(jnp.int32)


def sample_windows(replay: Replay, key: jax.Array, batch: int, rows: int, lead: int = 0) -> Batch:
    """Consecutive rows, which may span episodes but never the ring's seam.

    The first `lead` of them are there only for their frames, so `hidden` is that of the next.
    """
    env, offset = _below(key, batch, len(replay.rows.first), replay.filled - rows + 1)
    start = replay.written - replay.filled + offset
    return Batch(_gather(replay, env, start, rows, lead), jnp.ones((rows, batch), bool))


def sample_episodes(replay: Replay, key: jax.Array, batch: int, rows: int) -> Batch:
    """Episodes from their first row, padded. One that is still running is drawn as it stands."""
    starts = jnp.cumsum(replay.rows.first.ravel())
    chosen = jnp.searchsorted(starts, _below(key, batch, starts[-1])[0], "right")
    env, start = jnp.divmod(chosen, replay.length)
    episode = _gather(replay, env, start, rows)
    written_since = (replay.written - 1 - start) % replay.length
    is_written = jnp.arange(rows)[:, None] <= written_since
    return Batch(episode, is_written & (jnp.cumsum(episode.first, 0) == 1))


def stratified(
    draw: Callable[[Replay, jax.Array, int, int], Batch],
    replay: Replay,
    key: jax.Array,
    batch: int,
    rows: int,
) -> Batch:
    """Draw equally from groups of environments, so that each device reads only its own replay."""
    groups = math.gcd(len(replay.rows.first), batch)
    grouped = jax.tree.map(lambda x: x.reshape(groups, len(x) // groups, *x.shape[1:]), replay.rows)
    drawn = jax.vmap(
        lambda part, key: draw(Replay(part, replay.written), key, batch // groups, rows), out_axes=1
    )(grouped, jax.random.split(key, groups))
    # The first two axes are [time, group], except in `hidden`, which has no time axis.
    rest = drawn._replace(rows=drawn.rows._replace(hidden=drawn.valid))
    merged = jax.tree.map(lambda x: x.reshape(rows, batch, *x.shape[3:]), rest)
    hidden = drawn.rows.hidden.swapaxes(0, 1).reshape(batch, drawn.rows.hidden.shape[-1])
    return merged._replace(rows=merged.rows._replace(hidden=hidden))
