"""The `learner` section of `bptt`. Imports no JAX."""

from typing import Any

from pydantic import Field, PositiveFloat

from agents.learners.descending import DESCENT, Descending
from agents.learners.learner import Job, budget
from mjx_envs.core.task import TaskPart


class BpttSettings(Descending):
    """Backpropagation through the body. It is the fastest, and needs the `fused` back end."""

    traced = (*DESCENT, "max_step_gradient")
    needs_gradients = True

    name: str = "bptt"
    learning_rate: PositiveFloat = 3e-3
    window: int = Field(default=64, ge=2, le=10_000)
    """Each update follows the gradient back through this many control steps. They should span about
    one cycle or reach, where the limb must anticipate."""
    max_step_gradient: PositiveFloat | None = None
    """At every step, each environment's gradient of the summed cost to come, with respect to its
    state, is scaled down to this size. It is 5000 for walking, so that one stumble cannot drown
    out the other environments."""

    @property
    def steps_per_iteration(self) -> int:
        return self.window

    @classmethod
    def defaults(cls, accelerator: bool, task: type[TaskPart]) -> dict[str, Any]:
        size = budget(1024, 800 * 1024 * 64) if accelerator else budget(8, 400_000)
        if task.has_impacts:
            size = size if accelerator else budget(64, 780 * 64 * 64)
            size |= {"learner.max_step_gradient": 5000}
        return size | {"learner.decay_updates": 780}

    def algorithm(self, job: Job) -> Any:
        from agents.learners.bptt.learner import Bptt

        return Bptt(job, self)
