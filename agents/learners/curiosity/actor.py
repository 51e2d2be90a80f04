"""A policy that reads a forward model's memory."""

from typing import Any

import jax
import jax.numpy as jnp

from agents.core.policy import Acting, Params
from agents.learners.curiosity.bayesian import BayesianModel
from agents.learners.curiosity.forward import ForwardModel
from agents.learners.curiosity.latent import LatentModel
from agents.learners.curiosity.senses import Sensed
from agents.learners.curiosity.settings import BayesianCuriositySettings, CuriositySettings
from agents.learners.pixels import frames
from agents.learners.pixels.networks import Head
from agents.networks.controller import Activity
from mjx_envs.core.env import EnvSpec
from mjx_envs.core.errors import MotorloopError


def check_foresight(settings: CuriositySettings, spec: EnvSpec) -> None:
    side = spec.image.shape[0]
    if side % 4:
        raise MotorloopError(
            f"the forward model doubles an image twice, so it cannot predict one of {side}×{side}; "
            f"use a size of {side // 4 * 4} or {side // 4 * 4 + 4}"
        )
    if isinstance(settings, BayesianCuriositySettings) and settings.look_ahead > spec.episode_steps:
        raise MotorloopError(
            f"learner.look_ahead={settings.look_ahead} is past the end of an episode, "
            f"which has {spec.episode_steps} steps"
        )


class CuriousActor(Acting):
    """Its state is the model's carry, then the previous action. Zeros begin an episode."""

    def __init__(self, settings: CuriositySettings, spec: EnvSpec):
        kind: Any = (
            BayesianModel if isinstance(settings, BayesianCuriositySettings) else LatentModel
        )
        self.model: ForwardModel = kind(settings, spec)
        self.spec = spec
        self.sees = spec.vector_size < spec.obs_size
        self.width = settings.width
        self.head = Head(settings.layers, 2 * spec.action_size)
        self.state_size = self.model.carry_size + spec.action_size

    def new_params(self, key: jax.Array) -> Params:
        head_key, model_key = jax.random.split(key)
        obs, previous = (
            jnp.zeros((1, 1, self.spec.obs_size)),
            jnp.zeros((1, 1, self.spec.action_size)),
        )
        return {
            "params": self.head.init(head_key, jnp.zeros(self.width)),
            "model": self.model.new_params(model_key, self.sensed(obs, previous)),
        }

    def sensed(self, obs: jax.Array, previous: jax.Array) -> Sensed:
        return Sensed(*frames.split(self.spec, obs), previous)

    def decide(self, head: Params, features: jax.Array) -> Activity:
        mean, spread = jnp.split(jnp.asarray(self.head.apply(head, features)), 2, -1)
        return Activity(features, features[..., :0], features[..., :0], features, mean, spread)

    def step(
        self, params: Params, obs: jax.Array, state: jax.Array, key: jax.Array | None = None
    ) -> tuple[Activity, jax.Array]:
        """One moment, and the model's next carry."""
        carry, previous = jnp.split(state, [self.model.carry_size], -1)
        sensed = self.sensed(obs[None], previous[None])
        features, carry = self.model.remember(params["model"], sensed, carry, key)
        return self.decide(params["params"], features[0]), carry

    def act(self, params: Params, obs: jax.Array, hidden: jax.Array, changes: Any = None) -> Any:
        with jax.default_matmul_precision("highest"):
            activity, carry = self.step(params, obs, hidden)
        action = jnp.tanh(activity.mean)
        return action, activity.units, jnp.hstack([carry, action])

    def film(self, params: Params, obs: jax.Array, moments: jax.Array) -> list[jax.Array]:
        """From an episode's `obs` [time, inputs]: frames, and what was predicted for them."""

        def replay(state: jax.Array, seen: jax.Array) -> tuple[jax.Array, Any]:
            action, features, state = self.act(params, seen[None], state)
            return state, (features, action)

        _, (features, actions) = jax.lax.scan(replay, jnp.zeros((1, self.state_size)), obs)
        planes = self.model.imagine(params["model"], features, actions)[..., 0]
        shown = jnp.maximum(moments, self.model.look_ahead)
        predicted = planes.transpose(3, 1, 2, 0)[shown - self.model.look_ahead]
        return [frames.split(self.spec, obs[shown])[0] / 255, predicted]
