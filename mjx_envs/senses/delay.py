"""Makes a sense's values arrive late."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from mjx_envs.core.moment import Moment
from mjx_envs.senses.channel import Channel


class DelayState(NamedTuple):
    sense: Any
    line: jax.Array  # [commands, values]: what is on its way, oldest first


class Delay:
    """A delay of `steps` physics steps, where a command lasts `repeat` of them.

    Whole commands are waited out in a line of values. For the rest, the task hands over a moment
    from `lag` physics steps before the present.
    """

    def __init__(self, channel: Channel, steps: int, repeat: int):
        self.channel = channel
        self.steps = steps
        self.commands, self.lag = divmod(steps, repeat)

    def init(self, moment: Moment) -> DelayState:
        line = jnp.zeros((self.commands, len(self.channel.names)))
        return DelayState(self.channel.init(moment), line)

    def step(self, state: DelayState, moment: Moment, key: jax.Array) -> tuple[Any, jax.Array]:
        sense, values = self.channel.step(state.sense, moment, key)
        line = jnp.concatenate([state.line, values[None]])
        return DelayState(sense, line[1:]), line[0]
