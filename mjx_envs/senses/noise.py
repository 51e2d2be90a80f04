"""Gaussian noise on the senses and on the commands, as a wrapper."""

from typing import Any

import jax
import jax.numpy as jnp

from mjx_envs.core.env import Env, Timestep, is_off
from mjx_envs.tasks.tracking.settings import TaskSettings
from mjx_envs.tasks.tracking.setup import TrackingSetup


class Noisy:
    """`sensory` is a deviation per scaled observation; `motor` a share of the control range."""

    def __init__(self, env: Env, sensory: jax.Array, motor: float):
        self.env = env
        self.spec = env.spec
        self.sensory = sensory
        self.motor = motor

    def reset(self, key: jax.Array, num_envs: int) -> tuple[Any, Timestep]:
        env_key, sensory_key = jax.random.split(key)
        state, timestep = self.env.reset(env_key, num_envs)
        return state, self._blur(timestep, sensory_key)

    def step(self, state: Any, action: jax.Array, key: jax.Array) -> tuple[Any, Timestep]:
        env_key, sensory_key, motor_key = jax.random.split(key, 3)
        # Actions span 2, from −1 to 1.
        shaken = action + 2 * self.motor * jax.random.normal(motor_key, action.shape)
        state, timestep = self.env.step(state, shaken, env_key)
        return state, self._blur(timestep, sensory_key)

    def describe(self, state: Any) -> dict[str, jax.Array]:
        return self.env.describe(state)  # type: ignore[attr-defined]

    def _blur(self, timestep: Timestep, key: jax.Array) -> Timestep:
        noise = self.sensory * jax.random.normal(key, timestep.obs.shape)
        return timestep._replace(obs=timestep.obs + noise)


def with_noise(env: Env, setup: TrackingSetup, settings: TaskSettings) -> Env:
    usual = {sense.name: settings.sensory_noise for sense in settings.senses} | {"camera": 0}
    levels = [usual[s.name] if s.noise is None else s.noise for s in settings.senses]
    if all(map(is_off, [*levels, settings.motor_noise])):
        return env
    per_sense = zip(setup.senses, levels, strict=True)
    sensory = jnp.concatenate([jnp.full(len(sense.names), level) for sense, level in per_sense])
    return Noisy(env, sensory, settings.motor_noise)
