"""What a term of the loss is given."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from agents.core.metrics import masked_mean
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.moment import Moment


@dataclass(frozen=True)
class Window:
    """One environment's stretch of steps, time first. It may run from one episode into the next.

    Attributes:
        params: The network's parameters, as its `step` gets them.
        read_out: The weights from the units to the muscles, [units, muscles].
        state: The network's state after each step, with time first in each of its arrays.
        activity: The units, [time, units].
        action: The deterministic command, from −1 to 1, [time, muscles].
        obs: What the network sensed, [time, inputs].
        neurons: The recorded neurons, [time, neurons]; they count where `has_neurons`.
        has_neurons: [time].
        mask: [time]; false in the padding after a replayed episode.
        continues: [time]; whether a row follows on from the one before. It is false at both the
            last and the first row of an episode, because the body restarts before the network.
        period: The seconds from one row to the next.
        command_scale: A factor that brings the commands that the movements need to about 0.15.
        regions: The network's areas, as `{name: slice}` of the units.
        key: For a term that draws random numbers.
    """

    params: Any
    read_out: jax.Array
    state: Any
    activity: jax.Array
    action: jax.Array
    obs: jax.Array
    neurons: jax.Array
    has_neurons: jax.Array
    mask: jax.Array
    continues: jax.Array
    period: float
    command_scale: float
    regions: dict[str, slice]
    key: jax.Array
    _moments: Moment | None
    # For the built-in terms.
    _controller: Any
    _all_params: Any
    _unrolled: Any

    @property
    def moments(self) -> Moment:
        """The body after each action, as a `Moment` whose arrays have time first.

        Only a learner that differentiates the physics, such as `bptt`, has them.
        """
        if self._moments is None:
            raise MotorloopError(
                "a term reads window.moments, which needs learner.name=bptt and a task with a "
                "body; under other learners, pay for movement with motorloop.add_reward"
            )
        return self._moments

    def mean(self, values: jax.Array) -> jax.Array:
        """The mean of `values` [time, ...] over everything, leaving out padding."""
        return masked_mean(values.reshape(len(values), -1).mean(1), self.mask)

    def diff(self, values: jax.Array, order: int = 1) -> jax.Array:
        """Like `jnp.diff` along time, but zero across a restart, and as long as `values`."""
        sound = jnp.ones_like(self.continues)
        for _ in range(order):
            values = jnp.diff(values, axis=0, prepend=values[:1])
            sound = self.continues & jnp.append(False, sound[:-1])
        return jnp.where(sound.reshape(-1, *[1] * (values.ndim - 1)), values, 0)
