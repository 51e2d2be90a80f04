"""The `task` section where actions are on/off patterns. Imports no JAX."""

from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from mjx_envs.core.settings import Settings, Share, listed
from mjx_envs.core.task import TaskPart
from mjx_envs.tasks.tracking.settings import BODY_KEYS, TaskSettings

if TYPE_CHECKING:
    from mjx_envs.core.env import Env

MAX_SWITCHES = 16
MAX_ARRIVALS = 64
LAST_CHANGE = 10**9

Step = Annotated[int, Field(ge=0, le=LAST_CHANGE)]
Level = Annotated[float, Field(gt=0, le=1)]


def too_many(count: int, what: str) -> str:
    return (
        f"{count} {what} give 2^{count} patterns, which are too many to enumerate; "
        f"the limit is {MAX_SWITCHES}, or {2**MAX_SWITCHES:,} patterns"
    )


class MazeSettings(TaskPart):
    """A point is pushed round two walls to a goal, by actuators that are each on or off."""

    takes_patterns = True

    name: str = "maze"
    actuators: int = 12
    """This many actuators, from 1 to 16, push at even angles. With n of them there are 2ⁿ patterns
    to choose from."""
    arrivals: int = Field(default=1, ge=1, le=MAX_ARRIVALS)
    """The patterns become available in this many equal shares."""
    arrive_every: int = Field(default=100_000, ge=1, le=LAST_CHANGE // MAX_ARRIVALS)
    """A new share of the patterns arrives after every so many control steps of training."""
    noise: Share = 0.1
    """Each move slips with this probability, up and to the right."""
    episode_steps: int = Field(default=150, ge=1, le=10_000)
    """An episode ends after this many actions at most."""

    @property
    def action_changes(self) -> tuple[int, ...]:
        return tuple(arrival * self.arrive_every for arrival in range(1, self.arrivals))

    @model_validator(mode="after")
    def _has_actions(self) -> Self:
        if self.actuators < 1:
            raise ValueError(f"task.actuators={self.actuators} leaves the action set empty")
        if self.actuators > MAX_SWITCHES:
            raise ValueError(f"task.actuators: {too_many(self.actuators, 'actuators')}")
        if self.arrivals > 2**self.actuators:
            raise ValueError(
                f"{2**self.actuators} patterns shared among task.arrivals={self.arrivals} leave "
                "the first action set empty"
            )
        return self

    @property
    def drawn_walls(self) -> tuple[Any, ...]:
        from mjx_envs.tasks.maze import EDGES, WALLS

        return WALLS + EDGES

    def build_env(self, rig: None) -> "Env":
        from mjx_envs.tasks.maze import make_maze

        return make_maze(self)


class Electrode(Settings):
    """An electrode, which is either on or off, and the muscles that it reaches."""

    muscles: Annotated[tuple[str, ...], BeforeValidator(listed)] = Field(min_length=1)
    """The electrode stimulates the muscles of these names."""
    levels: Annotated[tuple[Level, ...] | None, BeforeValidator(listed)] = None
    """Each of its muscles gets this share of its largest command, and the shares of several
    electrodes add up to at most 1. Left unset, each is `task.level`."""
    added: Step = 0
    """The electrode works from this control step of training on."""
    lost: Step | None = None
    """The electrode stops working at this control step of training. Left unset, it never does."""

    def works_at(self, step: int) -> bool:
        return self.added <= step and (self.lost is None or step < self.lost)

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.levels is not None and len(self.levels) != len(self.muscles):
            raise ValueError("an electrode needs one of `levels` for each of its `muscles`")
        if self.lost is not None and self.lost <= self.added:
            raise ValueError("an electrode can be `lost` only after it is `added`")
        return self


class StimulationSettings(TaskSettings):
    """The body follows the movements of `data` by switching electrodes on and off."""

    takes_patterns = True
    holds_out_trials = True
    sized_keys = (*BODY_KEYS, "success_radius")
    commands_per_action = 4  # muscles lag, so a pattern is held for longer than a command

    name: str = "stimulation"
    action_repeat: int = Field(default=20, ge=1, le=1000)
    """Each pattern is held for this many steps of the physics. Muscles lag, so a brief one leaves
    little trace to learn from."""
    electrodes: tuple[Electrode, ...] | None = None
    """These electrodes, 16 at most, can be switched. Left unset, each muscle has one of its own."""
    level: Level = 0.05
    """An electrode that has no `levels` gives its muscles this share of their largest command."""
    sees_activation: bool = True
    """If this is true, the muscles' activations are added to the senses."""
    success_radius: PositiveFloat = 0.01
    """A trial succeeds if every marker ends within this many metres of its target."""

    @property
    def action_changes(self) -> tuple[int, ...]:
        steps = {step for one in self.electrodes or () for step in (one.added, one.lost)}
        return tuple(sorted(step for step in steps if step))

    @model_validator(mode="after")
    def _has_actions(self) -> Self:
        if self.electrodes is None:
            return self
        if len(self.electrodes) > MAX_SWITCHES:
            raise ValueError(f"task.electrodes: {too_many(len(self.electrodes), 'electrodes')}")
        for step in (0, *self.action_changes):
            if not any(electrode.works_at(step) for electrode in self.electrodes):
                raise ValueError(
                    f"none of task.electrodes works at step {step:,}, so the action set is empty"
                )
        return self

    def build_env(self, rig: Any, staggered: bool = True) -> "Env":
        from mjx_envs.tasks.stimulation import Stimulated

        return Stimulated(rig, self, staggered=staggered)

    def build_evaluation_env(self, rig: Any, split: str) -> "Env":
        from mjx_envs.tasks.stimulation import Stimulated

        return Stimulated(rig, self.model_copy(update={"error_bound": None}), split)

    def start_up_notices(self, rig: Any) -> list[str]:
        from mjx_envs.tasks.stimulation import Electrodes

        shares = Electrodes(rig.setup, rig.calibration, self).shares
        return [
            f"The electrodes reach {(shares > 0).sum()} of {len(shares)} muscles, with at most "
            f"{shares.max():.1%} of a full command; the check of strength assumes all of it."
        ]
