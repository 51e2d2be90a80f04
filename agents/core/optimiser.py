"""Adam with clipping and a cosine decay, which skips a gradient that is not finite."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike

EASING_UPDATES = 50


class Trained(NamedTuple):
    params: Any
    adam: optax.OptState  # over one flat vector, which leaves far fewer kernels to compile


def start(params: Any) -> Trained:
    return Trained(params, optax.scale_by_adam().init(ravel_pytree(params)[0]))


def decay(settings: Any, updates: jax.Array) -> jax.Array:
    """The share of the learning rate that is left. A run's budget has no part in it."""
    if settings.decay_updates is None:
        return jnp.ones(())
    cosine = optax.cosine_decay_schedule(1.0, 1, settings.final_rate)
    return jnp.asarray(cosine(updates / settings.decay_updates))


def ease_in(updates: jax.Array) -> jax.Array:
    """A share of the learning rate. Adam's first steps are full-sized, however good the weights."""
    return jnp.clip((updates + 1) / EASING_UPDATES, 0, 1)


def descend(
    trained: Trained,
    gradients: Any,
    rate: ArrayLike,
    max_norm: float = jnp.inf,
    momentum: float = 0.9,
) -> tuple[Trained, jax.Array]:
    """One step, and the gradient's norm before clipping."""
    gradient, as_tree = ravel_pytree(gradients)
    norm = jnp.linalg.norm(gradient)
    finite = jnp.isfinite(norm)
    shrink = jnp.minimum(1, max_norm / (norm + 1e-12))
    clipped = jnp.where(finite, gradient * shrink, 0)
    direction, adam = optax.scale_by_adam(momentum).update(clipped, trained.adam)
    step = jax.lax.optimization_barrier(-jnp.where(finite, rate, 0) * direction)
    return Trained(optax.apply_updates(trained.params, as_tree(step)), adam), norm
