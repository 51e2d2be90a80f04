"""Reaches to random targets: by a body of the user's choice, and by the reacher."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.senses.noise import with_noise
from mjx_envs.tasks.episodic import GoalEnv
from mjx_envs.tasks.reach import Reach, Ring
from mjx_envs.tasks.reacher import make_reacher
from motorloop.builders.episodic import EpisodicProblem
from motorloop.builders.task import Engine
from motorloop.builders.tracking import TrackingProblem
from motorloop.config.schema import ReachConfig, ReacherConfig
from motorloop.evaluation.episodes import EpisodeEvaluator


def ring_of(config: Any) -> Ring:
    return Ring(np.array(config.data.center), np.array(config.data.axes), config.data.distance)


class ReachProblem(TrackingProblem):
    def env(self, config: Any, evaluating: bool = False) -> Any:
        reach = Reach(self.task(config), ring_of(config), evaluating)
        return with_noise(reach, self.inputs.setup, config.task)

    def evaluator(self, actor: Any) -> Any:
        assert isinstance(self.config, ReachConfig)
        env = self.env(self.config, evaluating=True)
        return EpisodeEvaluator(env, actor, self.engine, to_ctrl=self.to_ctrl)


class ReacherProblem(EpisodicProblem):
    def __init__(self, config: ReacherConfig, stored: Path | None, say: Callable[[str], None]):
        self.reacher = make_reacher(config.task)
        physics = self.reacher.rules.physics  # type: ignore[attr-defined]
        self.engine = Engine(physics.name, "fused (the reacher's own)", physics.cpu_options)
        super().__init__(config, stored, say)

    def env(self, config: Any) -> GoalEnv:
        return self.reacher

    def to_ctrl(self, action: jax.Array) -> jax.Array:
        return jnp.clip(action, -1, 1)
