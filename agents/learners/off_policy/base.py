"""What every off-policy learner shares: collect a step, store it, and update from replay."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import optax

from agents.core import optimiser, replay
from agents.core.metrics import Metrics, masked_mean
from agents.core.optimiser import Trained
from agents.core.policy import Params
from agents.learners.learner import Job
from agents.learners.off_policy.settings import OffPolicySettings
from agents.networks.controller import Activity
from agents.networks.critic import Critics, lambda_returns
from mjx_envs.core.env import Timestep

S = TypeVar("S", bound=OffPolicySettings)
# Updates for new critics to learn in, before they may lead a trained actor astray.
HEAD_START = 500


class Experience(NamedTuple):
    env: Any
    timestep: Timestep
    hidden: jax.Array
    noise: jax.Array  # standard normal, correlated from step to step
    replay: replay.Replay


class Networks(NamedTuple):
    actor: Trained
    critics: Trained
    target_critics: Params
    extra: Any  # what one learner needs besides: a temperature, a target actor
    updates: jax.Array


class State(NamedTuple):
    networks: Networks
    experience: Experience
    key: jax.Array


class Choice(NamedTuple):
    """What a policy would do at each row of a batch."""

    action: jax.Array
    bonus: jax.Array  # added to the action's value
    entropy: jax.Array


def every(period: int, networks: Networks, step: Callable[[], Any]) -> tuple[Networks, Metrics]:
    """Metrics are scaled by the period, so that their mean over all updates is right."""
    if period == 1:
        return step()
    step = jax.jit(step)
    skipped = networks, optax.tree.zeros_like(jax.eval_shape(step)[1])
    stepped, metrics = jax.lax.cond(networks.updates % period == 0, step, lambda: skipped)
    return stepped, optax.tree.scale(period, metrics)


def follow(networks: Networks, rate: Any) -> Networks:
    """The target critics move that share of the way to the critics."""
    targets = optax.incremental_update(networks.critics.params, networks.target_critics, rate)
    return networks._replace(target_critics=targets)


class OffPolicy(ABC, Generic[S]):
    over_twins = staticmethod(jnp.mean)  # of their squared errors
    lead = 0  # rows before each window that only fill its stacks of frames

    def __init__(self, job: Job, settings: S):
        self.job = job
        self.env = env = job.env
        self.num_envs = num_envs = job.num_envs
        self.settings = settings
        self.actor = job.controller
        self.critics = Critics(settings.critic_layers, settings.critic_count)
        asked = settings.critic_head_start
        self.head_start = HEAD_START * (job.start is not None) if asked is None else asked
        whole = settings.sample == "episodes"
        self.burn_in = 0 if whole else settings.burn_in
        steps = env.spec.episode_steps if whole else self.lead + self.burn_in + settings.window
        self.batch_rows = 1 + steps
        self.replay_length = max(settings.replay_size // num_envs, 2 * self.batch_rows)
        self.warmup_rows = max(
            -(-settings.warmup_steps // num_envs), 2 if whole else self.batch_rows
        )

    @abstractmethod
    def _new_extra(self, actor: Params) -> Any: ...

    @abstractmethod
    def _explore(self, activity: Activity, noise: jax.Array) -> jax.Array:
        """The action to try."""

    @abstractmethod
    def _choose(self, extra: Any, activity: Activity, key: jax.Array) -> Choice:
        """The choice whose value the actor climbs."""

    @abstractmethod
    def _choose_next(self, extra: Any, own: Choice, batch: replay.Batch, key: jax.Array) -> Choice:
        """The choice that the critics bootstrap from."""

    @abstractmethod
    def _update_extra(self, networks: Networks, entropy: jax.Array) -> tuple[Any, Metrics]: ...

    def init(self, key: jax.Array) -> State:
        key, env_key, actor_key, critic_key, noise_key = jax.random.split(key, 5)
        env, timestep = self.env.reset(env_key, self.num_envs)
        hidden = jnp.tile(self.actor.initial_state(), (self.num_envs, 1))
        noise = jax.random.normal(noise_key, (self.num_envs, self.env.spec.action_size))
        row = self._row(timestep, hidden, noise)
        networks = self._new_networks(actor_key, critic_key, row)
        memory = replay.empty(row, self.replay_length)
        return State(networks, Experience(env, timestep.carried(), hidden, noise, memory), key)

    def _new_networks(self, actor_key: jax.Array, critic_key: jax.Array, row: Any) -> Networks:
        actor = self.job.first_params(actor_key)
        critics = self.critics.init(critic_key, self._critic_input(row), row.action)
        return Networks(
            optimiser.start(actor),
            optimiser.start(critics),
            critics,
            self._new_extra(actor),
            jnp.zeros((), jnp.int32),
        )

    def policy(self, state: State) -> Params:
        return state.networks.actor.params

    def train_step(self, state: State) -> tuple[State, Metrics]:
        key, collect_key, update_key = jax.random.split(state.key, 3)
        experience, env_metrics = self.collect(self.policy(state), state.experience, collect_key)

        # Jitted so that it is traced once, both for the names of its metrics and for the loop.
        @jax.jit
        def learn(networks: Networks, key: jax.Array) -> tuple[Networks, Metrics]:
            sample_key, noise_key = jax.random.split(key)
            return self.update(networks, self.sample(experience.replay, sample_key), noise_key)

        no_metrics = optax.tree.zeros_like(learn.eval_shape(state.networks, update_key)[1])
        updates = self._updates_due(experience.replay.written)

        def accumulate(index: jax.Array, carry: Any) -> tuple[Networks, Metrics]:
            networks, metrics = learn(carry[0], jax.random.fold_in(update_key, index))
            return networks, optax.tree.add_scale(carry[1], 1 / updates, metrics)

        networks, metrics = jax.lax.fori_loop(0, updates, accumulate, (state.networks, no_metrics))
        metrics = {**env_metrics, **metrics, "learner/update_count": updates}
        return State(networks, experience, key), metrics

    def _updates_due(self, written: jax.Array) -> jax.Array:
        return jnp.where(written >= self.warmup_rows, self.settings.updates, 0)

    def _act(
        self, params: Params, before: Experience, noise: jax.Array, key: jax.Array
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The action to try, and the actor's state before and after it."""
        timestep = before.timestep
        activity = self.actor.step(params, timestep.obs, before.hidden, timestep.first, key)
        return self._explore(activity, noise), activity.previous, activity.hidden

    def collect(
        self, params: Params, before: Experience, key: jax.Array
    ) -> tuple[Experience, Metrics]:
        env_key, noise_key = jax.random.split(key)
        timestep, kept = before.timestep, self.settings.noise_correlation
        noise = kept * before.noise + (1 - kept**2) ** 0.5 * jax.random.normal(
            noise_key, before.noise.shape
        )
        action, previous, hidden = self._act(params, before, noise, jax.random.fold_in(key, 2))
        with jax.named_scope("replay"):
            memory = replay.add(before.replay, self._row(timestep, previous, action))
        with jax.named_scope("task"):
            env, timestep = self.env.step(before.env, action, env_key)
        after = Experience(env, timestep.carried(), hidden, noise, memory)
        return after, timestep.metrics

    def sample(self, memory: replay.Replay, key: jax.Array) -> replay.Batch:
        draw: Any = partial(replay.sample_windows, lead=self.lead)
        if self.settings.sample == "episodes":
            draw = replay.sample_episodes
        with jax.named_scope("replay"):
            return replay.stratified(draw, memory, key, self.settings.batch, self.batch_rows)

    def update(
        self, networks: Networks, batch: replay.Batch, key: jax.Array
    ) -> tuple[Networks, Metrics]:
        actor_key, next_key = jax.random.split(key)
        batch = self._burn_in(networks.actor.params, batch, key)
        # One unroll of the actor serves its own loss and the critics' target.
        gradients, (choice, metrics) = jax.grad(self.actor_loss, has_aux=True)(
            networks.actor.params, networks, batch, actor_key
        )
        with jax.named_scope("actor"):
            improved, actor_metrics = self._step_actor(
                networks, gradients, masked_mean(choice.entropy, batch.valid)
            )
        following = self._choose_next(networks.extra, choice, batch, next_key)
        with jax.named_scope("critic"):
            improved, critic_metrics = self._step_critics(improved, batch, following)
        return improved._replace(
            updates=networks.updates + 1
        ), metrics | actor_metrics | critic_metrics

    def actor_loss(
        self, params: Params, networks: Networks, batch: replay.Batch, key: jax.Array
    ) -> tuple[jax.Array, tuple[Choice, Metrics]]:
        choice_key, probe_key = jax.random.split(key)
        rows = batch.rows
        activity = self.actor.unroll(params, rows.obs, rows.hidden, rows.first, key)
        with jax.named_scope("actor"):
            choice = self._choose(networks.extra, activity, choice_key)
            penalty, terms = self.job.loss(params, activity, rows, probe_key, mask=batch.valid)
        value = self._value(networks.critics.params, self._critic_input(rows), choice.action)
        loss = penalty - masked_mean(value + choice.bonus, batch.valid & ~rows.terminated)
        return loss, (choice, terms | {"learner/actor_loss": loss})

    def _descend_actor(self, networks: Networks, gradients: Params) -> tuple[Trained, jax.Array]:
        settings = self.settings
        rate = settings.learning_rate * optimiser.decay(settings, networks.updates)
        if self.head_start or self.job.start is not None:
            rate *= optimiser.ease_in(networks.updates - self.head_start)
        return optimiser.descend(
            networks.actor, gradients, rate, settings.max_gradient_norm, settings.momentum
        )

    def _step_actor(
        self, networks: Networks, gradients: Params, entropy: jax.Array
    ) -> tuple[Networks, Metrics]:
        settings, (actor, norm) = self.settings, self._descend_actor(networks, gradients)
        extra, metrics = self._update_extra(networks._replace(actor=actor), entropy)
        if settings.actor_period > 1:
            due = networks.updates % settings.actor_period == 0
            actor, extra = optax.tree.where(due, (actor, extra), (networks.actor, networks.extra))
        return networks._replace(actor=actor, extra=extra), metrics | {
            "learner/gradient_norm": norm
        }

    def _returns(
        self, batch: replay.Batch, value_t: jax.Array, bonus_t: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """The critics' targets for all rows but the last, and which of them count."""
        settings, rows = self.settings, batch.rows
        # The bonus of the next choice is earned however far the return goes on.
        bonus_t = jnp.where(rows.terminated[1:], 0, settings.discount * bonus_t)
        # Padding ends a return as a time limit does.
        last_t = rows.last[1:] | ~jnp.concatenate([batch.valid[2:], batch.valid[-1:]])
        returns = lambda_returns(
            rows.reward[1:] + bonus_t,
            value_t,
            rows.terminated[1:],
            last_t,
            settings.discount,
            settings.trace,
        )
        return returns, batch.valid[1:] & ~rows.last[:-1]

    def _step_critics(
        self, networks: Networks, batch: replay.Batch, following: Choice
    ) -> tuple[Networks, Metrics]:
        rows, inputs = batch.rows, self._critic_input(batch.rows)
        value_t = self._value(networks.target_critics, inputs[1:], following.action[1:])
        networks, metrics = self._fit_critics(
            networks,
            lambda params: (self.values(params, inputs[:-1], rows.action[:-1]), {}),
            *self._returns(batch, value_t, following.bonus[1:]),
        )
        return follow(networks, self.settings.target_rate), metrics

    def _fit_critics(
        self,
        networks: Networks,
        estimate: Callable[[Params], tuple[jax.Array, Metrics]],
        returns: jax.Array,
        acted: jax.Array,
    ) -> tuple[Networks, Metrics]:
        """One step towards `returns`. `estimate` gives the values, and any further losses."""
        settings = self.settings

        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            values, further = estimate(params)
            errors = self.over_twins((values - returns) ** 2, 0)
            terms = {"learner/critic_loss": masked_mean(errors, acted)} | further
            return sum(terms.values(), jnp.zeros(())), terms

        gradients, terms = jax.grad(loss, has_aux=True)(networks.critics.params)
        rate = settings.critic_learning_rate * optimiser.decay(settings, networks.updates)
        critics, _ = optimiser.descend(
            networks.critics, gradients, rate, momentum=settings.critic_momentum
        )
        terms["learner/value"] = masked_mean(returns, acted)
        return networks._replace(critics=critics), terms

    def values(self, params: Params, inputs: jax.Array, action: jax.Array) -> jax.Array:
        """Each critic's value, [critics, ...]."""
        stretched = (action - self.actor.initial_action) @ self.env.spec.action_leverage
        return jnp.asarray(self.critics.apply(params, inputs, stretched))

    def _value(self, params: Params, inputs: Any, action: jax.Array) -> jax.Array:
        with jax.named_scope("critic"):
            values = self.values(params, inputs, action)
            return values.min(0) if self.settings.twin == "min" else values.mean(0)

    def _burn_in(self, params: Params, batch: replay.Batch, key: jax.Array) -> replay.Batch:
        """Refresh the stored hidden state over the leading rows, and drop them."""
        if not self.burn_in:
            return batch
        hidden = self._warmed(params, replay.during(batch, slice(self.burn_in)).rows, key)
        rest = replay.during(batch, slice(self.burn_in, None))
        return rest._replace(rows=rest.rows._replace(hidden=hidden))

    def _warmed(self, params: Params, rows: replay.Row, key: jax.Array) -> jax.Array:
        return self.actor.unroll(params, rows.obs, rows.hidden, rows.first, key).hidden[-1]

    def _critic_input(self, rows: replay.Row) -> jax.Array:
        return rows.state if self.settings.critic_input == "state" else rows.obs

    def _row(self, timestep: Timestep, hidden: jax.Array, action: jax.Array) -> replay.Row:
        """What is not used is stored with no columns."""
        state = timestep.state if self.settings.critic_input == "state" else timestep.state[:, :0]
        neurons = timestep.neurons if self.job.loss.reads_neurons else timestep.neurons[:, :0]
        return replay.Row(
            timestep.obs, state, hidden, action, timestep.reward,
            timestep.first, timestep.last, timestep.terminated, neurons, timestep.has_neurons,
        )  # fmt: skip
