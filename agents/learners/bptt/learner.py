"""Backpropagation of the task's cost through the body, over truncated windows."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from agents.core import optimiser
from agents.core.metrics import Metrics, summarise
from agents.core.optimiser import Trained
from agents.core.policy import Params
from agents.learners.bptt.clipping import clip_each
from agents.learners.bptt.settings import BpttSettings
from agents.learners.learner import Job
from mjx_envs.core.env import Timestep


class Experience(NamedTuple):
    """Carried from one window to the next, without its gradient."""

    env: Any
    timestep: Timestep
    hidden: jax.Array


class State(NamedTuple):
    actor: Trained
    experience: Experience
    key: jax.Array


def _carried(timestep: Timestep) -> Timestep:
    """Without the critics' state, which is then never computed."""
    return timestep.carried()._replace(state=jnp.zeros((len(timestep.obs), 0)))


class Bptt:
    def __init__(self, job: Job, settings: BpttSettings):
        self.job = job
        self.settings = settings

    def init(self, key: jax.Array) -> State:
        job, (key, env_key, actor_key) = self.job, jax.random.split(key, 3)
        env, timestep = job.env.reset(env_key, job.num_envs)
        hidden = jnp.tile(job.controller.initial_state(), (job.num_envs, 1))
        actor = optimiser.start(job.first_params(actor_key))
        return State(actor, Experience(env, _carried(timestep), hidden), key)

    def policy(self, state: State) -> Params:
        return state.actor.params

    def loss(
        self, params: Params, experience: Experience, key: jax.Array
    ) -> tuple[jax.Array, tuple[Experience, Metrics]]:
        """The mean cost over one window, plus the penalties."""

        job = self.job

        def control_step(before: Experience, key: jax.Array) -> tuple[Experience, Any]:
            seen = before.timestep
            activity = job.controller.step(params, seen.obs, before.hidden, seen.first, key)
            with jax.named_scope("task"):
                env, after = job.env.step(before.env, activity.action, key)
            carried = Experience(env, _carried(after), activity.hidden)
            if (limit := self.settings.max_step_gradient) is not None:
                # The loss is a mean over the steps and the environments.
                carried = clip_each(
                    carried, limit / (self.settings.window * job.num_envs), len(seen.obs)
                )
            return carried, (activity, seen, after)

        keys = jax.random.split(key, self.settings.window + 1)
        experience, (activity, seen, after) = jax.lax.scan(control_step, experience, keys[1:])
        with jax.named_scope("actor"):
            loss, terms = job.loss(params, activity, seen, keys[0], after=after)
        metrics = {**summarise(after.metrics), **terms, "learner/cost": after.cost.mean()}
        return loss, (experience, metrics)

    def train_step(self, state: State) -> tuple[State, Metrics]:
        settings = self.settings
        key, window_key = jax.random.split(state.key)
        gradients, (experience, metrics) = jax.grad(self.loss, has_aux=True)(
            state.actor.params, state.experience, window_key
        )
        with jax.named_scope("actor"):
            rate = settings.learning_rate * optimiser.decay(settings, state.actor.adam.count)
            if self.job.start is not None:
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
