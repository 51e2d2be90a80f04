"""Gaussian noise on the senses and on the commands, as a wrapper."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.env import Env, Timestep, Wrapper
from mjx_envs.core.settings import is_off
from mjx_envs.senses.channel import Channel


class Noise(Wrapper):
    """`sensory` is a deviation per scaled observation, and `motor` a share of the control range.

    `signal` is a share of the command itself, whose zero is `silent`, or `silent(state)`.
    """

    def __init__(
        self, env: Env, sensory: jax.Array, motor: float, signal: float = 0.0, silent: Any = -1.0
    ):
        super().__init__(env)
        self.sensory, self.motor, self.signal, self.silent = sensory, motor, signal, silent

    def reset(self, key: jax.Array, num_envs: int) -> tuple[Any, Timestep]:
        env_key, sensory_key = jax.random.split(key)
        state, timestep = self.env.reset(env_key, num_envs)
        return state, self._blur(timestep, sensory_key)

    def step(self, state: Any, action: jax.Array, key: jax.Array) -> tuple[Any, Timestep]:
        env_key, sensory_key, motor_key = jax.random.split(key, 3)
        # Actions span 2, from −1 to 1.
        shaken = action + 2 * self.motor * jax.random.normal(motor_key, action.shape)
        if not is_off(self.signal):
            share = self.signal * self.spec.noise_scale
            draws = jax.random.normal(jax.random.fold_in(motor_key, 1), action.shape)
            silent = self.silent(state) if callable(self.silent) else self.silent
            shaken += share * (action - silent) * draws
        state, timestep = self.env.step(state, shaken, env_key)
        return state, self._blur(timestep, sensory_key)

    def _blur(self, timestep: Timestep, key: jax.Array) -> Timestep:
        noise = self.sensory * jax.random.normal(key, timestep.obs.shape)
        return timestep._replace(obs=timestep.obs + noise)


def with_noise(
    env: Env, channels: Sequence[Channel], task: Any, ctrl_range: np.ndarray, fed: Any = None
) -> Env:
    """`task.sensory_noise` is for each sense, but the camera, that has no level of its own.

    `fed` gives, from a state, the commands to which the actions are corrections.
    """
    levels = []
    for sense in (channel.sense for channel in channels):
        usual = task.sensory_noise if sense.has_usual_noise else 0
        levels.append(usual if sense.noise is None else sense.noise)
    if all(map(is_off, [*levels, task.motor_noise, task.signal_noise])):
        return env
    per_sense, (low, high) = zip(channels, levels, strict=True), ctrl_range.T
    sensory = jnp.concatenate([jnp.full(len(channel.names), x) for channel, x in per_sense])
    silent = (lambda state: 2 * fed(state) / (low - high)) if fed else (low + high) / (low - high)
    return Noise(env, sensory, task.motor_noise, task.signal_noise, silent)
