"""What training and `evaluate` ask of a task's evaluation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from agents.core.policy import Params, Picture
from mjx_envs.core.part import calling
from motorloop.builders.compilation import Program
from motorloop.builders.task import BuiltTask
from motorloop.runs.rollouts import Evaluation


class Assessment(NamedTuple):
    metrics: dict[str, float]  # for the log
    loss: float  # the checkpoint with the lowest is the best; test conditions have no say
    activity: dict[str, Any]  # arrays, for histograms
    pictures: dict[str, Picture]


class Evaluator(ABC):
    def __init__(self, built: BuiltTask, say: Callable[[str], None] = lambda line: None):
        self.built = built
        self.say = say
        self.actor = built.actor

    @cached_property
    def trials(self) -> Any:
        return jax.device_put(self.built.trials)

    def for_member(self, varied: Mapping[str, float]) -> "Evaluator":
        """For the run of a sweep that has these values of traced keys. All share one program."""
        return self

    @property
    @abstractmethod
    def programs(self) -> list[Program]:
        """Those of `assess`, so that they can compile beside the training step."""

    @abstractmethod
    def assess(self, params: Params) -> Assessment: ...

    @abstractmethod
    def evaluate(
        self, params: Params, step: int, untrained: Callable[[], Params], folder: Path | None = None
    ) -> Evaluation:
        """All that an evaluation saves. `untrained` gives the weights before any training.

        Rollouts may be written into `folder` as they are made, to spare memory.
        """

    def pictures(self, params: Params, obs: np.ndarray, final: bool) -> dict[str, Picture]:
        learner = self.built.config.learner
        with calling(learner, "pictures"):
            return learner.pictures(self.actor, params, obs, final)
