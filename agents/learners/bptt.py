"""Backpropagation of the task's cost through the body, over truncated windows."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from agents.core import optimiser
from agents.core.learner import Metrics, summarise
from agents.core.optimiser import Trained
from agents.core.settings import BpttSettings, ControllerSettings, PenaltySettings
from agents.networks.controller import Controller, Params
from agents.terms import penalise
from mjx_envs.core.env import Env, Timestep


class Experience(NamedTuple):
    """Carried from one window to the next, without its gradient."""

    env: Any
    timestep: Timestep
    hidden: jax.Array


class State(NamedTuple):
    actor: Trained
    experience: Experience
    key: jax.Array


class Bptt:
    def __init__(
        self,
        env: Env,
        num_envs: int,
        settings: BpttSettings,
        controller: ControllerSettings,
        penalties: PenaltySettings,
        start: Params | None = None,
    ):
        self.start = start
        self.env = env
        self.num_envs = num_envs
        self.settings = settings
        self.penalties = penalties
        self.actor = Controller(controller, env.spec.action_size)

    def init(self, key: jax.Array) -> State:
        key, env_key, actor_key = jax.random.split(key, 3)
        env, timestep = self.env.reset(env_key, self.num_envs)
        hidden = jnp.zeros((self.num_envs, self.actor.settings.units))
        actor = optimiser.start(
            self.start or self.actor.new_params(actor_key, self.env.spec.obs_size)
        )
        return State(actor, Experience(env, timestep._replace(metrics={}), hidden), key)

    def policy(self, state: State) -> Params:
        return state.actor.params

    def loss(
        self, params: Params, experience: Experience, key: jax.Array
    ) -> tuple[jax.Array, tuple[Experience, Metrics]]:
        """The mean cost over one window, plus the penalties."""

        def control_step(before: Experience, key: jax.Array) -> tuple[Experience, Any]:
            seen = before.timestep
            activity = self.actor.step(params, seen.obs, before.hidden, seen.first)
            with jax.named_scope("task"):
                env, timestep = self.env.step(before.env, jnp.tanh(activity.mean), key)
            after = Experience(env, timestep._replace(metrics={}), activity.hidden)
            return after, (
                activity,
                seen.neurons,
                seen.has_neurons,
                timestep.cost,
                timestep.metrics,
            )

        keys = jax.random.split(key, self.settings.window + 1)
        experience, (activity, neurons, has_neurons, cost, env_metrics) = jax.lax.scan(
            control_step, experience, keys[1:]
        )
        with jax.named_scope("actor"):
            everywhere = jnp.ones_like(has_neurons)
            penalty, terms = penalise(
                self.penalties,
                self.actor,
                params,
                activity,
                neurons,
                has_neurons,
                everywhere,
                keys[0],
            )
        metrics = {**summarise(env_metrics), **terms, "learner/cost": cost.mean()}
        return cost.mean() + penalty, (experience, metrics)

    def train_step(self, state: State) -> tuple[State, Metrics]:
        settings = self.settings
        key, window_key = jax.random.split(state.key)
        gradients, (experience, metrics) = jax.grad(self.loss, has_aux=True)(
            state.actor.params, state.experience, window_key
        )
        with jax.named_scope("actor"):
            rate = settings.learning_rate * optimiser.decay(settings, state.actor.adam.count)
            if self.start:
                rate *= optimiser.ease_in(state.actor.adam.count)
            actor, norm = optimiser.descend(
                state.actor, gradients, rate, settings.max_gradient_norm
            )
        usable = jnp.isfinite(norm)
        metrics = {
            **metrics,
            "learner/gradient_norm": jnp.where(usable, norm, 0),
            "learner/update_count": usable.astype(jnp.int32),
            "learner/skipped_count": (~usable).astype(jnp.int32),
        }
        return State(actor, experience, key), metrics
