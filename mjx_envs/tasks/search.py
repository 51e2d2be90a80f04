"""A search for an unseen target, which alone pays, past a region where the senses are noise."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.env import Env, Timestep, Wrapper
from mjx_envs.tasks.tracking import rewards
from mjx_envs.tasks.tracking.env import TrackingState, TrackingTask
from mjx_envs.tasks.tracking.rig import Rig
from mjx_envs.tasks.visits import Mapped

# As uniform noise, this is about as large as the scaled senses.
NOISE_RANGE = 2.0


class Search(Wrapper):
    def __init__(self, rig: Rig, settings: Any, staggered: bool = True):
        self.center, self.axes = np.array(rig.data.center), np.array(rig.data.axes)
        goal = self.center + np.array(settings.goal) @ self.axes
        self.task = TrackingTask(
            rig, settings, goals=lambda _, count: jnp.tile(goal, (count, 1)), staggered=staggered
        )
        self.settings = settings
        super().__init__(self.task)

    def place(self, state: TrackingState) -> jax.Array:
        """Of the marker, in the plane of the task: [envs, 2]."""
        offset = self.task.moment(state.episodes).marker[:, 0] - self.center
        return jnp.sum(offset[:, None] * np.linalg.pinv(self.axes).T, -1)

    def reset(self, key: jax.Array, num_envs: int) -> tuple[TrackingState, Timestep]:
        return self._paid(*self.task.reset(key, num_envs))

    def step(
        self, state: TrackingState, action: jax.Array, key: jax.Array
    ) -> tuple[TrackingState, Timestep]:
        task_key, noise_key = jax.random.split(key)
        state, seen = self._paid(*self.task.step(state, action, task_key))
        noise = jax.random.uniform(noise_key, seen.obs.shape, minval=-1)
        is_pixel = np.zeros(self.spec.obs_size, bool)
        is_pixel[self.spec.image.columns] = True
        noise = jnp.where(is_pixel, jnp.abs(noise), NOISE_RANGE * noise)
        return state, seen._replace(obs=jnp.where(self._is_noisy(state)[:, None], noise, seen.obs))

    def _is_noisy(self, state: TrackingState) -> jax.Array:
        offset = self.place(state) - np.array(self.settings.noisy_center)
        return jnp.linalg.norm(offset, axis=-1) < self.settings.noisy_radius

    def _paid(self, state: TrackingState, seen: Timestep) -> tuple[TrackingState, Timestep]:
        moment, settings = seen.moment, self.settings
        miss = jnp.linalg.norm(moment.error[:, 0], axis=-1)
        found = (miss <= settings.success_radius) & ~seen.first
        added = sum(rewards.added_terms(moment, settings).values())
        reward = found + ~seen.first * (added - self.task.effort(moment))
        metrics = {name: x for name, x in seen.metrics.items() if name != "reward/tracking"}
        metrics |= {
            "task/reward": reward.mean(),
            "task/found_count": found.sum(),
            "task/success_count": jnp.sum(found & seen.last),
            "task/noisy_count": self._is_noisy(state).sum(),
        }
        return state, seen._replace(reward=reward, costs={"task": -reward}, metrics=metrics)


def make_search(rig: Rig, settings: Any, staggered: bool) -> Env:
    search = Search(rig, settings, staggered)
    return Mapped(search.task.noisy(search), search.place, settings.mapped_territory.area)
