"""Deterministic policy gradient among the embeddings: one replay batch for each iteration."""

from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import optax

from agents.core import ring
from agents.core.metrics import masked_mean
from agents.core.policy import Params
from agents.learners.discrete.base import DiscreteLearner, Experience, Improvement
from agents.learners.discrete.descent import Networks, only
from agents.learners.discrete.layers import affine, new_layer, zero_layer
from agents.learners.discrete.policies import Choice, EmbeddingPolicy
from agents.learners.discrete.settings import Deterministic, LifelongDpgSettings
from agents.learners.discrete.timetable import Phase
from agents.learners.discrete.transition import Transition

REFIT_PERIOD, REFIT_LEAST_GAIN, REFIT_MAX_STEPS = 101, 1e-3, 100


class Dpg(DiscreteLearner[Deterministic]):
    """The lifelong kind shares one set of features, fades its noise, and adds ω L_rep to the
    actor's loss. With a fixed set, each network has its own, and L_rep is trained in bouts."""

    actor: EmbeddingPolicy

    def __init__(self, *arguments: Any, **options: Any):
        super().__init__(*arguments, **options)
        self.is_lifelong = isinstance(self.settings, LifelongDpgSettings)
        self.critic_features = "features" if self.is_lifelong else "critic_features"
        self.targeted = ("actor", "critic", self.actor.feature_group, self.critic_features)

    @cached_property
    def remembered(self) -> int:
        return max(1, self.settings.replay_size // self.num_envs)

    def _new_critic(self, key: jax.Array) -> Params:
        state_key, point_key, feature_key = jax.random.split(key, 3)
        units = self.settings.critic_units
        critic = {
            # Scaled apart, so that the many features do not drown the few dimensions.
            "state": new_layer(state_key, self.features.size, units),
            "point": new_layer(point_key, self.actor.dimensions, units, gain=0.5)["kernel"],
            "value": zero_layer(units, 1),
        }
        return {"critic": critic, self.critic_features: self.features.new_params(feature_key)}

    def _new_carry(self, params: Params) -> jax.Array:
        """The Ornstein-Uhlenbeck noise."""
        return jnp.zeros((self.num_envs, self.actor.dimensions))

    def action_value(self, params: Params, obs: jax.Array, point: jax.Array) -> jax.Array:
        critic, features = params["critic"], self.features(params[self.critic_features], obs)
        hidden = jnp.tanh(affine(critic["state"], features) + point @ critic["point"])
        return affine(critic["value"], hidden)[..., 0]

    def _aim(self, params: Params, obs: jax.Array) -> jax.Array:
        return self.actor.mean(self.actor.outputs(params, obs))

    def _explore(
        self, params: Params, experience: Experience, phase: Phase, key: jax.Array
    ) -> Choice:
        noise = experience.carry
        if isinstance(self.settings, LifelongDpgSettings):
            noise *= jnp.maximum(0, 1 - phase.now * (self.num_envs / self.settings.noise_steps))
        points = self._aim(params, experience.timestep.obs) + noise
        return jax.vmap(self.actor.aim, (None, 0, None))(params, points, phase.available)

    def _sample(self, stored: Transition, phase: Phase, key: jax.Array) -> Transition:
        """Only from this phase: before it, the same point stood for another action."""
        filled = jnp.minimum(phase.now + 1 - phase.improves_from, self.remembered)
        places = jax.random.randint(key, (self.settings.batch,), 0, filled * self.num_envs)
        with jax.named_scope("replay"):
            return ring.read(stored, places % self.num_envs, phase.now - places // self.num_envs)

    def _improve(
        self,
        networks: Networks,
        experience: Experience,
        latest: Transition,
        phase: Phase,
        key: jax.Array,
    ) -> Improvement:
        settings = self.settings
        sample_key, noise_key, loss_key = jax.random.split(key, 3)
        batch = self._sample(experience.memory, phase, sample_key)
        networks, loss = self.update(networks, batch, phase, loss_key)
        kick = settings.exploration_noise * jax.random.normal(noise_key, experience.carry.shape)
        kept = settings.noise_correlation * latest.valid[:, None]
        return Improvement(networks, kept * experience.carry + kick, loss)

    def update(
        self, networks: Networks, batch: Transition, phase: Phase, key: jax.Array
    ) -> tuple[Networks, jax.Array]:
        settings, targets = self.settings, networks.targets
        following = self.action_value(targets, batch.next_obs, self._aim(targets, batch.next_obs))
        goal = batch.reward + settings.discount * jnp.where(batch.terminated, 0, following)

        def critic_loss(own: Params) -> jax.Array:
            error = self.action_value(own, batch.obs, batch.choice.point) - goal
            return masked_mean(error**2, batch.valid)

        own = only(networks.params, ("critic", self.critic_features))
        loss, gradients = jax.value_and_grad(critic_loss)(own)
        networks = self.descent.step(networks, gradients)
        params = networks.params

        def actor_loss(own: Params) -> jax.Array:
            # The critic's view of the state is held, or shared features would inflate Q itself.
            value = self.action_value(params, batch.obs, self._aim(own, batch.obs))
            continued = self._continued_loss(own, batch, phase, key) if self.is_lifelong else 0
            return continued - masked_mean(value, batch.valid)

        groups = ("actor", self.actor.feature_group, *self._continued_groups * self.is_lifelong)
        networks = self.descent.step(networks, jax.grad(actor_loss)(only(params, groups)))
        if self.representation_weight and not self.is_lifelong:
            networks = self._refit(networks, batch, phase, key)
        targets = optax.incremental_update(
            only(networks.params, self.targeted), targets, settings.target_rate
        )
        return networks._replace(targets=targets, updates=networks.updates + 1), loss

    def _refit(
        self, networks: Networks, batch: Transition, phase: Phase, key: jax.Array
    ) -> Networks:
        """Now and then, descend L_rep on this batch until a step gains little."""

        def loss_and_slope(networks: Networks) -> tuple[jax.Array, Params]:
            own = only(networks.params, self.representation.groups)
            return jax.value_and_grad(self.representation.loss)(own, batch, phase.available, key)

        def descend(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            networks, (before, gradients), _, steps = carry
            networks = self.descent.step(networks, gradients)
            after = loss_and_slope(networks)
            return networks, after, before - after[0], steps + 1

        def refit() -> Networks:
            return jax.lax.while_loop(
                lambda carry: (carry[2] >= REFIT_LEAST_GAIN) & (carry[3] < REFIT_MAX_STEPS),
                descend,
                (networks, loss_and_slope(networks), jnp.float32(jnp.inf), 0),
            )[0]

        is_due = (phase.now + 1 - phase.improves_from) % REFIT_PERIOD == 0
        return jax.lax.cond(is_due, refit, lambda: networks)
