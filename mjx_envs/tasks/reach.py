"""Reaching to a still target, drawn anew for each episode from a ring around the start."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.env import Env
from mjx_envs.tasks.tracking.env import TrackingTask
from mjx_envs.tasks.tracking.rig import Rig


def _goals_on_ring(data: Any, nearest: float, key: jax.Array, count: int) -> jax.Array:
    turn, share = jax.random.uniform(key, (2, count, 1))
    across, along = np.array(data.axes)
    direction = jnp.cos(2 * jnp.pi * turn) * across + jnp.sin(2 * jnp.pi * turn) * along
    return np.array(data.center) + (nearest + (data.distance - nearest) * share) * direction


def make_reach(rig: Rig, settings: Any, staggered: bool) -> Env:
    """The rig's movements give only the start poses and the scaling of the senses."""
    goals = partial(_goals_on_ring, rig.data, settings.nearest)
    task = TrackingTask(rig, settings, goals=goals, staggered=staggered)
    return task.noisy(task)
