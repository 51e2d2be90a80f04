"""When the action set changes, and when a learner adapts or improves."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap

from agents.learners.discrete.settings import Changing, DiscreteSettings, Embedded
from mjx_envs.core.env import ActionSet


@custom_vmap
def shared(iteration: jax.Array) -> jax.Array:
    """The members of a sweep keep step. Saying so lets them skip the branch that is not taken."""
    return iteration


@shared.def_vmap
def _shared_by_members(_: int, batched: list[bool], iteration: jax.Array) -> tuple[jax.Array, bool]:
    return shared(iteration.max(0) if batched[0] else iteration), False


class Phase(NamedTuple):
    """Times are in iterations."""

    now: jax.Array
    stage: jax.Array
    began: jax.Array  # the stage
    improves_from: jax.Array
    available: jax.Array  # [actions]

    @property
    def adapts(self) -> jax.Array:
        return self.now < self.improves_from


class Timetable:
    def __init__(self, actions: ActionSet, settings: DiscreteSettings, num_envs: int):
        self.available = actions.available
        self.begins = -(-np.array(actions.starts) // num_envs)
        self.adaptation = 0
        adapts = np.zeros(len(self.begins), bool)
        if isinstance(settings, Embedded) and settings.embeddings != "displacements":
            # Losing actions leaves the others' embeddings true, unless they are reset.
            adapts[1:] = (self.available[1:] & ~self.available[:-1]).any(1)
            adapts[1:] |= isinstance(settings, Changing) and settings.reset != "nothing"
            adapts[0] = settings.embeddings == "learned"
            self.adaptation = settings.adaptation_iterations(num_envs) * bool(adapts.any())
        self.improves_from = self.begins + self.adaptation * adapts
        self._counts = self.available.sum(1)
        self._available_first = np.argsort(~self.available, 1, stable=True)

    def at(self, now: jax.Array) -> Phase:
        stage = jnp.sum(now >= self.begins[1:])
        tables = self.begins, self.improves_from, self.available
        return Phase(now, stage, *(jnp.asarray(table)[stage] for table in tables))

    def random_actions(self, stage: jax.Array, key: jax.Array, count: int) -> jax.Array:
        places = jax.random.randint(key, (count,), 0, jnp.asarray(self._counts)[stage])
        return jnp.asarray(self._available_first)[stage, places]
