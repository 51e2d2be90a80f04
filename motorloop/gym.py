"""Any task as a Gymnasium environment."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import jax
import numpy as np

from mjx_envs.errors import MotorloopError
from mjx_envs.protocol import Env, Timestep
from motorloop.compilation import cache_on_disk
from motorloop.config.loading import DEFAULT_CONFIG, PATH_KEYS, Request
from motorloop.config.parsing import read_overrides
from motorloop.tasks.registry import open_problem
from motorloop.terminal import Terminal


class GymEnv(gymnasium.Env):
    def __init__(self, env: Env):
        largest = np.finfo(np.float32).max
        self.observation_space = gymnasium.spaces.Box(-largest, largest, (env.spec.obs_size,))
        self.action_space = gymnasium.spaces.Box(-1, 1, (env.spec.action_size,))
        self._reset = jax.jit(partial(env.reset, num_envs=1))
        self._step = jax.jit(env.step)
        self._state: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, timestep = self._reset(self._key())
        return self._seen(jax.device_get(timestep))

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("call reset() before the first step of an episode")
        action = np.asarray(action, self.action_space.dtype)
        if action.shape != self.action_space.shape:
            raise MotorloopError(
                f"an action has shape {self.action_space.shape}, not {action.shape}"
            )
        state, timestep = self._step(self._state, action[None], self._key())
        timestep = jax.device_get(timestep)
        last, terminated = bool(timestep.last[0]), bool(timestep.terminated[0])
        self._state = None if last else state
        obs, info = self._seen(timestep)
        return obs, float(timestep.reward[0]), terminated, last and not terminated, info

    def _key(self) -> np.ndarray:
        return self.np_random.integers(2**32, size=2, dtype=np.uint32)

    def _seen(self, timestep: Timestep) -> tuple[np.ndarray, dict[str, Any]]:
        return np.array(timestep.obs[0]), {k: v.item() for k, v in timestep.metrics.items()}


def make_env(config: str | Path = DEFAULT_CONFIG, overrides: Iterable[str] = ()) -> GymEnv:
    """The training task of a config, with its noise, as one environment."""
    words = [overrides] if isinstance(overrides, str) else overrides
    resolved = Request.read(config, read_overrides(words, PATH_KEYS)).resolve(accelerator=False)
    cache_on_disk()
    return GymEnv(open_problem(resolved, None, Terminal().say).env(resolved))
