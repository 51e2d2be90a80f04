"""Every config key, with its type, range and default."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from agents.settings import (
    BpttSettings,
    ControllerSettings,
    DdpgSettings,
    PenaltySettings,
    SacSettings,
    Td3Settings,
)
from mjx_envs.settings import Settings, TaskSettings, Vector

Steps = Annotated[int, Field(ge=1, le=10**13)]


class ModelSettings(Settings):
    path: str = "builtin:primate_arm"
    contacts: bool = True
    strength: NonNegativeFloat = 1.0
    mass: PositiveFloat = 1.0
    damping: NonNegativeFloat = 1.0


class Data(Settings):
    root: str = "."


class SyntheticData(Data):
    marker: str = "hand"
    center: Vector = (0.0, 0.25, 0.0)
    axes: tuple[Vector, Vector] = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0))


class CyclingData(SyntheticData):
    source: Literal["cycling"] = "cycling"
    radius: PositiveFloat = 0.04
    train_hz: tuple[PositiveFloat, ...] = (0.75, 1.0, 1.25, 1.5)
    test_hz: tuple[PositiveFloat, ...] = (0.9, 1.4)


class CentreOutData(SyntheticData):
    source: Literal["centre_out"] = "centre_out"
    distance: PositiveFloat = 0.06
    duration: PositiveFloat = 0.5
    dwell: NonNegativeFloat = 0.3
    train_degrees: tuple[float, ...] = (0, 45, 90, 135, 180, 225, 270, 315)
    test_degrees: tuple[float, ...] = (20, 200)


class MusimData(Data):
    """µSim's files state neither rate nor units, so those keys have no default."""

    source: Literal["musim"] = "musim"
    kinematics: str = "kinematics_data/kinematics.pkl"
    neurons: str | None = None
    stimulus: str | None = None
    emg: str | None = None
    rate: PositiveFloat
    scale: tuple[PositiveFloat, ...]
    center: tuple[Vector, ...] = ((0.0, 0.0, 0.0),)
    origin: Vector = (0.1, 0.1, 0.85)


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


class Config(Settings):
    seed: int = Field(default=0, ge=0, lt=2**32)
    model: ModelSettings = ModelSettings()
    data: Annotated[CyclingData | CentreOutData | MusimData, Field(discriminator="source")]
    task: TaskSettings = TaskSettings()
    physics: PhysicsSettings = PhysicsSettings()
    controller: ControllerSettings = ControllerSettings()
    penalties: PenaltySettings = PenaltySettings()
    learner: Annotated[
        SacSettings | Td3Settings | DdpgSettings | BpttSettings, Field(discriminator="name")
    ]
    train: TrainSettings

    @property
    def steps_per_iteration(self) -> int:
        return self.train.num_envs * self.learner.steps_per_iteration

    @property
    def total_updates(self) -> int:
        return self.train.max_steps // self.steps_per_iteration * self.learner.updates_per_iteration

    def is_traced(self, key: str) -> bool:
        """Whether a sweep can vary this dotted key within one compilation."""
        section, _, field = key.partition(".")
        return field in getattr(getattr(self, section), "traced", ())

    def with_traced(self, values: dict[str, Any]) -> "Config":
        """A copy that holds JAX values under some dotted keys, unvalidated."""
        config = self
        for key, value in values.items():
            section, field = key.split(".")
            changed = getattr(config, section).model_copy(update={field: value})
            config = config.model_copy(update={section: changed})
        return config
