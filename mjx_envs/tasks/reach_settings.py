"""The `task` section of reaches to targets drawn at random. Imports no JAX."""

from typing import ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from mjx_envs.tasks.tracking.settings import (
    CameraSettings,
    NamedTask,
    Senses,
    SenseSettings,
    TaskSettings,
)

SENSES_OF_MOVEMENTS = ("condition", "preview", "goal", "go", "stimulus")
REACHER_SENSES = ("camera", "joints", "target")


class ReacherCamera(CameraSettings):
    target_radius: PositiveFloat = 0.05


class ReacherSettings(NamedTask):
    is_smooth: ClassVar[bool] = False

    name: Literal["reacher"] = "reacher"
    senses: tuple[Literal["camera", "joints", "target"], ...] = Field(("camera",), min_length=1)
    camera: ReacherCamera = ReacherCamera()
    action_repeat: int = Field(default=4, ge=1, le=1000)
    episode_steps: int = Field(default=250, ge=1, le=10_000)

    @field_validator("senses")
    @classmethod
    def _in_order(cls, senses: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sense for sense in REACHER_SENSES if sense in senses)


class ReachSettings(TaskSettings):
    name: Literal["reach"] = "reach"
    senses: Senses = tuple(
        SenseSettings(name=name) for name in ("muscle_length", "muscle_velocity", "difference")
    )
    nearest: NonNegativeFloat = 0.02
    success_radius: PositiveFloat = 0.015
    action_repeat: int = Field(default=20, ge=1, le=1000)
    episode_seconds: float = Field(default=0.8, gt=0, le=3600)
    loop: Literal[False] = False
    wait: None = None
    reward_widths: tuple[PositiveFloat, ...] = Field(default=(0.04, 0.01), min_length=1)
    error_bound: None = None

    @field_validator("senses")
    @classmethod
    def _need_no_movement(cls, senses: tuple[SenseSettings, ...]) -> tuple[SenseSettings, ...]:
        if unfit := [sense.name for sense in senses if sense.name in SENSES_OF_MOVEMENTS]:
            raise ValueError(f"'{unfit[0]}' tells of a movement, and this task has only a target")
        return senses
