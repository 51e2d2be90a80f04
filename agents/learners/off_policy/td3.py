"""TD3, and DDPG as its special case: a deterministic policy, explored with added noise."""

import jax
import jax.numpy as jnp
import optax

from agents.core.metrics import Metrics
from agents.core.policy import Params
from agents.core.replay import Batch
from agents.learners.off_policy.base import Choice, Networks, OffPolicy
from agents.learners.off_policy.settings import DeterministicSettings
from agents.networks.controller import Activity


def _certain(action: jax.Array) -> Choice:
    nothing = jnp.zeros(action.shape[:-1])
    return Choice(action, nothing, nothing)


class Td3(OffPolicy[DeterministicSettings]):
    """Its `extra` is the target actor."""

    def _new_extra(self, actor: Params) -> Params:
        return actor

    def _explore(self, activity: Activity, noise: jax.Array) -> jax.Array:
        return jnp.clip(activity.action + self.settings.exploration_noise * noise, -1, 1)

    def _choose(self, extra: Params, activity: Activity, key: jax.Array) -> Choice:
        return _certain(activity.action)

    def _choose_next(self, extra: Params, own: Choice, batch: Batch, key: jax.Array) -> Choice:
        rows, limit = batch.rows, self.settings.target_noise_clip
        mean = self.actor.unroll(extra, rows.obs, rows.hidden, rows.first, key).mean
        noise = self.settings.target_noise * jax.random.normal(key, mean.shape)
        return _certain(jnp.clip(jnp.tanh(mean) + jnp.clip(noise, -limit, limit), -1, 1))

    def _update_extra(self, networks: Networks, entropy: jax.Array) -> tuple[Params, Metrics]:
        rate = self.settings.target_rate
        return optax.incremental_update(networks.actor.params, networks.extra, rate), {}
