"""Steps named groups of parameters, each with its own rate, clipping and optimiser state."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from agents.core import optimiser
from agents.core.policy import Params
from agents.learners.discrete.settings import OnPolicy

OPTIMISERS = {"sgd": optax.identity, "adam": optax.scale_by_adam, "rmsprop": optax.scale_by_rms}
RATE_KEYS = {
    "actor": "learning_rate",
    "critic": "critic_learning_rate",
    "embeddings": "representation_learning_rate",
    "inverse": "representation_learning_rate",
}


class Networks(NamedTuple):
    """`params`, `moments` and `targets` are each keyed by group."""

    params: Params
    moments: Any
    targets: Params
    updates: jax.Array


def only(params: Params, groups: tuple[str, ...]) -> Params:
    return {group: params[group] for group in groups}


class Descent:
    def __init__(self, settings: Any):
        self.settings = settings
        self.transform = optax.chain(
            optax.clip_by_global_norm(settings.max_gradient_norm), OPTIMISERS[settings.optimiser]()
        )
        if isinstance(settings, OnPolicy) and settings.batch > 1:
            self.transform = optax.MultiSteps(self.transform, settings.batch)

    def start(self, params: Params, targeted: tuple[str, ...]) -> Networks:
        moments = {group: self.transform.init(part) for group, part in params.items()}
        return Networks(params, moments, only(params, targeted), jnp.int32(0))

    def step(self, networks: Networks, gradients: Params) -> Networks:
        """Moves the groups that `gradients` has. Any value that is not finite counts as zero."""
        params, moments = dict(networks.params), dict(networks.moments)
        share = optimiser.decay(self.settings, networks.updates)
        for group, gradient in gradients.items():
            finite = jax.tree.map(lambda x: jnp.where(jnp.isfinite(x), x, 0), gradient)
            direction, moments[group] = self.transform.update(finite, moments[group])
            rate = getattr(self.settings, RATE_KEYS.get(group, "feature_learning_rate"))
            params[group] = optax.tree.add_scale(params[group], -rate * share, direction)
        return networks._replace(params=params, moments=moments)
