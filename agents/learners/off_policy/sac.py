"""Soft actor-critic: a squashed Gaussian policy, with its entropy added to the value."""

import math
from abc import ABC, abstractmethod
from typing import TypeVar

import jax
import jax.numpy as jnp

from agents.core import optimiser
from agents.core.metrics import Metrics
from agents.core.optimiser import Trained
from agents.core.policy import Params
from agents.core.replay import Batch
from agents.learners.off_policy.base import Choice, Networks, OffPolicy
from agents.learners.off_policy.settings import SacSettings, SoftSettings
from agents.networks.controller import Activity

S = TypeVar("S", bound=SoftSettings)
# Exploration starts about three quarters of the way up the range of log-deviations.
INITIAL_SPREAD = 1.0


def squashed_gaussian(
    mean: jax.Array, log_std: jax.Array, noise: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """a = tanh(u) for u = mean + σ·noise, and log π(a) = Σ log N(u) − log(1 − a²)."""
    raw = mean + jnp.exp(log_std) * noise
    log_normal = -0.5 * noise**2 - log_std - 0.5 * math.log(2 * math.pi)
    log_slope = 2 * (math.log(2) - raw - jax.nn.softplus(-2 * raw))
    return jnp.tanh(raw), jnp.sum(log_normal - log_slope, -1)


class Soft(OffPolicy[S], ABC):
    """What SAC shares with the learners built on it. Its `extra` is the log-temperature."""

    @abstractmethod
    def _log_std(self, spread: jax.Array) -> jax.Array: ...

    def _sample(self, activity: Activity, noise: jax.Array) -> tuple[jax.Array, jax.Array]:
        return squashed_gaussian(activity.mean, self._log_std(activity.spread), noise)

    def _temperature_slope(self, log_temperature: jax.Array, surplus: jax.Array) -> jax.Array:
        """Of the loss log α · (entropy − its target)."""
        return surplus

    def _new_extra(self, actor: Params) -> Trained:
        return optimiser.start(jnp.log(jnp.float32(self.settings.temperature)))

    def _explore(self, activity: Activity, noise: jax.Array) -> jax.Array:
        return self._sample(activity, noise)[0]

    def _choose(self, extra: Trained, activity: Activity, key: jax.Array) -> Choice:
        action, log_density = self._sample(activity, jax.random.normal(key, activity.mean.shape))
        return Choice(action, -jnp.exp(extra.params) * log_density, -log_density)

    def _choose_next(self, extra: Trained, own: Choice, batch: Batch, key: jax.Array) -> Choice:
        return own

    def _update_extra(self, networks: Networks, entropy: jax.Array) -> tuple[Trained, Metrics]:
        return self._tune(networks.extra, entropy)

    def _tune(self, log_temperature: Trained, entropy: jax.Array) -> tuple[Trained, Metrics]:
        settings, rate = self.settings, self.settings.temperature_learning_rate
        if settings.tune_temperature:
            surplus = entropy - settings.target_entropy * self.env.spec.action_size
            log_temperature, _ = optimiser.descend(
                log_temperature,
                self._temperature_slope(log_temperature.params, surplus),
                settings.critic_learning_rate if rate is None else rate,
                momentum=settings.temperature_momentum,
            )
        metrics = {
            "learner/temperature": jnp.exp(log_temperature.params),
            "learner/entropy": entropy,
        }
        return log_temperature, metrics


class Sac(Soft[SacSettings]):
    def _log_std(self, spread: jax.Array) -> jax.Array:
        low, high = self.settings.log_std_range
        return low + (high - low) * jax.nn.sigmoid(spread + INITIAL_SPREAD)
