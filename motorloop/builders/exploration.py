"""Tasks that must be explored: the T-maze, and a body's search for an unseen target."""

from typing import Any

from agents.core.learner import Acting
from mjx_envs.senses.noise import with_noise
from mjx_envs.tasks.episodic import GoalEnv
from mjx_envs.tasks.search import Search
from mjx_envs.tasks.tmaze import make_tmaze
from mjx_envs.tasks.visits import Mapped
from motorloop.builders.episodic import EpisodicProblem
from motorloop.builders.reach import ReachProblem, ring_of
from motorloop.config.schema import TMazeConfig
from motorloop.evaluation.episodes import EpisodeEvaluator


class TMazeProblem(EpisodicProblem):
    config: TMazeConfig

    def env(self, config: Any) -> GoalEnv:
        return make_tmaze(config.task)

    def evaluator(self, actor: Acting) -> EpisodeEvaluator:
        walls = self.config.task.territory.walls
        return EpisodeEvaluator(self.env(self.config), actor, self.engine, walls)


class SearchProblem(ReachProblem):
    def env(self, config: Any, evaluating: bool = False) -> Any:
        search = Search(self.task(config), ring_of(config), evaluating)
        noisy = with_noise(search, self.inputs.setup, config.task)
        return Mapped(noisy, search.place, config.task.territory.area)
