"""What the discrete learners share: follow the action set, adapt to it, and then improve."""

from abc import ABC, abstractmethod
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp

from agents.core import ring
from agents.core.metrics import Metrics
from agents.core.policy import Params
from agents.learners.discrete.descent import Descent, Networks
from agents.learners.discrete.layers import affine, zero_layer
from agents.learners.discrete.policies import Choice
from agents.learners.discrete.representation import Representation
from agents.learners.discrete.settings import Changing, DiscreteSettings, Embedded
from agents.learners.discrete.timetable import Phase, Timetable, shared
from agents.learners.discrete.transition import Transition
from agents.learners.learner import Job
from mjx_envs.core.env import Timestep

S = TypeVar("S", bound=DiscreteSettings)
PARTIAL_RESET = ("actor", "embeddings", "inverse")
# Keeps the weights behind given embeddings finite.
LARGEST_EMBEDDING = 1 - 1e-6


class Experience(NamedTuple):
    env: Any
    timestep: Timestep
    memory: Transition
    carry: Any  # what one learner keeps for each environment: traces, noise, an episode's length


class State(NamedTuple):
    networks: Networks
    experience: Experience
    available: jax.Array
    since: jax.Array  # the step from which the policy has had its present actions and embeddings
    iteration: jax.Array
    key: jax.Array


class Improvement(NamedTuple):
    networks: Networks
    carry: Any
    critic_loss: jax.Array


class DiscreteLearner(ABC, Generic[S]):
    """`start` is the embeddings [actions, d], where they are given and not learned."""

    targeted: tuple[str, ...] = ()  # the groups that have a slowly moving copy

    def __init__(self, job: Job, settings: S):
        self.env = env = job.env
        assert env.spec.actions is not None
        self.num_envs = num_envs = job.num_envs
        self.settings = settings
        self.start = job.start
        self.actor = job.controller
        self.features = self.actor.features
        self.descent = Descent(settings)
        self.timetable = Timetable(env.spec.actions, settings, num_envs)
        self.representation_weight = 0.0
        if isinstance(settings, Embedded):
            self.representation = Representation(settings, self.features)
            self.representation_weight = settings.representation_weight

    @property
    def remembered(self) -> int:
        """How many iterations back `_improve` looks."""
        return 1

    @abstractmethod
    def _new_carry(self, params: Params) -> Any: ...

    @abstractmethod
    def _improve(
        self,
        networks: Networks,
        experience: Experience,
        latest: Transition,
        phase: Phase,
        key: jax.Array,
    ) -> Improvement:
        """`experience` already holds `latest`, and the moment that it led to."""

    def _new_critic(self, key: jax.Array) -> Params:
        return {"critic": zero_layer(self.features.size, 1)}

    def value(self, params: Params, obs: jax.Array) -> jax.Array:
        return affine(params["critic"], self.features(params["features"], obs))[..., 0]

    def _explore(
        self, params: Params, experience: Experience, phase: Phase, key: jax.Array
    ) -> Choice:
        def choose(outputs: jax.Array, key: jax.Array) -> Choice:
            return self.actor.sample(params, outputs, phase.available, key)

        outputs = self.actor.outputs(params, experience.timestep.obs)
        return jax.vmap(choose)(outputs, jax.random.split(key, self.num_envs))

    def init(self, key: jax.Array) -> State:
        key, env_key, network_key = jax.random.split(key, 3)
        env, seen = self.env.reset(env_key, self.num_envs)
        networks = self._new_networks(network_key)
        choice = self._unaimed(jnp.zeros(self.num_envs, int))
        length = max(self.remembered, self.timetable.adaptation)
        stored = ring.empty(_transition(seen, choice, seen), length)
        experience = Experience(env, seen.carried(), stored, self._new_carry(networks.params))
        available, zero = jnp.asarray(self.timetable.available[0]), jnp.int32(0)
        return State(networks, experience, available, zero, zero, key)

    def policy(self, state: State) -> Params:
        return self.actor.snapshot(state.networks.params, state.available, state.since)

    def train_step(self, state: State) -> tuple[State, Metrics]:
        key, reset_key, choice_key, env_key, update_key = jax.random.split(state.key, 5)
        phase = self.timetable.at(shared(state.iteration))
        networks, before = self._after_change(state.networks, phase, reset_key), state.experience
        with jax.named_scope("actor"):
            choice = self._by_phase(
                phase,
                lambda: self._unaimed(
                    self.timetable.random_actions(phase.stage, choice_key, self.num_envs)
                ),
                lambda: self._explore(networks.params, before, phase, choice_key),
            )
        with jax.named_scope("task"):
            env, seen = self.env.step(before.env, choice.action, env_key)
        latest = _transition(before.timestep, choice, seen)
        with jax.named_scope("replay"):
            stored = ring.write(before.memory, phase.now, latest)
        experience = Experience(env, seen.carried(), stored, before.carry)
        with jax.named_scope("critic"):
            improved = self._by_phase(
                phase,
                lambda: Improvement(networks, before.carry, jnp.zeros(())),
                lambda: self._improve(networks, experience, latest, phase, update_key),
            )
        done = phase.now + 1
        adapted, epochs = self._adapt_if_due(improved.networks, stored, phase, update_key)
        is_new = (phase.now == phase.began) | (done == phase.improves_from)
        since = jnp.where(is_new, done * self.num_envs, state.since)
        metrics = {
            **seen.metrics,
            "learner/critic_loss": improved.critic_loss,
            "learner/update_count": improved.networks.updates - networks.updates,
            "learner/masked_count": jnp.sum(~phase.available[choice.action]),
            "learner/epoch_count": epochs,
        }
        experience = experience._replace(carry=improved.carry)
        return State(adapted, experience, phase.available, since, done, key), metrics

    def _new_networks(self, key: jax.Array) -> Networks:
        actor_key, critic_key, inverse_key = jax.random.split(key, 3)
        params = self.actor.new_groups(actor_key) | self._new_critic(critic_key)
        if isinstance(self.settings, Embedded):
            params = self.representation.new_params(inverse_key) | params
        if self.start is not None:
            bounded = jnp.clip(self.start.T, -LARGEST_EMBEDDING, LARGEST_EMBEDDING)
            params["embeddings"] = jnp.arctanh(bounded)
        return self.descent.start(params, self.targeted)

    def _unaimed(self, action: jax.Array) -> Choice:
        return Choice(action, jnp.zeros((self.num_envs, self.actor.dimensions)))

    def _by_phase(self, phase: Phase, adapting: Any, improving: Any) -> Any:
        if not self.timetable.adaptation:
            return improving()
        return jax.lax.cond(phase.adapts, adapting, improving)

    def _after_change(self, networks: Networks, phase: Phase, key: jax.Array) -> Networks:
        settings = self.settings
        if not isinstance(settings, Changing) or settings.reset == "nothing":
            return networks

        def reset() -> Networks:
            fresh = self._new_networks(key)
            if settings.reset == "everything":
                return fresh
            parts = (
                old | {group: new[group] for group in PARTIAL_RESET if group in old}
                for old, new in zip(networks[:-1], fresh[:-1], strict=True)
            )
            return Networks._make([*parts, networks.updates])

        return jax.lax.cond((phase.now == phase.began) & (phase.stage > 0), reset, lambda: networks)

    def _adapt_if_due(
        self, networks: Networks, stored: Transition, phase: Phase, key: jax.Array
    ) -> tuple[Networks, jax.Array]:
        """Also gives how many epochs were run just now."""
        unchanged = networks, jnp.int32(0)
        if not self.timetable.adaptation:
            return unchanged

        def adapt() -> tuple[Networks, jax.Array]:
            iterations = phase.began + jnp.arange(self.timetable.adaptation)
            fit = self.representation.fit(networks.params, stored, iterations, phase.available, key)
            targets = {group: fit.params.get(group, old) for group, old in networks.targets.items()}
            fitted = networks._replace(params=networks.params | fit.params, targets=targets)
            return fitted, fit.epochs

        return jax.lax.cond(phase.now + 1 == phase.improves_from, adapt, lambda: unchanged)

    def _continued_loss(
        self, params: Params, batch: Transition, phase: Phase, key: jax.Array
    ) -> jax.Array:
        """ω L_rep, which goes on training the representation while the policy improves."""
        if not self.representation_weight:
            return jnp.zeros(())
        loss = self.representation.loss(params, batch, phase.available, key)
        return self.representation_weight * loss

    @property
    def _continued_groups(self) -> tuple[str, ...]:
        return self.representation.groups if self.representation_weight else ()


def _transition(before: Timestep, choice: Choice, after: Timestep) -> Transition:
    return Transition(before.obs, choice, after.reward, after.obs, after.terminated, ~before.last)
