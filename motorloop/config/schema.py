"""Every config key, with its type, range and default."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from agents.core.settings import (
    BpttSettings,
    ControllerSettings,
    DdpgSettings,
    PenaltySettings,
    SacSettings,
    Td3Settings,
)
from agents.learners.curiosity.settings import BayesianCuriositySettings, LatentCuriositySettings
from agents.learners.discrete.settings import DISCRETE_LEARNERS, AnyDiscrete, DiscreteSettings
from agents.learners.pixels.settings import SacAeSettings
from mjx_envs.tasks.exploration_settings import SearchSettings, TMazeSettings
from mjx_envs.tasks.pattern_settings import MazeSettings, PatternTask, StimulationSettings
from mjx_envs.tasks.reach_settings import ReacherSettings, ReachSettings
from mjx_envs.tasks.tracking.settings import NamedTask, Settings, TaskSettings
from motorloop.config.data import AnyData, CentreOutData

Steps = Annotated[int, Field(ge=1, le=10**13)]


class ModelSettings(Settings):
    path: str = "builtin:primate_arm"
    contacts: bool = True
    strength: NonNegativeFloat = 1.0
    mass: PositiveFloat = 1.0
    damping: NonNegativeFloat = 1.0


class PhysicsSettings(Settings):
    backend: Literal["auto", "mjx", "fused", "mujoco", "warp"] = "auto"


class TrainSettings(Settings):
    """The defaults depend on the learner and the device: see `sizing`."""

    num_envs: int = Field(ge=1, le=2**20)
    max_steps: Steps
    max_seconds: PositiveFloat | None = None
    log_every: Steps
    evaluate_every: Steps
    save_every: Steps
    devices: int | None = Field(default=None, ge=1)
    force: bool = False


class BaseConfig(Settings):
    """The sections that every kind of task has."""

    seed: int = Field(default=0, ge=0, lt=2**32)
    task: NamedTask
    controller: ControllerSettings = ControllerSettings()
    penalties: PenaltySettings = PenaltySettings()
    learner: Annotated[
        SacSettings
        | Td3Settings
        | DdpgSettings
        | BpttSettings
        | SacAeSettings
        | BayesianCuriositySettings
        | LatentCuriositySettings
        | AnyDiscrete,
        Field(discriminator="name"),
    ]
    train: TrainSettings

    @model_validator(mode="after")
    def _learner_suits_task(self) -> Self:
        task, learner = f"task.name={self.task.name}", f"learner.name={self.learner.name}"
        if not isinstance(self.learner, DiscreteSettings):
            if isinstance(self.task, PatternTask):
                raise ValueError(
                    f"{task} has discrete actions, which {learner} cannot take. "
                    f"Choose from: {', '.join(DISCRETE_LEARNERS)}."
                )
        elif not isinstance(self.task, PatternTask):
            raise ValueError(
                f"{learner} chooses among on/off patterns, and {task} has none; "
                "use task.name=stimulation or task.name=maze"
            )
        if self.learner.needs_gradients and not self.task.is_smooth:
            raise ValueError(f"{learner} follows the gradient of the reward, and {task} has none")
        return self

    @model_validator(mode="after")
    def _controller_is_there(self) -> Self:
        is_set = (self.controller, self.penalties) != (ControllerSettings(), PenaltySettings())
        if is_set and not self.learner.has_controller:
            raise ValueError(
                f"learner.name={self.learner.name} has no recurrent controller, so `controller` "
                "and `penalties` must be left unset"
            )
        if not isinstance(self.learner, SacAeSettings):
            return self
        if self.controller.start_from is not None:
            raise ValueError("learner.name=sac_ae cannot take controller.start_from")
        if not self.learner.recurrent and (is_set or self.task.name == "tracking"):
            raise ValueError(
                "`controller`, `penalties` and task.name=tracking need a recurrent controller, "
                "which learner.name=sac_ae has with learner.recurrent=true"
            )
        return self

    @property
    def budget(self) -> TrainSettings:
        """`train`, cut short where the learner stops early."""
        last = min(self.train.max_steps, self.learner.last_step(self.train.num_envs) or math.inf)
        return self.train.model_copy(update={"max_steps": last})

    @property
    def steps_per_iteration(self) -> int:
        return self.train.num_envs * self.learner.steps_per_iteration

    @property
    def total_updates(self) -> int:
        return (
            self.budget.max_steps // self.steps_per_iteration * self.learner.updates_per_iteration
        )

    def is_traced(self, key: str) -> bool:
        """Whether a sweep can vary this dotted key within one compilation."""
        section, _, field = key.partition(".")
        return field in getattr(getattr(self, section), "traced", ())

    def with_traced(self, values: dict[str, Any]) -> Self:
        """A copy that holds JAX values under some dotted keys, unvalidated."""
        config = self
        for key, value in values.items():
            section, field = key.split(".")
            changed = getattr(config, section).model_copy(update={field: value})
            config = config.model_copy(update={section: changed})
        return config


class Config(BaseConfig):
    """A MuJoCo body that tracks movements."""

    model: ModelSettings = ModelSettings()
    data: AnyData
    task: TaskSettings = TaskSettings()
    physics: PhysicsSettings = PhysicsSettings()


class StimulationConfig(Config):
    task: StimulationSettings


class ReachConfig(Config):
    task: ReachSettings

    @model_validator(mode="after")
    def _has_a_ring(self) -> Self:
        if not isinstance(self.data, CentreOutData):
            raise ValueError(f"task.name={self.task.name} needs data.source=centre_out")
        if self.task.nearest > self.data.distance:
            raise ValueError(
                f"task.nearest={self.task.nearest} is beyond data.distance={self.data.distance}"
            )
        return self


class SearchConfig(ReachConfig):
    task: SearchSettings


class TMazeConfig(BaseConfig):
    task: TMazeSettings


class ReacherConfig(BaseConfig):
    task: ReacherSettings


class MazeConfig(BaseConfig):
    task: MazeSettings


SECTIONS = (
    "seed",
    "model",
    "data",
    "task",
    "physics",
    "controller",
    "penalties",
    "learner",
    "train",
)
