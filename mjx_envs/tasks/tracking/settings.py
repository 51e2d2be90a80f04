"""The `task` section of a config. Imports no JAX, so that mistakes are reported at once."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    field_validator,
    model_validator,
)

from mjx_envs.core.moment import ADDED_REWARDS

Delay = Annotated[float, Field(ge=0, le=2)]
Seconds = Annotated[float, Field(ge=0, le=60)]
Share = Annotated[float, Field(ge=0, le=1)]
Vector = tuple[float, float, float]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # Fields that only enter arithmetic, so that a sweep can vmap over them.
    traced: ClassVar[tuple[str, ...]] = ()


class NamedTask(Settings):
    is_smooth: ClassVar[bool] = True  # whether its reward has a gradient to follow

    name: str


class SenseSettings(Settings):
    name: str
    of: tuple[str, ...] = ()
    minus: tuple[str, ...] = ()
    delay: Delay | None = None
    noise: NonNegativeFloat | None = None


class CameraSettings(Settings):
    """One of the model's cameras, by default its first, or one placed at `position`."""

    name: str | None = None
    position: Vector | None = None
    look_at: Vector = (0.0, 0.0, 0.0)
    up: Vector = (0.0, 0.0, 1.0)
    fovy: float = Field(default=45.0, gt=0, lt=180)
    size: int = Field(default=32, ge=4, le=256)
    samples: int = Field(default=4, ge=1, le=64)
    depth: PositiveFloat | None = None
    target_radius: PositiveFloat = 0.015

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size, self.size, 3 + (self.depth is not None)

    @model_validator(mode="after")
    def _is_one_camera(self) -> Self:
        if self.name is not None and self.position is not None:
            raise ValueError("give the camera a `name` or a `position`, not both")
        return self


class RewardSettings(Settings):
    name: str
    weight: float = 1.0

    @field_validator("name")
    @classmethod
    def _was_added(cls, name: str) -> str:
        if name not in ADDED_REWARDS:
            raise ValueError("each program that uses this term must call motorloop.add_reward")
        return name


def listed(value: Any) -> Any:
    """Lets a list of one be written as that one."""
    return [value] if isinstance(value, str | int | float) else value


def _name_alone(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


Senses = Annotated[
    tuple[Annotated[SenseSettings, BeforeValidator(_name_alone)], ...], Field(min_length=1)
]


class TaskSettings(NamedTask):
    traced = ("effort_cost", "sensory_noise", "motor_noise", "random_start")

    name: str = "tracking"
    action_repeat: int = Field(default=5, ge=1, le=1000)
    playback: float = Field(default=1.0, ge=0.01, le=100)
    hold: Seconds = 0.05
    loop: bool = True
    episode_seconds: float = Field(default=2.0, gt=0, le=3600)
    random_start: Share = 0.5
    initial_pose: tuple[float, ...] | None = None
    conditions: Literal["round_robin", "need"] = "round_robin"

    senses: Senses = tuple(
        SenseSettings(name=name)
        for name in ("muscle_length", "muscle_velocity", "difference", "condition")
    )
    camera: CameraSettings = CameraSettings()
    condition_scalar: Literal["duration", "index"] = "duration"
    difference_width: PositiveFloat = 0.01
    preview: tuple[Annotated[float, Field(gt=0, le=60)], ...] = Field(
        default=(0.02, 0.05, 0.1), min_length=1, max_length=100
    )
    delay: Delay = 0.0
    sensory_noise: NonNegativeFloat = 0.0
    motor_noise: NonNegativeFloat = 0.0

    reward: Literal["kernels", "musim"] = "kernels"
    reward_widths: tuple[PositiveFloat, ...] = Field(default=(0.02, 0.004), min_length=1)
    effort_cost: NonNegativeFloat = 0.3
    rewards: tuple[Annotated[RewardSettings, BeforeValidator(_name_alone)], ...] = ()
    error_bound: PositiveFloat | Literal["musim"] | None = 0.04

    wait: tuple[Seconds, Seconds] | None = None
    cue: Seconds = 0.1
    reaction: Seconds = 0.15
    catch: Share = 0.15

    push_at: str | None = None
    push_chance: Share = 0.0
    push_force: NonNegativeFloat = 1.0
    push_seconds: Seconds = 0.05
    load: Vector = (0.0, 0.0, 0.0)
    curl: Vector = (0.0, 0.0, 0.0)

    @property
    def has_forces(self) -> bool:
        return any((self.push_chance, *self.load, *self.curl))

    @model_validator(mode="after")
    def _trials_are_possible(self) -> Self:
        if self.wait is not None and self.wait[0] > self.wait[1]:
            raise ValueError("task.wait should be [shortest, longest]")
        if self.wait is not None and self.loop:
            raise ValueError(
                "a trial's movement is played once, so task.wait needs task.loop=false"
            )
        return self
