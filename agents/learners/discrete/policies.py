"""The policies, for one observation: how an affine layer's outputs become an action."""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from agents.core.policy import Acting, Params
from agents.learners.discrete import search
from agents.learners.discrete.embeddings import explained_share
from agents.learners.discrete.layers import Features, affine, zero_layer
from agents.learners.discrete.settings import (
    DiscreteSettings,
    DpgSettings,
    Embedded,
    Gaussian,
    PerElectrodeSettings,
)
from mjx_envs.core.env import EnvSpec, switches_of

LEAST_DEVIATION = 0.01


class Choice(NamedTuple):
    action: jax.Array  # the pattern's number
    point: jax.Array  # where the policy aimed among the embeddings; empty if it has none


def embeddings_of(params: Params) -> jax.Array:
    """[d, actions]"""
    return jnp.tanh(params["embeddings"])


class PatternPolicy(Acting, ABC):
    """Its parameters are some of a learner's groups: those named in `groups`."""

    dimensions = 0

    def __init__(self, settings: Any, spec: EnvSpec):
        self.settings = settings
        self.features = Features(settings, spec)
        self.state_size = self.switches = spec.action_size
        self.effects: Any = spec.actions and spec.actions.effects
        self.feature_group = "actor_features" if isinstance(settings, DpgSettings) else "features"
        self.groups: tuple[str, ...] = ("actor", self.feature_group)

    @property
    @abstractmethod
    def output_size(self) -> int: ...

    @abstractmethod
    def best(self, params: Params, outputs: jax.Array, available: jax.Array) -> jax.Array:
        """The action of the deterministic policy."""

    @abstractmethod
    def sample(
        self, params: Params, outputs: jax.Array, available: jax.Array, key: jax.Array
    ) -> Choice: ...

    @abstractmethod
    def log_prob(self, outputs: jax.Array, choice: Choice, available: jax.Array) -> jax.Array: ...

    def new_groups(self, key: jax.Array) -> Params:
        return {
            "actor": zero_layer(self.features.size, self.output_size),
            self.feature_group: self.features.new_params(key),
        }

    def outputs(self, params: Params, obs: jax.Array) -> jax.Array:
        return affine(params["actor"], self.features(params[self.feature_group], obs))

    def snapshot(self, params: Params, available: Any, since: Any) -> Params:
        """What a best checkpoint holds. Those from before step `since` faced other actions."""
        own = {group: params[group] for group in self.groups}
        return {"params": own, "available": available, "since": since}

    def new_params(self, key: jax.Array) -> Params:
        return self.snapshot(self.new_groups(key), jnp.ones(2**self.switches, bool), jnp.int32(0))

    def arrays(self, params: Params) -> dict[str, np.ndarray]:
        return {"available": params["available"]}

    def facts(self, params: Params) -> dict[str, float]:
        return {"actions": int(params["available"].sum())}

    def competes_from(self, params: Params) -> int:
        return int(params["since"])

    def act(self, params: Params, obs: jax.Array, hidden: jax.Array, changes: Any = None) -> Any:
        """Over a batch. It has no memory, so the state that it gives is the pattern it chose."""
        own, available = params["params"], params["available"]
        with jax.default_matmul_precision("highest"):
            action = jax.vmap(lambda seen: self.best(own, self.outputs(own, seen), available))(obs)
        pattern = switches_of(action, self.switches).astype(float)
        return action, pattern, pattern


class EmbeddingPolicy(PatternPolicy):
    """Aims at a point, and executes the nearest available action."""

    def __init__(self, settings: Embedded, spec: EnvSpec):
        super().__init__(settings, spec)
        self.dimensions = settings.dimensions
        self.learns_deviation = isinstance(settings, Gaussian) and settings.learn_deviation
        self.groups += ("embeddings",)

    @property
    def output_size(self) -> int:
        return self.dimensions * (1 + self.learns_deviation)

    def new_groups(self, key: jax.Array) -> Params:
        own_key, key = jax.random.split(key)
        weights = jax.random.uniform(own_key, (self.dimensions, 2**self.switches), minval=-1)
        return super().new_groups(key) | {"embeddings": weights}

    def arrays(self, params: Params) -> dict[str, np.ndarray]:
        return super().arrays(params) | {"embeddings": np.tanh(params["params"]["embeddings"]).T}

    def facts(self, params: Params) -> dict[str, float]:
        available, embeddings = params["available"], self.arrays(params)["embeddings"]
        share = explained_share(embeddings[available], self.effects[available])
        return super().facts(params) | {"embedding_r2": share}

    def mean(self, outputs: jax.Array) -> jax.Array:
        return jnp.tanh(outputs[..., : self.dimensions])

    def deviation(self, outputs: jax.Array) -> jax.Array:
        if self.learns_deviation:
            return jax.nn.sigmoid(outputs[..., self.dimensions :]) + LEAST_DEVIATION
        return self.settings.deviation

    def aim(self, params: Params, point: jax.Array, available: jax.Array) -> Choice:
        return Choice(search.nearest(point, embeddings_of(params), available), point)

    def best(self, params: Params, outputs: jax.Array, available: jax.Array) -> jax.Array:
        return self.aim(params, self.mean(outputs), available).action

    def sample(
        self, params: Params, outputs: jax.Array, available: jax.Array, key: jax.Array
    ) -> Choice:
        noise = self.deviation(outputs) * jax.random.normal(key, (self.dimensions,))
        return self.aim(params, self.mean(outputs) + noise, available)

    def log_densities(self, outputs: jax.Array, point: jax.Array) -> jax.Array:
        """One for each dimension."""
        deviation = self.deviation(outputs)
        distance = (point - self.mean(outputs)) / deviation
        return -(distance**2) / 2 - jnp.log(deviation) - math.log(2 * math.pi) / 2

    def log_prob(self, outputs: jax.Array, choice: Choice, available: jax.Array) -> jax.Array:
        return self.log_densities(outputs, choice.point).sum(-1)


class SoftmaxPolicy(PatternPolicy):
    """One logit for each pattern. An action that arrives late joins with its weights at zero."""

    @property
    def output_size(self) -> int:
        return 2**self.switches

    def best(self, params: Params, outputs: jax.Array, available: jax.Array) -> jax.Array:
        return search.largest(outputs, available)

    def sample(
        self, params: Params, outputs: jax.Array, available: jax.Array, key: jax.Array
    ) -> Choice:
        return Choice(search.draw(outputs, available, key), outputs[:0])

    def log_prob(self, outputs: jax.Array, choice: Choice, available: jax.Array) -> jax.Array:
        chosen = jnp.where(jnp.arange(len(outputs)) == choice.action, outputs, 0).sum()
        return chosen - jax.nn.logsumexp(outputs, where=available)


class PerElectrodePolicy(PatternPolicy):
    """An independent coin for each switch. One that is not available stays off."""

    @property
    def output_size(self) -> int:
        return self.switches

    def _live(self, available: jax.Array) -> jax.Array:
        return available[1 << jnp.arange(self.switches)]

    def best(self, params: Params, outputs: jax.Array, available: jax.Array) -> jax.Array:
        on = (outputs > 0) & self._live(available)
        return jnp.sum(on.astype(int) << jnp.arange(self.switches))

    def sample(
        self, params: Params, outputs: jax.Array, available: jax.Array, key: jax.Array
    ) -> Choice:
        shaken = outputs + jax.random.logistic(key, outputs.shape)
        return Choice(self.best(params, shaken, available), outputs[:0])

    def log_prob(self, outputs: jax.Array, choice: Choice, available: jax.Array) -> jax.Array:
        signed = jnp.where(switches_of(choice.action, self.switches), outputs, -outputs)
        return jnp.sum(jax.nn.log_sigmoid(signed), where=self._live(available))


def make_policy(settings: DiscreteSettings, spec: EnvSpec) -> PatternPolicy:
    if isinstance(settings, Embedded):
        return EmbeddingPolicy(settings, spec)
    if isinstance(settings, PerElectrodeSettings):
        return PerElectrodePolicy(settings, spec)
    return SoftmaxPolicy(settings, spec)
