"""Recorded signals as tables, and reading them between their samples."""

import math
from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.movements import Signal
from mjx_envs.core.trials import Track, room_for

ALIGNMENT = 64  # bytes
FEWEST_SAMPLES = 2**14  # all small recordings share this size


def bridge_gaps(values: np.ndarray) -> np.ndarray:
    """Fill NaNs along the first axis with straight lines; a channel with no value becomes 0."""
    columns = np.array(values, dtype=float).reshape(len(values), -1)
    for column in columns.T:
        gaps = np.isnan(column)
        known = np.flatnonzero(~gaps)
        column[gaps] = np.interp(np.flatnonzero(gaps), known, column[known]) if known.size else 0
    return columns.reshape(values.shape)


def _aligned_zeros(shape: tuple[int, ...], kind: type) -> np.ndarray:
    """On a CPU, JAX shares an aligned array where it would copy another for each program."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    room = np.zeros(size + ALIGNMENT, np.uint8)
    return room[-room.ctypes.data % ALIGNMENT :][:size].view(kind).reshape(shape)


def make_track(signals: Sequence[Signal | None], seconds_per_step: float) -> Track:
    given = [signal for signal in signals if signal is not None]
    lengths = np.array([len(s.values) if s else 1 for s in signals], np.int32)
    first = np.cumsum(lengths, dtype=np.int32) - lengths
    per_step = np.array([s.rate * seconds_per_step if s else 0 for s in signals], np.float32)
    # The system lends no memory for the spare rows, since they are never written.
    room = room_for(max(FEWEST_SAMPLES, int(lengths.sum())))
    table = (room, *(given[0].values.shape[1:] if given else (0,)))
    values, known = _aligned_zeros(table, np.float32), _aligned_zeros(table, bool)
    for row, signal in zip(first, signals, strict=True):
        if signal is not None and signal.values.size:
            rows = slice(row, row + len(signal.values))
            known[rows] = ~np.isnan(signal.values)
            values[rows] = signal.values if known[rows].all() else bridge_gaps(signal.values)
    steps = lengths / np.maximum(per_step, np.finfo(np.float32).eps)
    return Track(values, known, first, lengths, per_step, steps.astype(np.float32))


@partial(jax.jit, static_argnames="loop")  # so that it is traced once for each signal
def read_track(
    track: Track, condition: jax.Array, steps: jax.Array, loop: bool
) -> tuple[jax.Array, jax.Array]:
    """Interpolated values `steps` physics steps in, and whether each was really recorded there."""
    values, known, first, lengths, per_step, _ = map(jnp.asarray, track)
    length, position = lengths[condition], jnp.maximum(steps, 0) * per_step[condition]
    whole = jnp.floor(position).astype(jnp.int32)
    rows = jnp.stack([whole, whole + 1])
    rows = first[condition] + (rows % length if loop else jnp.minimum(rows, length - 1))
    before, after = values[rows]
    fraction = (position - whole).reshape(-1, *[1] * (values.ndim - 1))
    known_before, known_after = known[rows]
    return before + fraction * (after - before), known_before & (known_after | (fraction == 0))


def sample_of(track: Track, condition: jax.Array, row: int) -> jax.Array:
    values, _, first, lengths, *_ = map(jnp.asarray, track)
    return values[first[condition] + (row if row >= 0 else lengths[condition] + row)]
