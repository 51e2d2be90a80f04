"""The `task` section where actions are on/off patterns. Imports no JAX."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from mjx_envs.tasks.tracking.settings import NamedTask, Settings, Share, TaskSettings, listed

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


class PatternTask(NamedTask):
    @property
    def changes(self) -> tuple[int, ...]:
        """The steps of training at which the action set changes."""
        raise NotImplementedError


class MazeSettings(PatternTask):
    name: str = "maze"
    actuators: int = 12
    arrivals: int = Field(default=1, ge=1, le=MAX_ARRIVALS)
    arrive_every: int = Field(default=100_000, ge=1, le=LAST_CHANGE // MAX_ARRIVALS)
    noise: Share = 0.1
    episode_steps: int = Field(default=150, ge=1, le=10_000)

    @property
    def changes(self) -> tuple[int, ...]:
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


class Electrode(Settings):
    muscles: Annotated[tuple[str, ...], BeforeValidator(listed)] = Field(min_length=1)
    levels: Annotated[tuple[Level, ...] | None, BeforeValidator(listed)] = None
    added: Step = 0
    lost: Step | None = None

    def works_at(self, step: int) -> bool:
        return self.added <= step and (self.lost is None or step < self.lost)

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.levels is not None and len(self.levels) != len(self.muscles):
            raise ValueError("an electrode needs one of `levels` for each of its `muscles`")
        if self.lost is not None and self.lost <= self.added:
            raise ValueError("an electrode can be `lost` only after it is `added`")
        return self


class StimulationSettings(TaskSettings, PatternTask):
    name: Literal["stimulation"] = "stimulation"
    action_repeat: int = Field(default=20, ge=1, le=1000)
    electrodes: tuple[Electrode, ...] | None = None
    level: Level = 0.05
    sees_activation: bool = True
    success_radius: PositiveFloat = 0.01

    @property
    def changes(self) -> tuple[int, ...]:
        steps = {step for one in self.electrodes or () for step in (one.added, one.lost)}
        return tuple(sorted(step for step in steps if step))

    @model_validator(mode="after")
    def _has_actions(self) -> Self:
        if self.electrodes is None:
            return self
        if len(self.electrodes) > MAX_SWITCHES:
            raise ValueError(f"task.electrodes: {too_many(len(self.electrodes), 'electrodes')}")
        for step in (0, *self.changes):
            if not any(electrode.works_at(step) for electrode in self.electrodes):
                raise ValueError(
                    f"none of task.electrodes works at step {step:,}, so the action set is empty"
                )
        return self
