"""The environment seam: all that a learner knows of a task."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np


@dataclass(frozen=True)
class ActionSet:
    """On/off patterns. An action is a whole number, whose bit i is switch i."""

    effects: np.ndarray  # [patterns, axes]; the displacement that each one causes
    starts: tuple[int, ...]  # the step of training at which each stage begins, from 0
    available: np.ndarray  # [stages, patterns]


class ImageSpec(NamedTuple):
    """Where an image lies among the observations, flat and within [0, 1]."""

    shape: tuple[int, int, int] = (0, 0, 0)  # height, width, channels
    start: int = 0

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + math.prod(self.shape))


@dataclass(frozen=True)
class EnvSpec:
    obs_size: int
    state_size: int
    action_size: int  # every action lies in [-1, 1]
    action_leverage: np.ndarray  # [actions, actions]; stretches the directions that matter
    neuron_count: int
    episode_steps: int  # no episode has more actions than this
    actions: ActionSet | None = None  # if given, an action is a pattern of `action_size` switches
    obs_range: tuple[float, float] = (-3.0, 3.0)  # where observations mostly lie
    image: ImageSpec = ImageSpec()  # noqa: RUF009

    @property
    def vector_size(self) -> int:
        """The observations that are not pixels."""
        return self.obs_size - math.prod(self.image.shape)


class Timestep(NamedTuple):
    """One moment of every environment, and the reward for arriving there."""

    obs: jax.Array  # [envs, obs_size]
    state: jax.Array  # [envs, state_size]; what only the simulator knows, for critics
    reward: jax.Array  # [envs]; zero where `first`
    cost: jax.Array  # [envs]; a smooth loss to differentiate; zero where `first`
    first: jax.Array  # [envs]; an episode starts here
    last: jax.Array  # [envs]; an episode ends here, for any reason
    terminated: jax.Array  # [envs]; it ends by failure and not by a time limit
    neurons: jax.Array  # [envs, neuron_count]; recorded at this moment of the movement
    has_neurons: jax.Array  # [envs]
    metrics: dict[str, jax.Array]  # names that end in `_count` add up over a log period


class Env(Protocol):
    """Pure functions over a batch.

    The step after a `last` one ignores its action and gives the `first` of a new episode.
    So a learner sees the real final observation, and can bootstrap past a time limit.
    """

    spec: EnvSpec

    def reset(self, key: jax.Array, num_envs: int) -> tuple[Any, Timestep]: ...

    def step(self, state: Any, action: jax.Array, key: jax.Array) -> tuple[Any, Timestep]: ...


def select(chosen: jax.Array, these: Any, others: Any) -> Any:
    """Per environment, `these` where chosen and `others` elsewhere."""
    return jax.tree.map(
        lambda a, b: jnp.where(chosen.reshape(-1, *[1] * (a.ndim - 1)), a, b), these, others
    )


def switches_of(action: Any, count: int) -> Any:
    """[..., count]: which switches a pattern turns on. Takes NumPy's arrays or JAX's."""
    return (action[..., None] >> np.arange(count)) & 1 == 1


def is_off(level: Any) -> bool:
    """Whether a weight is a plain zero. One that a sweep traces may be anything."""
    return isinstance(level, int | float) and level == 0
