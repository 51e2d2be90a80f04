"""Following movements by switching electrodes on and off."""

from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

from agents.core.learner import Acting
from mjx_envs.tasks.stimulation import Electrodes, Stimulated, WholeTrials
from motorloop.builders.embeddings import given_embeddings, save_embeddings
from motorloop.builders.patterns import check_learner, schedule_notices
from motorloop.builders.task import Engine
from motorloop.builders.tracking import TrackingProblem
from motorloop.config.schema import StimulationConfig
from motorloop.evaluation.pattern_episodes import PatternEvaluator


class StimulationProblem:
    def __init__(self, config: StimulationConfig, stored: Path | None, say: Callable[[str], None]):
        self.config = config
        self.tracking = TrackingProblem(config, stored, say)
        self.inputs = inputs = self.tracking.inputs
        self.electrodes = Electrodes(inputs.setup, inputs.calibration, config.task)
        self.spec = self.electrodes.spec(self.tracking.spec)
        check_learner(config, self.spec)
        for notice in () if stored else (*schedule_notices(config, self.spec), self._strength()):
            say(notice)
        self.start = given_embeddings(config, self.spec, stored)

    def _strength(self) -> str:
        shares = np.minimum(self.electrodes.levels.sum(0), 1)
        return (
            f"The electrodes reach {np.count_nonzero(shares)} of {len(shares)} muscles, with at "
            f"most {shares.max():.1%} of a full command; the check of strength assumes all of it."
        )

    @property
    def engine(self) -> Engine:
        return self.tracking.engine

    def env(self, config: StimulationConfig) -> Stimulated:
        return Stimulated(self.tracking.task(config), self.electrodes, config.task)

    def evaluator(self, actor: Acting) -> PatternEvaluator:
        task = self.tracking.task(self.config)
        trained, held_out = (
            Stimulated(WholeTrials(task, split), self.electrodes, self.config.task)
            for split in ("train", "test")
        )
        return PatternEvaluator(trained, actor, self.engine, self.to_ctrl, held_out)

    def to_ctrl(self, action: jax.Array) -> jax.Array:
        return self.electrodes.ctrl(action)

    def save(self, folder: Path) -> None:
        self.tracking.save(folder)
        save_embeddings(self.start, folder)
