"""Reaching to a still target, drawn anew for each episode from a ring around the start."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.env import Timestep
from mjx_envs.tasks.reach_settings import ReachSettings
from mjx_envs.tasks.tracking import sampler
from mjx_envs.tasks.tracking.env import TrackingState, TrackingTask


class Ring(NamedTuple):
    center: np.ndarray
    axes: np.ndarray  # [2, 3]
    furthest: float


class Reach(TrackingTask):
    """The scenario's movements give only the start poses and the scaling of the senses."""

    settings: ReachSettings

    def __init__(self, task: TrackingTask, ring: Ring, evaluating: bool = False):
        """An evaluation's episodes are whole, and start at rest in the centre."""
        settings = task.settings.model_copy(update={"random_start": 0.0} if evaluating else {})
        super().__init__(task.setup, task.calibration, task.physics, settings)
        self.ring = ring
        self.evaluating = evaluating

    def reset(self, key: jax.Array, num_envs: int) -> tuple[TrackingState, Timestep]:
        if not self.evaluating:
            return super().reset(key, num_envs)
        everyone = jnp.ones(num_envs, bool)
        state = self._draw(sampler.new_sampler(self.setup.playback.training_count), everyone, key)
        return self._judge(state, first=everyone, diverged=~everyone)

    def describe(self, state: TrackingState) -> dict[str, jax.Array]:
        return self.outcome(state, self.settings.success_radius)

    def _draw(
        self, current: sampler.ConditionSampler, starting: jax.Array, key: jax.Array
    ) -> TrackingState:
        start_key, goal_key = jax.random.split(key)
        state, goal = (
            super()._draw(current, starting, start_key),
            self._goals(goal_key, len(starting)),
        )
        return state._replace(
            episodes=state.episodes._replace(target=goal[:, None]),
            steps_left=jnp.full_like(state.steps_left, self.spec.episode_steps),
        )

    def _goals(self, key: jax.Array, count: int) -> jax.Array:
        turn, share = jax.random.uniform(key, (2, count, 1))
        (across, along), nearest = self.ring.axes, self.settings.nearest
        direction = jnp.cos(2 * jnp.pi * turn) * across + jnp.sin(2 * jnp.pi * turn) * along
        return self.ring.center + (nearest + (self.ring.furthest - nearest) * share) * direction
