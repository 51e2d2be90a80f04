"""Counts where an agent has been, as a wrapper."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.env import Env, Timestep, Wrapper
from mjx_envs.tasks.exploration_settings import Box

VISITS, BINS = "task/visit_count", 35


class Mapped(Wrapper):
    """Adds a metric [y, x] over `area`. `locate` gives each environment's place from its state."""

    def __init__(self, env: Env, locate: Callable[[Any], jax.Array], area: Box):
        super().__init__(env)
        self.locate = locate
        self.low, self.high = np.array(area, np.float32)

    def reset(self, key: jax.Array, num_envs: int) -> tuple[Any, Timestep]:
        return self._counted(*self.env.reset(key, num_envs))

    def step(self, state: Any, action: jax.Array, key: jax.Array) -> tuple[Any, Timestep]:
        return self._counted(*self.env.step(state, action, key))

    def _counted(self, state: Any, seen: Timestep) -> tuple[Any, Timestep]:
        bins = jnp.floor(BINS * (self.locate(state) - self.low) / (self.high - self.low))
        across, up = (bins.T[..., None] == np.arange(BINS)) & ~seen.first[:, None]
        visits = jnp.sum(up[:, :, None] & across[:, None], 0)
        return state, seen._replace(metrics=seen.metrics | {VISITS: visits})
