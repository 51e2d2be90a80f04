"""The actuator maze."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from agents.core.learner import Acting
from mjx_envs.core.env import switches_of
from mjx_envs.tasks.episodic import GoalEnv
from mjx_envs.tasks.maze import WALLS, make_maze
from motorloop.builders.embeddings import given_embeddings, save_embeddings
from motorloop.builders.patterns import check_learner, schedule_notices
from motorloop.builders.task import Engine
from motorloop.config.schema import MazeConfig
from motorloop.evaluation.pattern_episodes import PatternEvaluator

# Drawn around the square.
EDGES = (
    ((-0.01, -0.01), (0, 1.01)), ((1, -0.01), (1.01, 1.01)),
    ((0, -0.01), (1, 0)), ((0, 1), (1, 1.01)),
)  # fmt: skip


class MazeProblem:
    engine = Engine("jax", "the task's own")

    def __init__(self, config: MazeConfig, stored: Path | None, say: Callable[[str], None]):
        self.maze = make_maze(config.task)
        self.spec = self.maze.spec
        check_learner(config, self.spec)
        for notice in () if stored else schedule_notices(config, self.spec):
            say(notice)
        self.start = given_embeddings(config, self.spec, stored)

    def env(self, config: Any) -> GoalEnv:
        return self.maze

    def evaluator(self, actor: Acting) -> PatternEvaluator:
        return PatternEvaluator(self.maze, actor, self.engine, self.to_ctrl, walls=WALLS + EDGES)

    def to_ctrl(self, action: jax.Array) -> jax.Array:
        return switches_of(action, self.spec.action_size).astype(float)

    def save(self, folder: Path) -> None:
        save_embeddings(self.start, folder)
