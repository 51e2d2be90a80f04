"""REINFORCE with a learned baseline: one update for each episode that ends."""

from typing import Any

import jax
import jax.numpy as jnp

from agents.core import ring
from agents.core.metrics import masked_mean
from agents.core.policy import Params
from agents.learners.discrete.base import DiscreteLearner, Experience, Improvement
from agents.learners.discrete.descent import Networks, only
from agents.learners.discrete.policies import EmbeddingPolicy, embeddings_of
from agents.learners.discrete.settings import MonteCarlo, ReinforceSettings
from agents.learners.discrete.timetable import Phase
from agents.learners.discrete.transition import Transition

# π(eₐ|s)/π(e|s) has no bound as the deviation shrinks; this keeps its square within float32.
MAX_LOG_WEIGHT = 20.0


def discounted_returns(rewards: jax.Array, beyond: jax.Array, discount: float) -> jax.Array:
    """Gₜ = rₜ + γ Gₜ₊₁, where the G after the last reward is `beyond`."""

    def join(later: tuple[jax.Array, ...], earlier: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        return earlier[0] * later[0], earlier[1] + earlier[0] * later[1]

    pairs = jnp.full_like(rewards, discount), rewards
    factors, sums = jax.lax.associative_scan(join, pairs, reverse=True)
    return sums + factors * beyond


class Reinforce(DiscreteLearner[MonteCarlo]):
    @property
    def remembered(self) -> int:
        return self.env.spec.episode_steps

    def _new_carry(self, params: Params) -> jax.Array:
        """How many steps of its episode each environment has taken under the policy."""
        return jnp.zeros(self.num_envs, int)

    def _log_probs(self, params: Params, episode: Transition, available: jax.Array) -> jax.Array:
        settings, actor, choice = self.settings, self.actor, episode.choice
        outputs = actor.outputs(params, episode.obs)
        if not isinstance(settings, ReinforceSettings) or settings.scored == "chosen":
            return jax.vmap(actor.log_prob, (0, 0, None))(outputs, choice, available)
        assert isinstance(actor, EmbeddingPolicy)
        executed = jax.lax.stop_gradient(embeddings_of(params)[:, choice.action].T)
        densities = actor.log_densities(outputs, executed)
        if settings.weighting == "none":
            return densities.sum(-1)
        ratios = jax.lax.stop_gradient(densities - actor.log_densities(outputs, choice.point))
        ratios = ratios.sum(-1, keepdims=True) if settings.weighting == "joint" else ratios
        return jnp.sum(jnp.exp(jnp.minimum(ratios, MAX_LOG_WEIGHT)) * densities, -1)

    def loss(
        self, params: Params, episode: Transition, phase: Phase, key: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """mean[(G − V)² − sg(G − V) log π] + ω L_rep. The episode is padded at its start."""
        beyond = jnp.where(episode.terminated[-1], 0, self.value(params, episode.next_obs[-1]))
        returns = discounted_returns(episode.reward, beyond, self.settings.discount)
        advantage = jax.lax.stop_gradient(returns) - self.value(params, episode.obs)
        scores = jax.lax.stop_gradient(advantage) * self._log_probs(
            params, episode, phase.available
        )
        critic_loss = masked_mean(advantage**2, episode.valid)
        loss = critic_loss - masked_mean(scores, episode.valid)
        return loss + self._continued_loss(params, episode, phase, key), critic_loss

    def _improve(
        self,
        networks: Networks,
        experience: Experience,
        latest: Transition,
        phase: Phase,
        key: jax.Array,
    ) -> Improvement:
        earlier = jnp.where(phase.now > phase.improves_from, experience.carry, 0)
        lengths = jnp.where(latest.valid, earlier + 1, 0)
        ago = jnp.arange(self.remembered)[::-1]
        groups = ("actor", "critic", "features", *self._continued_groups)

        def learn(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            networks, waiting, total = carry
            env, params = waiting.argmax(), networks.params
            episode = ring.read(experience.memory, env, phase.now - ago)
            episode = episode._replace(valid=ago < lengths[env])
            gradients, loss = jax.grad(
                lambda own: self.loss(params | own, episode, phase, key), has_aux=True
            )(only(params, groups))
            networks = self.descent.step(networks, gradients)._replace(updates=networks.updates + 1)
            return networks, waiting & (jnp.arange(self.num_envs) != env), total + loss

        ended = experience.timestep.last & latest.valid
        networks, _, total = jax.lax.while_loop(
            lambda carry: carry[1].any(), learn, (networks, ended, jnp.zeros(()))
        )
        return Improvement(networks, lengths, total / jnp.maximum(ended.sum(), 1))
