"""Gaussian noise on the senses and on the commands, as a wrapper."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from mjx_envs.core.env import Env, Timestep, Wrapper
from mjx_envs.core.settings import is_off
from mjx_envs.senses.channel import Channel


class Noise(Wrapper):
    """`sensory` is a deviation per scaled observation; `motor` a share of the control range."""

    def __init__(self, env: Env, sensory: jax.Array, motor: float):
        super().__init__(env)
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

    def _blur(self, timestep: Timestep, key: jax.Array) -> Timestep:
        noise = self.sensory * jax.random.normal(key, timestep.obs.shape)
        return timestep._replace(obs=timestep.obs + noise)


def with_noise(env: Env, channels: Sequence[Channel], sensory: float, motor: float) -> Env:
    """`sensory` is for each sense, but the camera, that has no level of its own."""
    levels = []
    for sense in (channel.sense for channel in channels):
        usual = sensory if sense.has_usual_noise else 0
        levels.append(usual if sense.noise is None else sense.noise)
    if all(map(is_off, [*levels, motor])):
        return env
    per_sense = zip(channels, levels, strict=True)
    return Noise(env, jnp.concatenate([jnp.full(len(c.names), x) for c, x in per_sense]), motor)
