"""The part that a config's `task` section chooses. Imports no JAX."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar

from mjx_envs.core.part import Part

if TYPE_CHECKING:
    from mjx_envs.core.env import Env


class TaskPart(Part, ABC):
    """A user's `Task` derives from this, so these names are ones that its fields will not take."""

    part_kind: ClassVar[str] = "task"
    needs_body: ClassVar[bool] = False  # whether `model`, `data` and `physics` apply
    is_scored_in_mm: ClassVar[bool] = False  # otherwise by return and success
    is_smooth: ClassVar[bool] = True  # whether its reward has a gradient to follow
    has_impacts: ClassVar[bool] = False  # whether that gradient leaps, as when a foot lands
    takes_patterns: ClassVar[bool] = False  # whether an action is an on/off pattern
    holds_out_trials: ClassVar[bool] = False  # whether test episodes differ by more than noise
    takes_source_defaults: ClassVar[bool] = True  # whether the kind of data may change its defaults
    target_senses: ClassVar[tuple[str, ...]] = ()  # that tell of its target; else the data decide

    @abstractmethod
    def build_env(self, rig: Any) -> "Env":
        """Cheap and traceable: fields may hold a sweep's traced values. No body, no `rig`."""

    def build_whole_episodes(self, rig: Any) -> "Env":
        """As `build_env`, which may cut the first episodes short so that they end apart."""
        return self.build_env(rig)

    def build_evaluation_env(self, rig: Any, split: str) -> "Env":
        return self.build_whole_episodes(rig)

    def own_physics(self) -> Any:
        """The physics of a task that brings its own body."""
        return None

    def check_data_section(self, data: Any) -> None:
        """Raises a ValueError if the config's `data` does not suit the task."""

    def start_up_notices(self, rig: Any) -> list[str]:
        return []

    @property
    def action_changes(self) -> tuple[int, ...]:
        """The steps of training at which the action set changes."""
        return ()

    @property
    def drawn_walls(self) -> tuple[Any, ...]:
        """Boxes, as their lowest and highest corners, for the figure of paths."""
        return ()

    @property
    def mapped_territory(self) -> Any:
        """What the map of visits covers, if there is one."""
        return None
