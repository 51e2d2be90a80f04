"""What the learner needs of a forward model."""

from typing import Any, NamedTuple, Protocol

import jax

from agents.core.metrics import Metrics
from agents.core.optimiser import Trained
from agents.core.policy import Params
from agents.learners.curiosity.senses import Episodes, Sensed


class Lesson(NamedTuple):
    """One update of a model, and what it showed."""

    model: Trained
    features: jax.Array  # [T + 1, batch, width], for the actor
    error: jax.Array  # [T, batch]; zero in padding
    gain: jax.Array  # the same, of information
    metrics: Metrics


class ForwardModel(Protocol):
    carry_size: int
    look_ahead: int

    def new_params(self, key: jax.Array, sensed: Sensed) -> Params: ...

    def remember(
        self, params: Params, sensed: Sensed, carry: jax.Array, key: jax.Array | None
    ) -> tuple[jax.Array, jax.Array]:
        """The features at each moment, and the last carry. Without a `key`, nothing is random."""
        ...

    def imagine(self, params: Params, features: jax.Array, actions: jax.Array) -> jax.Array:
        """Planes within [0, 1] of the image `look_ahead` steps after each moment."""
        ...

    def learn(self, model: Trained, episodes: Episodes, rate: Any, key: jax.Array) -> Lesson: ...
