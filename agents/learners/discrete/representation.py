"""Learns embeddings from which an inverse model can tell the action behind a transition."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from agents.core import ring
from agents.core.gaussians import divergence_from_standard
from agents.core.metrics import masked_mean
from agents.core.policy import Params
from agents.learners.discrete.descent import only
from agents.learners.discrete.layers import Features, affine, new_layer
from agents.learners.discrete.policies import embeddings_of
from agents.learners.discrete.search import squared_distances
from agents.learners.discrete.settings import DpgSettings, Embedded, Lifelong
from agents.learners.discrete.transition import Transition

ADAM = optax.scale_by_adam()
RECENT_EPOCHS, COMPARED_EPOCHS, LEAST_GAIN = 10, 20, 1e-5


class Fit(NamedTuple):
    params: Params
    adam: optax.OptState
    losses: jax.Array  # of the latest epochs, oldest first
    epochs: jax.Array


def has_settled(losses: jax.Array, epochs: jax.Array) -> jax.Array:
    """From epoch 20: mean(last 10 losses) + 10⁻⁵ ≥ mean(last 20)."""
    stalled = losses[-RECENT_EPOCHS:].mean() + LEAST_GAIN >= losses[-COMPARED_EPOCHS:].mean()
    return (epochs >= COMPARED_EPOCHS) & stalled


class Representation:
    def __init__(self, settings: Embedded, features: Features):
        self.settings = settings
        self.features = features
        self.feature_group = "inverse_features" if isinstance(settings, DpgSettings) else "features"
        self.groups = ("embeddings", "inverse", self.feature_group)

    def new_params(self, key: jax.Array) -> Params:
        layer_key, feature_key = jax.random.split(key)
        outputs = self.settings.dimensions * (1 + isinstance(self.settings, Lifelong))
        return {
            "inverse": new_layer(layer_key, 2 * self.features.size, outputs, gain=0.1),
            self.feature_group: self.features.new_params(feature_key),
        }

    def loss(
        self, params: Params, batch: Transition, available: jax.Array, key: jax.Array
    ) -> jax.Array:
        """mean[−log P(a|ê)]/log N + (c/d) mean(w²) + β mean[½(μ² + v − 1 − log v)]"""
        settings, count = self.settings, available.sum()
        ends = [self.features(params[self.feature_group], s) for s in (batch.obs, batch.next_obs)]
        guess = affine(params["inverse"], jnp.concatenate(ends, -1))
        size = jnp.sum(jnp.mean(params["embeddings"] ** 2, 0) * available) / count
        penalty = settings.embedding_decay / settings.dimensions * size
        if isinstance(settings, Lifelong):
            mean, log_variance = jnp.split(guess, 2, -1)
            divergence = divergence_from_standard(mean, log_variance)
            penalty += settings.kl_weight * masked_mean(divergence.mean(-1), batch.valid)
            guess = mean + jnp.exp(log_variance / 2) * jax.random.normal(key, mean.shape)
        scale = settings.sharpness**0.5
        guess, embeddings = scale * jnp.tanh(guess), scale * embeddings_of(params)
        miss = jnp.sum((guess - embeddings[:, batch.choice.action].T) ** 2, -1)
        surprise = miss + jax.nn.logsumexp(
            -squared_distances(guess, embeddings), -1, where=available
        )
        return masked_mean(surprise, batch.valid) / jnp.log(jnp.maximum(count, 2)) + penalty

    def fit(
        self,
        params: Params,
        stored: Transition,
        iterations: jax.Array,
        available: jax.Array,
        key: jax.Array,
    ) -> Fit:
        """Shuffled epochs over the transitions of `iterations`, with a fresh Adam."""
        settings, envs = self.settings, len(stored.valid)
        total = envs * len(iterations)
        size = min(settings.adaptation_batch, total)

        def descend(fit: Fit, drawn: tuple[jax.Array, jax.Array]) -> tuple[Fit, Any]:
            places, key = drawn
            batch = ring.read(stored, places % envs, iterations[0] + places // envs)
            loss, gradients = jax.value_and_grad(self.loss)(fit.params, batch, available, key)
            direction, adam = ADAM.update(gradients, fit.adam)
            moved = optax.tree.add_scale(fit.params, -settings.adaptation_learning_rate, direction)
            return fit._replace(params=moved, adam=adam), loss

        def epoch(fit: Fit) -> Fit:
            order_key, noise_key = jax.random.split(jax.random.fold_in(key, fit.epochs))
            order = jax.random.permutation(order_key, total)[: total // size * size]
            drawn = order.reshape(-1, size), jax.random.split(noise_key, total // size)
            fit, losses = jax.lax.scan(descend, fit, drawn)
            recent = jnp.append(fit.losses[1:], losses.mean())
            return fit._replace(losses=recent, epochs=fit.epochs + 1)

        def goes_on(fit: Fit) -> jax.Array:
            return (fit.epochs < settings.adaptation_epochs) & ~has_settled(fit.losses, fit.epochs)

        own = only(params, self.groups)
        start = Fit(own, ADAM.init(own), jnp.zeros(COMPARED_EPOCHS), jnp.int32(0))
        return jax.lax.while_loop(goes_on, epoch, start)
