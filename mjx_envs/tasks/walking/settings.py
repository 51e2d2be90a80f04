"""The `task` section for walking. Imports no JAX."""

from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from mjx_envs.core.settings import Names, Seconds, Share
from mjx_envs.senses.gait import GaitPhase, GroundForce, SpeedError
from mjx_envs.senses.muscles import Activation
from mjx_envs.senses.points import AngleError
from mjx_envs.tasks.tracking.settings import Senses, TaskSettings

if TYPE_CHECKING:
    from mjx_envs.core.env import Env
    from mjx_envs.tasks.walking.gait import Gait


class WalkingSettings(TaskSettings):
    """An OpenSim model must keep its balance on its own feet, as it repeats a recorded stride."""

    sized_keys = ("action_repeat",)
    is_scored_in_mm = has_impacts = True
    takes_source_defaults = False  # its own suit a recording
    target_senses = ("gait_phase", "angle_error", "speed_error", "ground_force")
    traced = (
        *TaskSettings.traced,
        "balance_cost",
        "start_noise",
        "speed_cost",
        "ground_force_cost",
        "metabolic_cost",
    )

    name: str = "walking"
    feet: Names = ()
    """These bodies are the feet, together with any that hang from them. By default they are the
    bodies on which `data.loads` acts."""
    treadmill: float | None = Field(default=None, ge=0, le=15)
    """The belt ran at this many metres a second, or 0 for a walk over the ground. Left unset, it is
    measured from the feet while they stand."""
    spring: NonNegativeFloat = 8.0
    """A joint that no muscle or motor moves, such as a simple model's back, is held at its mean
    angle by a damped spring. It has this many N·m a radian for each kilogram of the whole body."""
    evaluation_seconds: float = Field(default=10.0, gt=0, le=3600)
    """An evaluation walks for this many seconds, or for four cycles if that is longer."""
    start_noise: NonNegativeFloat = 0.1
    """Training starts with the pelvis's velocity off by this standard deviation, in m/s. Each angle
    is off by a third as many radians, and its rate by three times as many a second."""
    balance_cost: NonNegativeFloat = 5.0
    """The errors of the pelvis's velocity over the floor, in m/s, and of its lean are multiplied by
    this and count against the controller. So it pays to step out of line to catch a fall."""
    speed_cost: NonNegativeFloat = 1.0
    """The mean error of the joints' speeds, in radians or metres a second, is multiplied by this
    and counts against the controller."""
    ground_force_cost: NonNegativeFloat = 3.0
    """The mean error of the force under each foot, in body weights, is multiplied by this and
    counts against the controller. It needs `data.loads`."""
    metabolic_cost: NonNegativeFloat = 0.0
    """The muscles' metabolic power, in watts for each kilogram of the body, is multiplied by this
    and counts against the controller."""

    hold: Seconds = 0.0
    episode_seconds: float = Field(default=3.0, gt=0, le=3600)
    random_start: Share = 1.0
    senses: Senses = (GaitPhase(), AngleError(), SpeedError(), Activation(), GroundForce())
    difference_width: PositiveFloat = 0.3
    reward_widths: tuple[PositiveFloat, ...] = Field(default=(0.04,), min_length=1)
    tolerance: float = Field(default=0.01, ge=0, le=0.25)
    effort_cost: NonNegativeFloat = 3.0
    error_bound: PositiveFloat | None = 0.6
    push_chance: Share = 0.8
    push_force: NonNegativeFloat = 150.0
    push_seconds: Seconds = 0.2

    @model_validator(mode="after")
    def _never_stands_still(self) -> Self:
        if self.hold or not self.loop or self.initial_pose is not None:
            raise ValueError(
                "a walk starts in its stride and repeats it, so task.name=walking needs "
                "task.hold=0 and task.loop=true, and takes no task.initial_pose"
            )
        if self.playback != 1:
            raise ValueError("gravity cannot be slowed, so task.name=walking needs task.playback=1")
        return self

    @property
    def evaluated_seconds(self) -> float:
        return self.evaluation_seconds

    def check_data_section(self, data: Any) -> None:
        if data.source != "angles":
            raise ValueError("task.name=walking follows joint angles, so give data.source=angles")
        if data.loads is None and not self.feet:
            raise ValueError(
                "task.name=walking needs data.loads, or else task.feet, as in [calcn_r, calcn_l]"
            )

    def gait(self, rig: Any) -> "Gait":
        from mjx_envs.tasks.walking.gait import Gait

        return Gait(rig, self)

    def build_env(self, rig: Any, staggered: bool = True) -> "Env":
        from mjx_envs.tasks.tracking.env import TrackingTask

        task = TrackingTask(rig, self, staggered=staggered)
        return task.noisy(task)
