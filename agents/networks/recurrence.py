"""A recurrence over time, whose derivatives are arranged for speed."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

# The rectifier is softplus(SHARPNESS·x) / SHARPNESS, so that a silent unit keeps a gradient.
SHARPNESS = 4.0
# (drive, feedback, previous state) -> state
Cell = Callable[[jax.Array, jax.Array, jax.Array], jax.Array]


class Weights(nn.Module):
    """Only draws the first weights of µSim's network."""

    units: int
    gates: int
    gain: float
    has_input_layer: bool = True

    @nn.compact
    def __call__(self, inputs: int) -> None:
        width, deviation = self.gates * self.units, self.gain / math.sqrt(self.units)
        self.param("recurrent", nn.initializers.normal(deviation), (self.units, width))
        seen = jnp.zeros(inputs)
        seen = nn.Dense(self.units, name="sense")(seen) if self.has_input_layer else seen
        nn.Dense(width, name="drive")(seen)


def rnn(drive: jax.Array, feedback: jax.Array, previous: jax.Array) -> jax.Array:
    return jnp.tanh(drive + feedback)


def gru(drive: jax.Array, feedback: jax.Array, previous: jax.Array) -> jax.Array:
    reset_in, update_in, candidate_in = jnp.split(drive, 3, -1)
    reset_back, update_back, candidate_back = jnp.split(feedback, 3, -1)
    reset, update = jax.nn.sigmoid(reset_in + reset_back), jax.nn.sigmoid(update_in + update_back)
    return (1 - update) * jnp.tanh(candidate_in + reset * candidate_back) + update * previous


def rectified(drive: jax.Array) -> jax.Array:
    """A rate between 0 and 1."""
    return jnp.tanh(jax.nn.softplus(SHARPNESS * drive) / SHARPNESS)


def leaky(kept: Any, drive: jax.Array, feedback: jax.Array, previous: jax.Array) -> jax.Array:
    """τ dh/dt = −h + rectified(input), solved for a steady input; `kept` is exp(−step / τ)."""
    return kept * previous + (1 - kept) * rectified(drive + feedback)


CELLS = {"rnn": rnn, "gru": gru}


@jax.custom_jvp
def _feedback(previous: jax.Array, weights: jax.Array, transposed: jax.Array) -> jax.Array:
    """previous @ weights. Reverse mode would transpose the weights again at every step."""
    return previous @ weights


_feedback.defjvps(
    lambda change, _, previous, weights, transposed: jnp.inner(change, transposed),
    lambda change, _, previous, weights, transposed: previous @ change,
    None,
)


def _scan(
    cell: Cell,
    weights: jax.Array,
    first: jax.Array,
    drive: jax.Array,
    hidden: jax.Array,
    added_feedback: jax.Array,
) -> tuple[jax.Array, jax.Array]:
    transposed = weights.T

    def advance(hidden: jax.Array, step: tuple[jax.Array, ...]) -> tuple[jax.Array, Any]:
        first, drive, added = step
        previous = jnp.where(first[:, None], 0, hidden)
        hidden = cell(drive, _feedback(previous, weights, transposed) + added, previous)
        return hidden, (previous, hidden)

    return jax.lax.scan(advance, hidden, (first, drive, added_feedback))[1]


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def recur(
    cell: Cell, weights: jax.Array, first: jax.Array, drive: jax.Array, hidden: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The state before and after each step, [time, batch, units]; it is cleared where `first`."""
    return _scan(cell, weights, first, drive, hidden, jnp.zeros_like(drive))


@recur.defjvp
def _recur_jvp(cell: Cell, values: Any, changes: Any) -> Any:
    # A change of the weights acts as added feedback. So their gradient is one product after the
    # loop, and devices need not sum it at every step.
    weights, first, drive, hidden = values
    weights_change, _, drive_change, hidden_change = changes
    scan = partial(_scan, cell, weights, first)
    (previous, states), linear = jax.linearize(scan, drive, hidden, jnp.zeros_like(drive))
    return (previous, states), linear(drive_change, hidden_change, previous @ weights_change)
