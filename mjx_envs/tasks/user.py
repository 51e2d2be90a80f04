"""The base of a user's own task. Imports no JAX."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from mjx_envs.core.part import fault
from mjx_envs.core.task import TaskPart

if TYPE_CHECKING:
    from mjx_envs.core.env import Env


class Task(TaskPart, ABC):
    """The rules of one episode, as pure JAX functions. Its fields are the keys under `task`.

    Motorloop batches it, restarts its episodes, applies the time limit, and scores it by return
    and success. Pass an instance as a config's "task", or set `task.name` to its name.

    Attributes:
        action_size: A class variable; how many actions there are. Each lies in [-1, 1].
    """

    action_size: ClassVar[int]

    episode_steps: int = Field(default=100, ge=1, le=100_000)
    """An episode ends after this many actions at most."""

    @abstractmethod
    def reset(self, key: Any) -> Any:
        """A first state: any pytree of arrays."""

    @abstractmethod
    def step(self, state: Any, action: Any, key: Any) -> tuple[Any, Any, Any]:
        """The next state, the reward, and whether the episode terminates there."""

    @abstractmethod
    def observe(self, state: Any) -> Any:
        """A vector, with values of order 1."""

    @abstractmethod
    def describe(self, state: Any) -> dict[str, Any]:
        """What evaluations save: `success`, and any others, such as `position` and `goal`."""

    def build_env(self, rig: None) -> "Env":
        """Motorloop calls this; a task need not define it."""
        from mjx_envs.tasks.episodic import Episodic, check_rules

        if not hasattr(self, "action_size"):
            raise fault(self, "", "must define action_size")
        check_rules(self)
        return Episodic(self)
