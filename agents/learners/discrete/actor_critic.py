"""Actor-critic with eligibility traces: one update for each step of all environments."""

import jax
import jax.numpy as jnp
import optax

from agents.core.metrics import masked_mean
from agents.core.policy import Params
from agents.learners.discrete.base import DiscreteLearner, Experience, Improvement
from agents.learners.discrete.descent import Networks, only
from agents.learners.discrete.settings import Traced
from agents.learners.discrete.timetable import Phase
from agents.learners.discrete.transition import Transition

TRACED_GROUPS = ("actor", "critic", "features")


def _per_env(factors: jax.Array, tree: Params) -> Params:
    return jax.tree.map(lambda x: x * factors.reshape(-1, *[1] * (x.ndim - 1)), tree)


class ActorCritic(DiscreteLearner[Traced]):
    """With λ = 0 it descends δ² − sg(δ) log π, where δ = r + γ sg V(s′) − V(s)."""

    def _new_carry(self, params: Params) -> Params:
        traced = only(params, TRACED_GROUPS)
        return jax.tree.map(lambda x: jnp.zeros((self.num_envs, *x.shape)), traced)

    def _improve(
        self,
        networks: Networks,
        experience: Experience,
        latest: Transition,
        phase: Phase,
        key: jax.Array,
    ) -> Improvement:
        settings, params, valid = self.settings, networks.params, latest.valid

        def eligible(params: Params, step: Transition) -> jax.Array:
            outputs = self.actor.outputs(params, step.obs)
            log_prob = self.actor.log_prob(outputs, step.choice, phase.available)
            return jnp.where(step.valid, 2 * self.value(params, step.obs) + log_prob, 0)

        following = jnp.where(latest.terminated, 0, self.value(params, latest.next_obs))
        error = latest.reward + settings.discount * following - self.value(params, latest.obs)
        slopes = jax.vmap(jax.grad(eligible), (None, 0))(only(params, TRACED_GROUPS), latest)
        weights = error
        if settings.traces == "momentum":
            slopes, weights = _per_env(error, slopes), jnp.ones_like(error)
        # The step between two episodes is not valid, and so clears the traces.
        kept = settings.discount * settings.trace * (valid & (phase.now > phase.improves_from))
        traces = optax.tree.add(_per_env(kept, experience.carry), slopes)
        shares = -weights / jnp.maximum(valid.sum(), 1)
        gradients = jax.tree.map(lambda trace: jnp.tensordot(shares, trace, 1), traces)
        if groups := self._continued_groups:
            more = jax.grad(self._continued_loss)(only(params, groups), latest, phase, key)
            both = optax.tree.add(gradients["features"], more["features"])
            gradients = gradients | more | {"features": both}
        networks = self.descent.step(networks, gradients)._replace(updates=networks.updates + 1)
        return Improvement(networks, traces, masked_mean(error**2, valid))
