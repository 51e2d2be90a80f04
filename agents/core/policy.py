"""A deterministic policy, as evaluations and users run it."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

Params = Any


class Picture(NamedTuple):
    """An image for a run's report, which shows it under `title`."""

    title: str
    caption: str
    pixels: np.ndarray  # [height, width, 3], within [0, 1]
    tag: str = ""  # in TensorBoard; by default, the name of its file


class Acting(ABC):
    """Its state is one vector for each environment. Any recurrent controller's comes first."""

    state_size: int
    controller: Any = None  # the `Controller` inside it, if it has one

    @abstractmethod
    def new_params(self, key: jax.Array) -> Params: ...

    @abstractmethod
    def act(self, params: Params, obs: jax.Array, hidden: jax.Array, changes: Any = None) -> Any:
        """Over a batch: the action, the activity to record, and the next state."""

    def initial_state(self) -> jax.Array:
        """One environment's, at the start of an episode."""
        return jnp.zeros(self.state_size)

    def param_shapes(self) -> Params:
        return jax.eval_shape(self.new_params, np.zeros(2, np.uint32))

    def controller_params(self, params: Params) -> Params:
        return params

    def facts(self, params: Params) -> dict[str, float]:
        """Numbers about the parameters, which are logged with each evaluation."""
        return {}

    def arrays(self, params: Params) -> dict[str, np.ndarray]:
        """Arrays to save beside the rollouts."""
        return {}

    def competes_from(self, params: Params) -> int:
        """Checkpoints from before this step faced another task, and cannot be the best."""
        return 0
