"""Following movements by switching electrodes on and off."""

from collections.abc import Callable
from pathlib import Path

import jax

from agents.learner import Acting
from mjx_envs.stimulation import Montage, Stimulated, WholeTrials
from motorloop.config.schema import StimulationConfig
from motorloop.tasks.embeddings import given_embeddings, save_embeddings
from motorloop.tasks.pattern_episodes import PatternEvaluator
from motorloop.tasks.patterns import check_learner
from motorloop.tasks.problem import Engine
from motorloop.tasks.tracking import TrackingProblem


class StimulationProblem:
    def __init__(self, config: StimulationConfig, stored: Path | None, say: Callable[[str], None]):
        self.config = config
        self.tracking = TrackingProblem(config, stored, say)
        self.inputs = inputs = self.tracking.inputs
        self.montage = Montage(inputs.scenario, inputs.calibration, config.task)
        self.spec = self.montage.spec(self.tracking.spec)
        check_learner(config, self.spec)
        self.start = given_embeddings(config, self.spec, stored)

    @property
    def engine(self) -> Engine:
        return self.tracking.engine

    def env(self, config: StimulationConfig) -> Stimulated:
        return Stimulated(self.tracking.task(config), self.montage, config.task)

    def evaluator(self, actor: Acting) -> PatternEvaluator:
        task = self.tracking.task(self.config)
        trained, held_out = (
            Stimulated(WholeTrials(task, split), self.montage, self.config.task)
            for split in ("train", "test")
        )
        return PatternEvaluator(trained, actor, self.engine, self.to_ctrl, held_out)

    def to_ctrl(self, action: jax.Array) -> jax.Array:
        return self.montage.ctrl(action)

    def save(self, folder: Path) -> None:
        self.tracking.save(folder)
        save_embeddings(self.start, folder)
