"""Adam with clipping and a cosine decay, which skips a gradient that is not finite."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from agents.settings import LearnerSettings

ADAM = optax.scale_by_adam()


class Trained(NamedTuple):
    params: Any
    adam: optax.OptState


def start(params: Any) -> Trained:
    return Trained(params, ADAM.init(params))


def decay(settings: LearnerSettings, updates: jax.Array) -> jax.Array:
    """The share of the learning rate that is left. A run's budget has no part in it."""
    if settings.decay_updates is None:
        return jnp.ones(())
    cosine = optax.cosine_decay_schedule(1.0, 1, settings.final_rate)
    return jnp.asarray(cosine(updates / settings.decay_updates))


def descend(
    trained: Trained, gradients: Any, rate: jax.Array, max_norm: float = jnp.inf
) -> tuple[Trained, jax.Array]:
    """One step, and the gradient's norm before clipping."""
    norm = optax.tree.norm(gradients)
    finite = jnp.isfinite(norm)
    shrink = jnp.minimum(1, max_norm / (norm + 1e-12))
    clipped = jax.tree.map(lambda gradient: jnp.where(finite, gradient * shrink, 0), gradients)
    direction, adam = ADAM.update(clipped, trained.adam)
    step = jnp.where(finite, -rate, 0)
    return Trained(optax.tree.add_scale(trained.params, step, direction), adam), norm
