"""Train recurrent controllers to move muscle-driven bodies along recorded movements.

The names in `__all__`, here and in `motorloop.analysis`, are the whole public Python interface.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mjx_envs.errors import MotorloopError
from mjx_envs.extensions import Moment

if TYPE_CHECKING:
    from motorloop.analysis.run import analyze
    from motorloop.checking.command import check
    from motorloop.evaluating import evaluate
    from motorloop.extending import Task, add_reward, add_sense, add_task
    from motorloop.gym import make_env
    from motorloop.inspecting import inspect
    from motorloop.musim.export import export
    from motorloop.reporting.page import report
    from motorloop.runs.run import Policy, Run, load_run
    from motorloop.training.launch import sweep, train

__version__ = "0.1.0"
__all__ = [
    "Moment", "MotorloopError", "Policy", "Run", "Task", "add_reward", "add_sense", "add_task",
    "analyze", "check", "evaluate", "export", "inspect", "load_run", "make_env", "report", "sweep",
    "train",
]  # fmt: skip

# Imported on first use, so that `--help` and config errors do not wait for JAX.
_HOMES = {
    "Policy": "runs.run",
    "Run": "runs.run",
    "Task": "extending",
    "add_reward": "extending",
    "add_sense": "extending",
    "add_task": "extending",
    "analyze": "analysis.run",
    "check": "checking.command",
    "evaluate": "evaluating",
    "export": "musim.export",
    "inspect": "inspecting",
    "load_run": "runs.run",
    "make_env": "gym",
    "report": "reporting.page",
    "sweep": "training.launch",
    "train": "training.launch",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'motorloop' has no attribute '{name}'")
    return getattr(import_module(f"motorloop.{_HOMES[name]}"), name)
