"""µSim's controller: x = tanh(W_in o + b), then a tanh RNN or a GRU, then linear heads."""

import math
from typing import Any, NamedTuple

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp

from agents.core.settings import ControllerSettings
from agents.networks.recurrence import gru, recur

Params = Any

# Heads start near zero, so that every muscle starts near the initial command.
HEAD_INIT = nn.initializers.variance_scaling(0.01, "fan_in", "uniform")


class Activity(NamedTuple):
    """The controller over a stretch of time; each array is [time, batch, ...]."""

    inputs: jax.Array  # x
    previous: jax.Array  # the hidden state that each step started from
    hidden: jax.Array
    mean: jax.Array  # before the tanh
    spread: jax.Array  # unbounded; a stochastic learner maps it to a log-deviation


class UnitChanges(NamedTuple):
    """What an experiment does to the units at one step. None leaves that part alone."""

    recurrent_gain: jax.Array | None = None  # a scalar, on the state that the step starts from
    gain: jax.Array | None = None  # [units]
    fed_back: jax.Array | None = None  # [units]; added to the state
    read_out: jax.Array | None = None  # [units]; added only to what the read-out sees


class Controller(nn.Module):
    settings: ControllerSettings
    action_size: int

    def setup(self) -> None:
        units, gain = self.settings.units, self.settings.recurrent_gain
        gates = 3 if self.settings.cell == "gru" else 1
        resting = math.atanh(self.settings.initial_action)
        self.sense = nn.Dense(units)
        self.drive = nn.Dense(gates * units)
        self.recurrent = self.param(
            "recurrent", nn.initializers.normal(gain / math.sqrt(units)), (units, gates * units)
        )
        self.mean = nn.Dense(
            self.action_size, kernel_init=HEAD_INIT, bias_init=nn.initializers.constant(resting)
        )
        self.spread = nn.Dense(self.action_size, kernel_init=HEAD_INIT)

    @property
    def state_size(self) -> int:
        return self.settings.units

    def __call__(self, obs: jax.Array, hidden: jax.Array, first: jax.Array) -> Activity:
        """Unroll over `obs` [time, batch, inputs]; the state is cleared where `first`."""
        chex.assert_rank([obs, hidden, first], [3, 2, 2])
        # Only the recurrence is sequential: the other layers take all steps in one product.
        inputs = jnp.tanh(self.sense(obs))
        previous, states = recur(self._cell, self.recurrent, first, self.drive(inputs), hidden)
        return Activity(inputs, previous, states, self.mean(states), self.spread(states))

    def moment(self, obs: jax.Array, hidden: jax.Array, first: jax.Array) -> Activity:
        inputs, previous = jnp.tanh(self.sense(obs)), jnp.where(first[:, None], 0, hidden)
        state = self.transition(inputs, previous)
        return Activity(inputs, previous, state, self.mean(state), self.spread(state))

    def changed(
        self, obs: jax.Array, hidden: jax.Array, changes: UnitChanges
    ) -> tuple[jax.Array, ...]:
        """The action, the activity that was read out, and the state to carry on."""
        previous = hidden if changes.recurrent_gain is None else hidden * changes.recurrent_gain
        state = self.transition(jnp.tanh(self.sense(obs)), previous)
        state = state if changes.fed_back is None else state + changes.fed_back
        seen = state if changes.read_out is None else state + changes.read_out
        if changes.gain is not None:
            state, seen = state * changes.gain, seen * changes.gain
        return jnp.tanh(self.mean(seen)), seen, state

    def transition(self, inputs: jax.Array, previous: jax.Array) -> jax.Array:
        """hₜ from xₜ and hₜ₋₁."""
        return self._cell(self.drive(inputs), previous @ self.recurrent, previous)

    @nn.nowrap
    def _cell(self, drive: jax.Array, feedback: jax.Array, previous: jax.Array) -> jax.Array:
        if self.settings.cell == "rnn":
            return jnp.tanh(drive + feedback)
        return gru(drive, feedback, previous)

    @nn.nowrap
    def new_params(self, key: jax.Array, obs_size: int) -> Params:
        obs, hidden = jnp.zeros((1, 1, obs_size)), jnp.zeros((1, self.settings.units))
        return self.init(key, obs, hidden, jnp.zeros((1, 1), bool))

    @nn.nowrap
    def param_shapes(self, obs_size: int) -> Params:
        return jax.eval_shape(lambda: self.new_params(jax.random.key(0), obs_size))

    @nn.nowrap
    def unroll(
        self, params: Params, obs: jax.Array, hidden: jax.Array, first: jax.Array
    ) -> Activity:
        with jax.named_scope("actor"):
            activity: Any = self.apply(params, obs, hidden, first)
        return activity

    @nn.nowrap
    def step(self, params: Params, obs: jax.Array, hidden: jax.Array, first: jax.Array) -> Activity:
        """One moment: no array has a time axis."""
        with jax.named_scope("actor"):
            activity: Any = self.apply(params, obs, hidden, first, method="moment")
        return activity

    @nn.nowrap
    def act(
        self, params: Params, obs: jax.Array, hidden: jax.Array, changes: UnitChanges | None = None
    ) -> Any:
        """The deterministic policy, at full precision so that all devices agree on it.

        Gives the action, the units' activity and the next state; the last two differ only
        under `changes`.
        """
        with jax.default_matmul_precision("highest"):
            return self.apply(params, obs, hidden, changes or UnitChanges(), method="changed")
