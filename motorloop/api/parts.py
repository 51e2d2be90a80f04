"""Gives a function or a task a name, for configs to use."""

import re
from collections.abc import Callable
from typing import Any

from mjx_envs.core import registry
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.moment import Moment
from mjx_envs.senses.added import sense_from
from mjx_envs.tasks.user import Task

REWARD_TERMS = ("tracking", "effort", "failure")


def _checked(kind: str, name: str, reserved: tuple[str, ...] = ()) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise MotorloopError(f"'{name}' should be lower-case letters, digits and underscores")
    if name in reserved or registry.is_built_in(registry.find(kind, name)):
        raise MotorloopError(f"'{name}' is built in; choose another name")
    return name


def add_sense(name: str, read: Callable[[Moment], Any]) -> None:
    """Make a sense from a function. For one that keeps a state, subclass `Sense`.

    Args:
        name: What to list in `task.senses`.
        read: Takes a `Moment` and gives an array, in JAX.
    """
    sense_from(_checked("sense", name), read)


def add_reward(name: str, term: Callable[[Moment, Any], Any]) -> None:
    """Add a term to the reward, which any learner is paid and `bptt` differentiates.

    Args:
        name: What to list in `task.rewards`, with a weight. It is logged as `reward/NAME`.
        term: Takes a `Moment` and the command, and gives one number, in JAX.
    """
    registry.register("reward", _checked("reward", name, REWARD_TERMS), term)


def add_task(name: str, task: type[Task]) -> None:
    """Give a task a name other than that of its class.

    Args:
        name: What to set `task.name` to.
        task: A subclass of `Task`.
    """
    if not (isinstance(task, type) and issubclass(task, Task)):
        raise MotorloopError(f"add_task takes a subclass of motorloop.Task, not {task!r}")
    lacking = [*task.__abstractmethods__, *["action_size"] * (not hasattr(task, "action_size"))]
    if lacking:
        raise MotorloopError(f"{task.__name__} must define {', '.join(sorted(lacking))}")
    registry.register("task", _checked("task", name), task)
