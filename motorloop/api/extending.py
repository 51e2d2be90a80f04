"""Adds a sense, a reward term or a task of one's own, for configs to name."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Container
from typing import Any, ClassVar

from pydantic import Field, create_model

from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.moment import ADDED_REWARDS, ADDED_SENSES, Moment
from mjx_envs.tasks.tracking.settings import NamedTask
from motorloop.builders.registry import TASKS, TaskKind
from motorloop.config.schema import BaseConfig

BUILT_IN_TASKS = frozenset(TASKS)


class Task(NamedTask, ABC):
    """The rules of one episode, as pure JAX functions. Its fields are the keys under `task`."""

    action_size: ClassVar[int]  # each action lies in [-1, 1]

    name: str = ""
    episode_steps: int = Field(default=100, ge=1, le=100_000)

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


def _checked(name: str, built_in: Container[str]) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise MotorloopError(f"'{name}' should be lower-case letters, digits and underscores")
    if name in built_in:
        raise MotorloopError(f"'{name}' is built in; choose another name")
    return name


def add_sense(name: str, read: Callable[[Moment], Any]) -> None:
    """`read` gives an array; list `name` in `task.senses` to feed it to the controller."""
    from mjx_envs.senses.channels import SENSES

    ADDED_SENSES[_checked(name, SENSES)] = read


def add_reward(name: str, term: Callable[[Moment, Any], Any]) -> None:
    """`term` takes a moment and the command, and gives a number; weigh it in `task.rewards`."""
    ADDED_REWARDS[_checked(name, ("tracking", "effort", "failure"))] = term


def add_task(name: str, task: type[Task]) -> None:
    """Makes `task.name=NAME` train on `task`."""
    if not (isinstance(task, type) and issubclass(task, Task)):
        raise MotorloopError(f"add_task takes a subclass of motorloop.Task, not {task!r}")
    lacking = [*task.__abstractmethods__, *["action_size"] * (not hasattr(task, "action_size"))]
    if lacking:
        raise MotorloopError(f"{task.__name__} must define {', '.join(sorted(lacking))}")
    config = create_model(f"{task.__name__}Config", __base__=BaseConfig, task=(task, ...))
    TASKS[_checked(name, BUILT_IN_TASKS)] = TaskKind(
        config, "motorloop.builders.episodic:EpisodicProblem"
    )
