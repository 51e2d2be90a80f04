"""Reward terms and error bounds of the tracking task."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from mjx_envs.core.moment import ADDED_REWARDS
from mjx_envs.senses.channels import Scene
from mjx_envs.tasks.tracking.settings import TaskSettings

MUSIM_FAILURE_REWARD = -25.0
# Keeps the gradient of a distance finite at zero: a micrometre, squared.
DISTANCE_SOFTENING = 1e-12


def marker_distances(scene: Scene) -> jax.Array:
    return jnp.sqrt(jnp.sum(scene.error**2, -1) + DISTANCE_SOFTENING)


def mean_distance(scene: Scene) -> jax.Array:
    """Over the markers that were recorded at this moment."""
    recorded = scene.recorded
    return jnp.sum(marker_distances(scene) * recorded, -1) / jnp.maximum(recorded.sum(-1), 1)


def effort(ctrl: jax.Array, settings: TaskSettings) -> jax.Array:
    return settings.effort_cost * jnp.mean(ctrl**2, -1)


def added_terms(scene: Scene, ctrl: jax.Array, settings: TaskSettings) -> dict[str, jax.Array]:
    return {
        term.name: term.weight * jax.vmap(ADDED_REWARDS[term.name])(scene.moments, ctrl)
        for term in settings.rewards
    }


def out_of_bounds(scene: Scene, age: jax.Array, settings: TaskSettings) -> jax.Array:
    """Whether the episode fails here, `age` physics steps after it began."""
    if settings.error_bound is None:
        return jnp.zeros(age.shape, bool)
    if settings.error_bound == "musim":
        moving = jnp.where(age < 100, 0.032, jnp.where(age < 150, 0.016, 0.008))
        return jnp.abs(scene.error).max((-2, -1)) > jnp.where(scene.cue.holding, 0.064, moving)
    return marker_distances(scene).max(-1) > settings.error_bound


def reward_terms(
    scenes: Sequence[Scene], failing: jax.Array, ctrl: jax.Array, settings: TaskSettings
) -> dict[str, jax.Array]:
    """Named terms that add up to the reward of one control step.

    `scenes`, and the first axis of `failing`, run over the physics steps that are scored.
    """
    if settings.reward == "musim":
        # Per physics step 5 Σ 1000^(−|error|) − c Σ|u|, until the step that fails.
        alive = jnp.cumsum(failing, 0) == 0
        closeness = jnp.stack(
            [1000.0 ** -jnp.abs(scene.error) * scene.recorded[..., None] for scene in scenes]
        )
        return {
            "tracking": jnp.sum(alive * 5 * closeness.sum((-2, -1)), 0),
            "effort": -settings.effort_cost * jnp.abs(ctrl).sum(-1) * alive.sum(0),
            "failure": MUSIM_FAILURE_REWARD * failing.any(0),
        }
    distance = mean_distance(scenes[-1])
    kernels = [jnp.exp(-distance / width) for width in settings.reward_widths]
    return {"tracking": jnp.mean(jnp.stack(kernels), 0), "effort": -effort(ctrl, settings)}
