"""Train recurrent controllers to move muscle-driven bodies along recorded movements.

The names in `__all__`, here and in `motorloop.analysis`, are the whole public Python interface.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mjx_envs.errors import MotorloopError

if TYPE_CHECKING:
    from motorloop.analysis.run import analyze
    from motorloop.evaluating import evaluate
    from motorloop.musim.export import export
    from motorloop.reporting.page import report
    from motorloop.runs.run import Policy, Run, load_run
    from motorloop.training.launch import sweep, train

__version__ = "0.1.0"
__all__ = [
    "MotorloopError",
    "Policy",
    "Run",
    "analyze",
    "evaluate",
    "export",
    "load_run",
    "report",
    "sweep",
    "train",
]

# Imported on first use, so that `--help` and config errors do not wait for JAX.
_HOMES = {
    "Policy": "runs.run",
    "Run": "runs.run",
    "load_run": "runs.run",
    "analyze": "analysis.run",
    "evaluate": "evaluating",
    "export": "musim.export",
    "report": "reporting.page",
    "sweep": "training.launch",
    "train": "training.launch",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'motorloop' has no attribute '{name}'")
    return getattr(import_module(f"motorloop.{_HOMES[name]}"), name)
