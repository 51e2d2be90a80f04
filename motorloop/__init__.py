"""Train recurrent controllers to move muscle-driven bodies along recorded movements.

The names in `__all__`, here and in `motorloop.analysis`, are the whole public Python interface.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from motorloop import clashes as clashes  # first, to check what the next imports will find

# isort: split
from agents.learners.learner import Job, Learner
from agents.networks.areas import Area, Areas, Connection
from agents.networks.network import Network
from agents.terms.term import Term
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.moment import Moment
from mjx_envs.core.part import Part
from mjx_envs.core.registry import load_plugin
from mjx_envs.core.xla import keep_loops_rolled as _keep_loops_rolled
from mjx_envs.senses.sense import Sense
from mjx_envs.tasks.user import Task
from motorloop.api.bodies import make_body, make_env
from motorloop.api.checking import check
from motorloop.api.parts import add_reward, add_sense, add_task
from motorloop.api.runs import analyze, evaluate, export, load_run, report
from motorloop.api.training import sweep, train
from motorloop.version import __version__ as __version__

if TYPE_CHECKING:
    from agents.terms.window import Window
    from mjx_envs.core.env import Timestep
    from motorloop.api.inspecting import inspect
    from motorloop.builders.plain_body import Body
    from motorloop.runs.run import Policy, Run

__all__ = [
    "Area", "Areas", "Body", "Connection", "Job", "Learner", "Moment", "MotorloopError", "Network",
    "Part", "Policy", "Run", "Sense", "Task", "Term", "Timestep", "Window", "add_reward",
    "add_sense", "add_task", "analyze", "check", "evaluate", "export", "inspect", "load_plugin",
    "load_run", "make_body", "make_env", "report", "sweep", "train",
]  # fmt: skip

# Now, before JAX can start, so that a seed gives the same run from a script as from the command.
_keep_loops_rolled()

# Imported on first use, so that `--help` and config errors wait for neither JAX nor the readers.
_HOMES = {
    "Body": "motorloop.builders.plain_body",
    "Policy": "motorloop.runs.run",
    "Run": "motorloop.runs.run",
    "Timestep": "mjx_envs.core.env",
    "Window": "agents.terms.window",
    "inspect": "motorloop.api.inspecting",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'motorloop' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
