"""A task as two pure functions, for people who write their own training loop."""

from typing import Any

import jax

from mjx_envs.core.env import Env, Timestep
from mjx_envs.core.errors import MotorloopError


class Body:
    """A batch of bodies at their task, as `make_body` gives it.

    Both methods are pure, so they work under `jax.jit`, `jax.lax.scan` and `jax.grad`.

    Attributes:
        obs_size: How many values the senses give.
        obs_names: Their names.
        action_size: How many muscles there are.
        episode_steps: The most actions that an episode can have.
        period: The seconds from one action to the next.
    """

    def __init__(self, env: Env):
        self._env = env
        self.obs_size, self.obs_names = env.spec.obs_size, env.spec.obs_names
        self.action_size = env.spec.action_size
        self.episode_steps, self.period = env.spec.episode_steps, env.spec.period

    def reset(self, key: jax.Array, num_envs: int = 1) -> tuple[Any, Timestep]:
        """Begin an episode in each of `num_envs` environments; gives their state and a `Timestep`.

        Under `jax.jit`, `num_envs` must be static.
        """
        state, seen = self._env.reset(key, num_envs)
        return state, seen

    def step(self, state: Any, action: jax.Array, key: Any = None) -> tuple[Any, Timestep]:
        """Apply one action, and give the next state and `Timestep`.

        An environment whose episode has ended ignores its action and begins another.

        Args:
            state: From `reset` or `step`.
            action: [envs, action_size], where −1 to 1 spans each muscle's range of commands.
            key: For noise and for new episodes. Without it, every step draws the same ones.
        """
        is_pattern = self._env.spec.actions is not None
        shape = (len(state.ended),) + (self.action_size,) * (not is_pattern)
        if jax.numpy.shape(action) != shape:
            raise MotorloopError(f"an action has shape {shape}, not {jax.numpy.shape(action)}")
        return self._env.step(state, action, jax.random.PRNGKey(0) if key is None else key)
