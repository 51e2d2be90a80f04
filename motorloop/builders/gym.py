"""Any task as a Gymnasium environment."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from functools import partial
from typing import Any

import gymnasium
import jax
import numpy as np

from mjx_envs.core.env import ActionSet, Env, Timestep
from mjx_envs.core.errors import MotorloopError
from motorloop.builders.forking import fork_error, is_forked


class ForkedEnv(gymnasium.Env):
    """Fails when it is used, since only then does a vector of them pass an error to its parent."""

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise fork_error()

    reset = step = _refuse
    observation_space = action_space = property(_refuse)


class GymEnv(gymnasium.Env, ABC):
    def __init__(self, env: Env):
        largest = np.finfo(np.float32).max
        self.observation_space = gymnasium.spaces.Box(-largest, largest, (env.spec.obs_size,))
        self._reset = jax.jit(partial(env.reset, num_envs=1))
        self._step = jax.jit(env.step)
        self._state: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        if is_forked():
            raise fork_error()
        super().reset(seed=seed)
        self._state, timestep = self._reset(self._key())
        return self._seen(jax.device_get(timestep))

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if is_forked():
            raise fork_error()
        if self._state is None:
            raise gymnasium.error.ResetNeeded("call reset() before the first step of an episode")
        state, timestep = self._step(self._state, self._accept(action)[None], self._key())
        timestep = jax.device_get(timestep)
        last, terminated = bool(timestep.last[0]), bool(timestep.terminated[0])
        self._state = None if last else state
        obs, info = self._seen(timestep)
        return obs, float(timestep.reward[0]), terminated, last and not terminated, info

    @abstractmethod
    def _accept(self, action: Any) -> np.ndarray: ...

    def _key(self) -> np.ndarray:
        return self.np_random.integers(2**32, size=2, dtype=np.uint32)

    def _seen(self, timestep: Timestep) -> tuple[np.ndarray, dict[str, Any]]:
        info = {name: value.item() for name, value in timestep.metrics.items() if not value.ndim}
        return np.array(timestep.obs[0]), info


class MuscleGymEnv(GymEnv):
    def __init__(self, env: Env):
        super().__init__(env)
        self.action_space = gymnasium.spaces.Box(-1, 1, (env.spec.action_size,))

    def _accept(self, action: Any) -> np.ndarray:
        action = np.asarray(action, self.action_space.dtype)
        if action.shape != self.action_space.shape:
            raise MotorloopError(
                f"an action has shape {self.action_space.shape}, not {action.shape}"
            )
        return action


class PatternGymEnv(GymEnv):
    """Its action set follows the schedule by its own steps, counted over all episodes."""

    def __init__(self, env: Env, actions: ActionSet):
        super().__init__(env)
        self.action_space = gymnasium.spaces.Discrete(len(actions.effects))
        self._actions = actions
        self._steps = 0

    @property
    def _available(self) -> np.ndarray:
        return self._actions.available[bisect_right(self._actions.starts, self._steps) - 1]

    def _accept(self, action: Any) -> np.ndarray:
        available, number = self._available, np.asarray(action)
        if number.shape or number.dtype.kind not in "iu" or not 0 <= number < len(available):
            raise MotorloopError(
                f"an action is a whole number from 0 to {len(available) - 1}, not {action!r:.80}"
            )
        if not available[number]:
            raise MotorloopError(
                f"action {number} is not available at step {self._steps:,}; "
                "info['action_mask'] marks those that are"
            )
        self._steps += 1
        return number.astype(np.int32)

    def _seen(self, timestep: Timestep) -> tuple[np.ndarray, dict[str, Any]]:
        obs, info = super()._seen(timestep)
        return obs, info | {"action_mask": self._available.astype(np.int8)}
