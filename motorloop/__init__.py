"""Train recurrent controllers to move muscle-driven bodies along recorded movements.

The names in `__all__`, here and in `motorloop.analysis`, are the whole public Python interface.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.moment import Moment

if TYPE_CHECKING:
    from motorloop.analysis.run import analyze
    from motorloop.api.checking import check
    from motorloop.api.evaluating import evaluate
    from motorloop.api.extending import Task, add_reward, add_sense, add_task
    from motorloop.api.gym import make_env
    from motorloop.api.inspecting import inspect
    from motorloop.api.training import sweep, train
    from motorloop.musim.export import export
    from motorloop.reports.page import report
    from motorloop.runs.run import Policy, Run, load_run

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
    "Task": "api.extending",
    "add_reward": "api.extending",
    "add_sense": "api.extending",
    "add_task": "api.extending",
    "analyze": "analysis.run",
    "check": "api.checking",
    "evaluate": "api.evaluating",
    "export": "musim.export",
    "inspect": "api.inspecting",
    "load_run": "runs.run",
    "make_env": "api.gym",
    "report": "reports.page",
    "sweep": "api.training",
    "train": "api.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'motorloop' has no attribute '{name}'")
    return getattr(import_module(f"motorloop.{_HOMES[name]}"), name)
