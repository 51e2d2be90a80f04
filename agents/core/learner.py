"""The learner seam: all that the training loop knows of a learning method."""

from typing import Any, Protocol

import jax
import jax.numpy as jnp

from agents.networks.controller import Params

# Over a log period, names that end in `_count` are summed and the others averaged.
# All are scalars, but for a map of visits.
Metrics = dict[str, jax.Array]


class Acting(Protocol):
    """A deterministic policy, as evaluations and users run it."""

    @property
    def state_size(self) -> int: ...

    def param_shapes(self, obs_size: int) -> Params: ...

    def act(self, params: Params, obs: jax.Array, hidden: jax.Array) -> Any:
        """The action, the activity to record, and the next state."""
        ...


class Learner(Protocol):
    """All of its state is one pytree.

    The state's `experience` holds what belongs to the environments. Every array in there
    that has an environment axis has it first, which is how it is spread over devices.
    """

    num_envs: int

    @property
    def actor(self) -> Acting: ...

    def init(self, key: jax.Array) -> Any: ...

    def train_step(self, state: Any) -> tuple[Any, Metrics]:
        """Collect, store and update. Pure, and fixed in shape."""
        ...

    def policy(self, state: Any) -> Params:
        """The parameters of `actor`."""
        ...


def masked_mean(values: jax.Array, mask: jax.Array) -> jax.Array:
    return jnp.sum(jnp.where(mask, values, 0)) / jnp.maximum(mask.sum(), 1)


def is_count(name: str) -> bool:
    return name.endswith("_count")


def summarise(series: Metrics) -> Metrics:
    """Reduce metrics that have a leading time axis."""
    return {name: x.sum(0) if is_count(name) else x.mean(0) for name, x in series.items()}
