"""A search for an unseen target, which alone pays, past a region where the senses are noise."""

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.env import Timestep
from mjx_envs.tasks.exploration_settings import SearchSettings
from mjx_envs.tasks.reach import Reach
from mjx_envs.tasks.tracking import rewards
from mjx_envs.tasks.tracking.env import TrackingState

# As uniform noise, this is about as large as the scaled senses.
NOISE_RANGE = 2.0


class Search(Reach):
    settings: SearchSettings

    def place(self, state: TrackingState) -> jax.Array:
        """Of the marker, in the plane of the task: [envs, 2]."""
        offset = self.scene(state.episodes).marker[:, 0] - self.ring.center
        return jnp.sum(offset[:, None] * np.linalg.pinv(self.ring.axes).T, -1)

    def step(
        self, state: TrackingState, action: jax.Array, key: jax.Array
    ) -> tuple[TrackingState, Timestep]:
        task_key, noise_key = jax.random.split(key)
        state, seen = super().step(state, action, task_key)
        noise = jax.random.uniform(noise_key, seen.obs.shape, minval=-1)
        is_pixel = np.zeros(self.spec.obs_size, bool)
        is_pixel[self.spec.image.columns] = True
        noise = jnp.where(is_pixel, jnp.abs(noise), NOISE_RANGE * noise)
        return state, seen._replace(obs=jnp.where(self._is_noisy(state)[:, None], noise, seen.obs))

    def _goals(self, key: jax.Array, count: int) -> jax.Array:
        return jnp.tile(
            self.ring.center + np.array(self.settings.goal) @ self.ring.axes, (count, 1)
        )

    def _is_noisy(self, state: TrackingState) -> jax.Array:
        offset = self.place(state) - np.array(self.settings.noisy_center)
        return jnp.linalg.norm(offset, axis=-1) < self.settings.noisy_radius

    def _judge(
        self, state: TrackingState, first: jax.Array, diverged: jax.Array
    ) -> tuple[TrackingState, Timestep]:
        state, seen = super()._judge(state, first, diverged)
        scene, ctrl = self.scene(state.episodes), state.episodes.past_ctrl[:, -1]
        miss = jnp.linalg.norm(scene.error[:, 0], axis=-1)
        found = (miss <= self.settings.success_radius) & ~first
        added = rewards.added_terms(scene, ctrl, self.settings)
        reward = found + ~first * (sum(added.values()) - rewards.effort(ctrl, self.settings))
        metrics = {name: x for name, x in seen.metrics.items() if name != "reward/tracking"}
        metrics |= {
            "task/reward": reward.mean(),
            "task/found_count": found.sum(),
            "task/success_count": jnp.sum(found & seen.last),
            "task/noisy_count": self._is_noisy(state).sum(),
        }
        return state, seen._replace(reward=reward, cost=-reward, metrics=metrics)
