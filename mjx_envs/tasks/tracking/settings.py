"""The `task` section of a config. Imports no JAX, so that mistakes are reported at once."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, SerializeAsAny, model_validator

from mjx_envs.core.part import FunctionPart, by_name
from mjx_envs.core.settings import Latency, Seconds, Share, Vector
from mjx_envs.core.task import TaskPart
from mjx_envs.senses.camera import CameraSettings
from mjx_envs.senses.cues import Condition
from mjx_envs.senses.muscles import MuscleLength, MuscleVelocity
from mjx_envs.senses.points import Difference
from mjx_envs.senses.sense import Sense

if TYPE_CHECKING:
    from mjx_envs.core.env import Env

Senses = Annotated[
    tuple[Annotated[SerializeAsAny[Sense], by_name(Sense)], ...], Field(min_length=1)
]
BODY_KEYS = ("reward_widths", "difference_width", "error_bound", "action_repeat")


class Reward(FunctionPart):
    """A function of the moment and the command, which is added to the reward."""

    part_kind: ClassVar[str] = "reward"


class TaskSettings(TaskPart, ABC):
    """What all tasks with a MuJoCo body share."""

    needs_body = True
    # For a lab's own recordings, these default to values that suit the size of the body.
    sized_keys: ClassVar[tuple[str, ...]] = BODY_KEYS
    commands_per_action: ClassVar[int] = 1
    traced = ("effort_cost", "sensory_noise", "motor_noise", "random_start")

    action_repeat: int = Field(default=5, ge=1, le=1000)
    playback: float = Field(default=1.0, ge=0.01, le=100)
    hold: Seconds = 0.05
    loop: bool = True
    episode_seconds: float = Field(default=2.0, gt=0, le=3600)
    random_start: Share = 0.5
    initial_pose: tuple[float, ...] | None = None
    conditions: Literal["round_robin", "need"] = "round_robin"

    senses: Senses = (MuscleLength(), MuscleVelocity(), Difference(), Condition())
    camera: CameraSettings = CameraSettings()
    condition_scalar: Literal["duration", "index"] = "duration"
    difference_width: PositiveFloat = 0.01
    preview: tuple[Annotated[float, Field(gt=0, le=60)], ...] = Field(
        default=(0.02, 0.05, 0.1), min_length=1, max_length=100
    )
    delay: Latency = 0.0
    sensory_noise: NonNegativeFloat = 0.0
    motor_noise: NonNegativeFloat = 0.0

    reward: Literal["kernels", "musim"] = "kernels"
    reward_widths: tuple[PositiveFloat, ...] = Field(default=(0.02, 0.004), min_length=1)
    effort_cost: NonNegativeFloat = 0.3
    rewards: tuple[Annotated[Reward, by_name(Reward)], ...] = ()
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

    @abstractmethod
    def build_env(self, rig: Any, staggered: bool = True) -> "Env": ...

    def build_whole_episodes(self, rig: Any) -> "Env":
        return self.build_env(rig, staggered=False)


class TrackingSettings(TaskSettings):
    is_scored_in_mm = True

    name: str = "tracking"

    def build_env(self, rig: Any, staggered: bool = True) -> "Env":
        from mjx_envs.tasks.tracking.env import TrackingTask

        task = TrackingTask(rig, self, staggered=staggered)
        return task.noisy(task)
