"""The `task` section of a config. Imports no JAX, so that mistakes are reported at once."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
)

Delay = Annotated[float, Field(ge=0, le=2)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # Fields that only enter arithmetic, so that a sweep can vmap over them.
    traced: ClassVar[tuple[str, ...]] = ()


class SenseSettings(Settings):
    name: str
    of: tuple[str, ...] = ()
    minus: tuple[str, ...] = ()
    delay: Delay | None = None
    noise: NonNegativeFloat | None = None


def _name_alone(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


class TaskSettings(Settings):
    traced = ("effort_cost", "sensory_noise", "motor_noise", "random_start")

    action_repeat: int = Field(default=5, ge=1, le=1000)
    playback: float = Field(default=1.0, ge=0.01, le=100)
    hold: float = Field(default=0.05, ge=0, le=60)
    loop: bool = True
    episode_seconds: float = Field(default=2.0, gt=0, le=3600)
    random_start: float = Field(default=0.5, ge=0, le=1)
    initial_pose: tuple[float, ...] | None = None
    conditions: Literal["round_robin", "need"] = "round_robin"

    senses: tuple[Annotated[SenseSettings, BeforeValidator(_name_alone)], ...] = Field(
        default=tuple(
            SenseSettings(name=name)
            for name in ("muscle_length", "muscle_velocity", "difference", "condition")
        ),
        min_length=1,
    )
    condition_scalar: Literal["duration", "index"] = "duration"
    delay: Delay = 0.0
    sensory_noise: NonNegativeFloat = 0.0
    motor_noise: NonNegativeFloat = 0.0

    reward: Literal["kernels", "musim"] = "kernels"
    reward_widths: tuple[PositiveFloat, ...] = Field(default=(0.02, 0.004), min_length=1)
    effort_cost: NonNegativeFloat = 0.3
    error_bound: PositiveFloat | Literal["musim"] | None = 0.04
