"""Turns moments into the controller's observation: each sense, delayed and scaled."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.env import select
from mjx_envs.senses.channel import Channel
from mjx_envs.senses.delay import Delay
from mjx_envs.tasks.tracking.calibration import Scaling

# A runaway limb must not flood the networks before its episode ends.
OBSERVATION_LIMIT = 100.0


class Observer:
    def __init__(
        self, channels: Sequence[Channel], scaling: Scaling, delays: Sequence[int], repeat: int
    ):
        """`delays` are in physics steps, of which a command lasts `repeat`."""
        pairs = zip(channels, delays, strict=True)
        self.senses = [Delay(channel, steps, repeat) for channel, steps in pairs]
        self.lags = [sense.lag for sense in self.senses]
        self.scaling = scaling
        self.arrivals = np.repeat(delays, [len(channel.names) for channel in channels])

    def observe(
        self, states: Any, moments: Sequence[Any], age: jax.Array, key: jax.Array
    ) -> tuple[Any, jax.Array]:
        """The senses' next states, and values that are zero until their first signal arrives.

        `moments` are by lag. The senses start afresh where `age` is 0, or if `states` is None.
        """
        keys, after, values = jax.random.split(key, (len(self.senses), len(age))), [], []
        for index, sense in enumerate(self.senses):
            moment = moments[sense.lag]
            fresh = jax.vmap(sense.init)(moment)
            before = fresh if states is None else select(age == 0, fresh, states[index])
            state, sensed = jax.vmap(sense.step)(before, moment, keys[index])
            after.append(state)
            values.append(sensed)
        obs = self.scaling.apply(jnp.concatenate(values, -1))
        arrived = age[:, None] >= self.arrivals
        return after, jnp.where(arrived, jnp.clip(obs, -OBSERVATION_LIMIT, OBSERVATION_LIMIT), 0)
