"""The environment seam: all that a learner knows of a task."""

import math
from abc import ABC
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
    """The sizes of a task, and what its numbers mean."""

    obs_size: int
    state_size: int
    action_size: int  # every action lies in [-1, 1]
    action_leverage: np.ndarray  # [actions, actions]; stretches the directions that matter
    episode_steps: int  # no episode has more actions than this
    actions: ActionSet | None = None  # if given, an action is a pattern of `action_size` switches
    obs_range: tuple[float, float] = (-3.0, 3.0)  # where observations mostly lie
    image: ImageSpec = ImageSpec()  # noqa: RUF009
    obs_names: tuple[str, ...] = ()  # as "sense/value", where the task has senses
    period: float = 1.0  # seconds from one action to the next; 1 in a task without a clock
    command_scale: float = 1.0  # a factor that brings the commands that it needs to a common size
    corrects: bool = False  # an action is added to commands that the task supplies

    @property
    def noise_scale(self) -> float:
        """A factor on noise that is stated for one draw every 10 ms. More draws cancel more."""
        return (0.01 / self.period) ** 0.5

    @property
    def vector_size(self) -> int:
        """The observations that are not pixels."""
        return self.obs_size - math.prod(self.image.shape)


class Timestep(NamedTuple):
    """One moment of every environment, and the reward for arriving there.

    Attributes:
        obs: What the controller senses, scaled to the order of 1, [envs, obs_size].
        state: What only the simulator knows, for critics, [envs, state_size].
        reward: [envs]; zero where `first`.
        costs: The named parts of `cost`, such as "tracking" and "effort".
        first: [envs]; an episode starts here.
        last: [envs]; an episode ends here, for any reason.
        terminated: [envs]; it ends by failure and not by a time limit.
        neurons: What was recorded at this moment of the movement, [envs, neurons].
        has_neurons: [envs].
        metrics: Scalars to log. Those whose names end in `_count` add up over a log period.
        moment: In a task with a body, a `Moment` whose arrays have the environments first.
    """

    obs: jax.Array
    state: jax.Array
    reward: jax.Array
    costs: dict[str, jax.Array]
    first: jax.Array
    last: jax.Array
    terminated: jax.Array
    neurons: jax.Array
    has_neurons: jax.Array
    metrics: dict[str, jax.Array]
    moment: Any = None

    @property
    def cost(self) -> jax.Array:
        """A smooth loss to differentiate, [envs]; zero where `first`."""
        return sum(self.costs.values(), jnp.zeros_like(self.reward))

    def carried(self) -> "Timestep":
        """Without `costs`, `metrics` and `moment`, which a learner need not keep in its state."""
        return self._replace(costs={}, metrics={}, moment=None)


class Env(Protocol):
    """Pure functions over a batch.

    The step after a `last` one ignores its action and gives the `first` of a new episode.
    So a learner sees the real final observation, and can bootstrap past a time limit.
    """

    spec: EnvSpec

    def reset(self, key: jax.Array, num_envs: int) -> tuple[Any, Timestep]: ...

    def step(self, state: Any, action: jax.Array, key: jax.Array) -> tuple[Any, Timestep]: ...

    def describe(self, state: Any) -> dict[str, jax.Array]:
        """Arrays [envs, ...] to save: `success`, and any others, such as `position` and `goal`."""
        ...

    def to_ctrl(self, action: jax.Array) -> jax.Array:
        """An action, as a rollout stores it."""
        ...


class Wrapper(ABC):  # noqa: B024
    """Changes some of what an environment does, and passes the rest on."""

    def __init__(self, env: Env):
        self.env = env
        self.spec = env.spec

    def reset(self, key: jax.Array, num_envs: int) -> tuple[Any, Timestep]:
        return self.env.reset(key, num_envs)

    def step(self, state: Any, action: jax.Array, key: jax.Array) -> tuple[Any, Timestep]:
        return self.env.step(state, action, key)

    def describe(self, state: Any) -> dict[str, jax.Array]:
        return self.env.describe(state)

    def to_ctrl(self, action: jax.Array) -> jax.Array:
        return self.env.to_ctrl(action)


def select(chosen: jax.Array, these: Any, others: Any) -> Any:
    """Per environment, `these` where chosen and `others` elsewhere."""
    return jax.tree.map(
        lambda a, b: jnp.where(chosen.reshape(-1, *[1] * (a.ndim - 1)), a, b), these, others
    )


def switches_of(action: Any, count: int) -> Any:
    """[..., count]: which switches a pattern turns on. Takes NumPy's arrays or JAX's."""
    return (action[..., None] >> np.arange(count)) & 1 == 1
