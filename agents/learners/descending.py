"""What the parts of the built-in learners share. Imports no JAX."""

from abc import ABC, abstractmethod
from typing import Annotated, Any

from pydantic import Field, PositiveFloat

from agents.learners.learner import Job, Learner
from agents.networks.network import Width

Names = tuple[str, ...]
Layers = Annotated[tuple[Width, ...], Field(min_length=1, max_length=16)]
Period = Annotated[int, Field(ge=1, le=100)]
Momentum = Annotated[float, Field(ge=0, lt=1)]
# The fields of `Descending`, all of which a sweep can trace.
DESCENT = ("learning_rate", "decay_updates", "final_rate", "max_gradient_norm")


class Descending(Learner, ABC):
    """Follows gradients. Its maths is in another file, which is free to import JAX at its top."""

    learning_rate: PositiveFloat = 1.5e-3
    """This sets the size of each update to the controller's weights. Too large a rate makes
    training unsteady, and too small a one makes it slow."""
    decay_updates: int | None = Field(default=None, ge=1)
    """The learning rates fall along a cosine over this many updates, whatever `train.max_steps` is.
    With `null` they stay as they are."""
    final_rate: float = Field(default=0.1, ge=0, le=1)
    """The learning rates end their fall at this share of their first values."""
    max_gradient_norm: PositiveFloat = 1.0
    """A larger gradient of the controller's weights is scaled down to this size, and one that is
    not finite is skipped."""

    @abstractmethod
    def algorithm(self, job: Job) -> Any:
        """An object with `init`, `train_step` and `policy`, which need no job."""

    def init(self, job: Job, key: Any) -> Any:
        return self.algorithm(job).init(key)

    def train_step(self, job: Job, state: Any) -> tuple[Any, dict[str, Any]]:
        return self.algorithm(job).train_step(state)

    def policy(self, job: Job, state: Any) -> Any:
        return self.algorithm(job).policy(state)
