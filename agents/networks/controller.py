"""A network, and a linear read-out from its units to the muscles."""

import math
from functools import partial
from typing import Any, NamedTuple

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Var

from agents.core.policy import Acting, Params
from agents.networks.network import Network, checked_state, checked_step
from agents.networks.state import Layout, altered, regions_of
from mjx_envs.core.env import EnvSpec
from mjx_envs.core.part import bind, calling, fault, shapes

# Heads start near zero, so that every muscle starts near the initial command.
HEAD_INIT = nn.initializers.variance_scaling(0.01, "fan_in", "uniform")
# Folded into a key, this leaves the key's other users draws of their own.
NETWORK_STREAM = 2**20
ANY_KEY = np.zeros(2, np.uint32)


class Activity(NamedTuple):
    """The controller over a batch or, from `unroll`, over [time, batch].

    Attributes:
        inputs: The rates of any layer before the units, or None.
        previous: The state that the step started from, as a vector.
        hidden: The state that it led to.
        units: The activity that is read out.
        mean: The action before its tanh.
        spread: Unbounded; a stochastic learner maps it to a log-deviation.
    """

    inputs: Any
    previous: jax.Array
    hidden: jax.Array
    units: jax.Array
    mean: jax.Array
    spread: jax.Array

    @property
    def action(self) -> jax.Array:
        """The deterministic action, from −1 to 1."""
        return jnp.tanh(self.mean)


class UnitChanges(NamedTuple):
    """What an experiment does to the units at one step. None leaves that part alone."""

    recurrent_gain: jax.Array | None = None  # a scalar; at 0, the step starts as an episode does
    gain: jax.Array | None = None  # [units]
    fed_back: jax.Array | None = None  # [units]; added to the state
    read_out: jax.Array | None = None  # [units]; added only to what the read-out sees


class Heads(nn.Module):
    """Only draws the read-out's first weights."""

    actions: int
    resting: float

    @nn.compact
    def __call__(self, units: jax.Array) -> None:
        bias = nn.initializers.constant(self.resting)
        nn.Dense(self.actions, kernel_init=HEAD_INIT, bias_init=bias, name="mean")(units)
        nn.Dense(self.actions, kernel_init=HEAD_INIT, name="spread")(units)


class Controller(Acting):
    """A network with its read-out, over a batch. Its state is one vector for each environment.

    Attributes:
        network: The `Network`, whose parameters are `params["params"]["network"]`.
        units: How many units it has.
        regions: Its areas, as `{name: slice}`.
        state_size: The length of its state.
    """

    def __init__(self, network: Network, spec: EnvSpec):
        self.controller = self
        self.spec = spec
        self.network = bind(network, spec)
        self.initial_action = 0.0 if spec.corrects else 2 * network.initial_command - 1
        self.quiet = bind(self.network.without_noise(), spec)
        state = jax.eval_shape(partial(checked_state, self.network))
        self.layout = Layout(state)
        self._example = jax.eval_shape(self._new_weights, ANY_KEY), state, np.zeros(spec.obs_size)
        step, (_, activity) = jax.make_jaxpr(partial(checked_step, self.quiet), return_shape=True)(
            *self._example, ANY_KEY
        )
        self.units: int = activity.size
        self.regions = regions_of(self.network, self.units)
        # A network that stays noisy in evaluations gets new keys from a count of its steps.
        read = {one for line in step.eqns for one in line.invars if isinstance(one, Var)}
        self._counts_steps = step.jaxpr.invars[-1] in read
        self.state_size = self.layout.size + self._counts_steps

    def check_gradient(self) -> None:
        """Some operations, such as a `while_loop`, can be traced but not differentiated."""

        def total(weights: Params, state: Any, obs: jax.Array) -> jax.Array:
            return checked_step(self.network, weights, state, obs, ANY_KEY)[1].sum()

        with calling(self.network, "step"):
            jax.eval_shape(jax.grad(total), *self._example)

    def new_params(self, key: jax.Array) -> Params:
        """Untrained parameters of the network and its read-out."""
        heads = Heads(self.spec.action_size, math.atanh(self.initial_action))
        read_out = heads.init(key, jnp.zeros(self.units))["params"]
        return {"params": {"network": self._new_weights(key), **read_out}}

    def initial_state(self) -> jax.Array:
        """One environment's state at the start of an episode."""
        return self._flat(checked_state(self.network), ())

    def unroll(
        self,
        params: Params,
        obs: jax.Array,
        hidden: jax.Array,
        first: jax.Array,
        key: Any = ANY_KEY,
    ) -> Activity:
        """Over `obs` [time, batch, inputs], from `hidden`; the state restarts where `first`."""
        chex.assert_rank([obs, hidden, first], [3, 2, 2])
        weights, state = self.weights(params), self.layout.tree(hidden)
        keys = jax.random.split(jax.random.fold_in(key, NETWORK_STREAM), first.shape)
        with jax.named_scope("actor"):
            with calling(self.network, "unroll"):
                previous, state, units, inner = self.network.unroll(
                    weights, state, obs, first, keys
                )
            return Activity(
                inner,
                self._flat(previous, first.shape),
                self._flat(state, first.shape),
                units,
                *(self._read(params, head, units) for head in ("mean", "spread")),
            )

    def step(
        self,
        params: Params,
        obs: jax.Array,
        hidden: jax.Array,
        first: jax.Array,
        key: Any = ANY_KEY,
    ) -> Activity:
        """One moment of a batch, as in training. `key` is for the network's noise."""
        return jax.tree.map(
            lambda x: x[0], self.unroll(params, obs[None], hidden, first[None], key)
        )

    def act(
        self, params: Params, obs: jax.Array, hidden: jax.Array, changes: UnitChanges | None = None
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        """As in evaluations, at full precision so that all devices agree on it."""
        with jax.default_matmul_precision("highest"):
            one = partial(self._changed_step, self.weights(params), changes or UnitChanges())
            units, hidden = jax.vmap(one)(obs, hidden)
            return jnp.tanh(self._read(params, "mean", units)), units, hidden

    def transition(self, weights: Params, hidden: jax.Array, obs: jax.Array) -> jax.Array:
        """One environment's next state, without noise if the network can turn it off."""
        return self._changed_step(weights, UnitChanges(), obs, hidden)[1]

    def weights(self, params: Params) -> Params:
        """The network's own parameters. No gradient reaches those that it keeps fixed."""
        with calling(self.network, "learnable"):
            return self.network.learnable(params["params"]["network"])

    def read_out(self, params: Params, head: str = "mean") -> tuple[jax.Array, jax.Array]:
        """Its weights [units, muscles] and biases, as they act."""
        layer = params["params"][head]
        if head != "mean":
            return layer["kernel"], layer["bias"]
        with calling(self.network, "constrain_read_out"):
            kernel, bias = self.network.constrain_read_out(layer["kernel"], layer["bias"])
        return kernel, bias

    def _read(self, params: Params, head: str, units: jax.Array) -> jax.Array:
        kernel, bias = self.read_out(params, head)
        return units @ kernel + bias

    def _new_weights(self, key: jax.Array) -> Params:
        with calling(self.network, "init"):
            weights = jax.tree.map(jnp.asarray, self.network.init(key, self.spec.obs_size))
        if not all(jnp.issubdtype(leaf.dtype, jnp.floating) for leaf in jax.tree.leaves(weights)):
            raise fault(self.network, "init", f"must give only floats, not {shapes(weights):.400}")
        return jax.tree.map(lambda leaf: leaf.astype(float), weights)

    def _flat(self, state: Any, batch: tuple[int, ...], count: Any = 0) -> jax.Array:
        flat = self.layout.flat(state, batch)
        if not self._counts_steps:
            return flat
        return jnp.concatenate([flat, jnp.full((*batch, 1), count, float)], -1)

    def _changed_step(
        self, weights: Params, changes: UnitChanges, obs: jax.Array, hidden: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """The activity that is read out, and the state to carry on."""
        count = hidden[-1] + 1 if self._counts_steps else jnp.zeros(())
        key = jax.random.fold_in(ANY_KEY, count.astype(int))
        if changes.recurrent_gain is not None:
            hidden = jnp.where(changes.recurrent_gain == 0, self.initial_state(), hidden)
        state, units = checked_step(self.quiet, weights, self.layout.tree(hidden), obs, key)
        gain = jnp.ones(self.units) if changes.gain is None else changes.gain
        added = jnp.zeros(self.units) if changes.fed_back is None else changes.fed_back
        if changes.gain is not None or changes.fed_back is not None:
            with calling(self.network, "alter"):
                own = self.quiet.alter(state, gain, added)
            state = altered(self.quiet, state, gain, changes.fed_back) if own is None else own
        units = units + added if changes.read_out is None else units + added + changes.read_out
        return units * gain, self._flat(state, (), count)
