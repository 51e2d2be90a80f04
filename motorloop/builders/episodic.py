"""Tasks that are written in JAX, as the rules of one episode."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from agents.core.learner import Acting
from mjx_envs.core.errors import MotorloopError
from mjx_envs.tasks.episodic import Episodic, GoalEnv
from motorloop.builders.task import Engine
from motorloop.config.schema import BaseConfig
from motorloop.evaluation.episodes import EpisodeEvaluator


class EpisodicProblem:
    """The config's `task` section is a `motorloop.Task`, and so holds the rules itself."""

    start = None
    engine = Engine("jax", "the task's own")

    def __init__(self, config: BaseConfig, stored: Path | None, say: Callable[[str], None]):
        if config.controller.start_from is not None or config.penalties.neural:
            raise MotorloopError(
                "controller.start_from and penalties.neural need a task that tracks a movement, "
                f"and task.name is {config.task.name}"
            )
        self.config = config
        self.spec = self.env(config).spec

    def env(self, config: Any) -> GoalEnv:
        return Episodic(config.task)

    def evaluator(self, actor: Acting) -> EpisodeEvaluator:
        return EpisodeEvaluator(self.env(self.config), actor, self.engine)

    def to_ctrl(self, action: jax.Array) -> jax.Array:
        return action

    def save(self, folder: Path) -> None:
        """The config says it all."""
