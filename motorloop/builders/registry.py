"""The values of `task.name`. Imports no JAX, so that mistakes are reported at once."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from agents.learners.curiosity.settings import CuriositySettings
from agents.learners.pixels.settings import SacAeSettings
from mjx_envs.core.errors import MotorloopError, unknown_name
from motorloop.config.schema import (
    BaseConfig,
    Config,
    MazeConfig,
    ReachConfig,
    ReacherConfig,
    SearchConfig,
    StimulationConfig,
    TMazeConfig,
)

if TYPE_CHECKING:
    from motorloop.builders.task import BuiltTask


class TaskKind(NamedTuple):
    config: type[BaseConfig]
    problem: str  # module:callable, which takes the arguments of `open_problem`


TASKS = {
    "tracking": TaskKind(Config, "motorloop.builders.tracking:TrackingProblem"),
    "stimulation": TaskKind(StimulationConfig, "motorloop.builders.stimulation:StimulationProblem"),
    "reach": TaskKind(ReachConfig, "motorloop.builders.reach:ReachProblem"),
    "reacher": TaskKind(ReacherConfig, "motorloop.builders.reach:ReacherProblem"),
    "search": TaskKind(SearchConfig, "motorloop.builders.exploration:SearchProblem"),
    "tmaze": TaskKind(TMazeConfig, "motorloop.builders.exploration:TMazeProblem"),
    "maze": TaskKind(MazeConfig, "motorloop.builders.maze:MazeProblem"),
}


def task_kind(name: str) -> TaskKind:
    if name not in TASKS:
        raise MotorloopError(
            f"{unknown_name('task.name', name, TASKS)} A task of your own needs "
            "motorloop.add_task in each program that uses it."
        )
    return TASKS[name]


def open_problem(
    config: BaseConfig, stored: Path | None, say: Callable[[str], None]
) -> "BuiltTask":
    """From a run's `stored` inputs or, if there are none yet, from the user's files."""
    problem = resolve_name(task_kind(config.task.name).problem)(config, stored, say)
    if isinstance(config.learner, SacAeSettings):
        from motorloop.builders.sight import check_sight

        check_sight(config.learner, problem.spec)
    if isinstance(config.learner, CuriositySettings):
        from motorloop.builders.sight import check_foresight

        check_foresight(config.learner, problem.spec)
    return problem
