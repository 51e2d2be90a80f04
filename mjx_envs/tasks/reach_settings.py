"""The `task` section of reaches to targets drawn at random. Imports no JAX."""

from abc import ABC
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from mjx_envs.core.settings import Share
from mjx_envs.core.task import TaskPart
from mjx_envs.senses.camera import CameraSettings
from mjx_envs.senses.muscles import MuscleLength, MuscleVelocity
from mjx_envs.senses.points import Difference
from mjx_envs.senses.sense import Sense
from mjx_envs.tasks.tracking.settings import Senses, TaskSettings

if TYPE_CHECKING:
    from mjx_envs.core.env import Env

SENSES_OF_MOVEMENTS = ("condition", "preview", "goal", "goal_width", "go", "stimulus")
REACHER_SENSES = ("camera", "joints", "target")
REACHER_CAMERA = {"target_radius": 0.05}


class ReacherSettings(TaskPart):
    """DeepMind Control's easy reacher: two links, driven by torque, must touch a target."""

    is_smooth = False

    name: str = "reacher"
    senses: tuple[Literal["camera", "joints", "target"], ...] = Field(("camera",), min_length=1)
    """The controller is told these: the image from above, the state of the joints, and where the
    target is."""
    camera: CameraSettings = CameraSettings.model_validate(REACHER_CAMERA)
    """These keys set up the camera, which by default looks down on the reacher."""
    action_repeat: int = Field(default=4, ge=1, le=1000)
    """Each action is held for this many steps of the physics, of 0.02 s each."""
    episode_steps: int = Field(default=250, ge=1, le=10_000)
    """An episode lasts this many actions."""

    @field_validator("senses")
    @classmethod
    def _in_order(cls, senses: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sense for sense in REACHER_SENSES if sense in senses)

    @field_validator("camera", mode="before")
    @classmethod
    def _with_a_larger_target(cls, camera: Any) -> Any:
        return REACHER_CAMERA | camera if isinstance(camera, dict) else camera

    def build_env(self, rig: None) -> "Env":
        from mjx_envs.tasks.reacher import make_reacher

        return make_reacher(self)

    def own_physics(self) -> Any:
        env: Any = self.build_env(None)
        return env.rules.physics


class StillTarget(TaskSettings, ABC):
    """Of tasks in which a body has a target, and no movement to follow."""

    senses: Senses = (MuscleLength(), MuscleVelocity(), Difference())
    """The controller is told these things, as in tracking. There is no movement to tell of, so
    `condition`, `preview`, `goal`, `goal_width`, `go` and `stimulus` are refused."""
    nearest: NonNegativeFloat = 0.02
    """In a `reach`, targets are drawn from a ring around `data.center`, between this many metres
    and `data.distance`. A `search` takes no other value."""
    success_radius: PositiveFloat = 0.015
    """An episode succeeds if it ends with the marker within this many metres of the target."""

    random_start: Share = 0.5
    """This share of the training episodes starts away from the centre, somewhere along one of the
    data's reaches."""

    action_repeat: int = Field(default=20, ge=1, le=1000)
    episode_seconds: float = Field(default=0.8, gt=0, le=3600)
    loop: Literal[False] = False
    """A still target has no movement to repeat, so this stays false."""
    wait: None = None
    """There is no go cue to wait for, so this stays unset."""
    follow: Literal["path"] = "path"
    """There is only a still target to follow, so this stays `path`."""
    reward_widths: tuple[PositiveFloat, ...] = Field(default=(0.04, 0.01), min_length=1)
    error_bound: None = None
    """An episode starts far from its target and never fails, so this stays unset."""

    @field_validator("senses")
    @classmethod
    def _need_no_movement(cls, senses: tuple[Sense, ...]) -> tuple[Sense, ...]:
        if unfit := [sense.name for sense in senses if sense.name in SENSES_OF_MOVEMENTS]:
            raise ValueError(f"'{unfit[0]}' tells of a movement, and this task has only a target")
        return senses

    def check_data_section(self, data: Any) -> None:
        if data.source != "centre_out":
            raise ValueError(f"task.name={self.name} needs data.source=centre_out")
        if self.nearest > data.distance:
            raise ValueError(f"task.nearest={self.nearest} is beyond data.distance={data.distance}")

    def build_evaluation_env(self, rig: Any, split: str) -> "Env":
        """Its episodes are whole, and start at rest in the centre."""
        return self.model_copy(update={"random_start": 0.0}).build_whole_episodes(rig)


class ReachSettings(StillTarget):
    """The body reaches to a still target, drawn anew each time. It needs `centre_out` data."""

    name: str = "reach"

    def build_env(self, rig: Any, staggered: bool = True) -> "Env":
        from mjx_envs.tasks.reach import make_reach

        return make_reach(rig, self, staggered)
