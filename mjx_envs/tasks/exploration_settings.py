"""The `task` sections of tasks that must be explored, and their maps. Imports no JAX."""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from mjx_envs.core.settings import Seconds, Share
from mjx_envs.core.task import TaskPart
from mjx_envs.senses.points import Position, Velocity
from mjx_envs.tasks.reach_settings import StillTarget
from mjx_envs.tasks.tracking.settings import Metres, Senses

if TYPE_CHECKING:
    from mjx_envs.core.env import Env

Place = tuple[float, float]
Box = tuple[Place, Place]  # its lowest and highest corners

# Cells are (row, column). A cell's centre is at x = column, y = −row.
START, NEAR_EXIT, FAR_EXIT = (3, 1), (2, 0), (2, 4)
OPEN = (START, (2, 1), NEAR_EXIT, (2, 2), (1, 2), (1, 3), (1, 4), FAR_EXIT)
TRAPS = ((1, 0), (3, 0), (4, 1))
SIDES = ((0, 1), (1, 0), (0, -1), (-1, 0))
CUBES = tuple(sorted({(r + down, c + right) for r, c in OPEN for down, right in SIDES} - {*OPEN}))


def centre_of(cell: tuple[int, int]) -> Place:
    return cell[1], -cell[0]


class Landmark(NamedTuple):
    name: str
    place: Place
    radius: float


class Territory(NamedTuple):
    """What a map of visits covers and shows."""

    area: Box
    units: str
    landmarks: tuple[Landmark, ...]
    walls: tuple[Box, ...] = ()


class TMazeSettings(TaskPart):
    """An agent explores a T-maze by sight. Its near exit pays 1, and its far one 0 or 10."""

    is_smooth = False

    name: str = "tmaze"
    traps: bool = False
    """If this is true, three cubes near the start take a random colour at every step, which lures
    an agent that seeks surprise."""
    size: int = Field(default=8, ge=4, le=64)
    """The agent's square view is this many pixels wide."""
    episode_steps: int = Field(default=30, ge=1, le=10_000)
    """An episode ends after this many actions at most."""

    @property
    def mapped_territory(self) -> Territory:
        cells = [("pays 1", NEAR_EXIT), ("pays 0 or 10", FAR_EXIT)]
        cells += [("trap", cell) for cell in TRAPS if self.traps]
        return Territory(
            ((-1.5, -5.5), (5.5, 1.5)),
            "cells",
            tuple(Landmark(name, centre_of(cell), 0.45) for name, cell in cells),
            tuple(((x - 0.5, y - 0.5), (x + 0.5, y + 0.5)) for x, y in map(centre_of, CUBES)),
        )

    @property
    def drawn_walls(self) -> tuple[Box, ...]:
        return self.mapped_territory.walls

    def build_env(self, rig: None) -> "Env":
        from mjx_envs.tasks.tmaze import make_tmaze

        return make_tmaze(self)


class SearchSettings(StillTarget):
    """The body searches for a target that it cannot sense. It needs `centre_out` data."""

    is_smooth = False

    name: str = "search"
    senses: Senses = (Position(), Velocity())
    random_start: Share = 0.0
    effort_cost: NonNegativeFloat = 0.02
    tolerance: Metres = 0.0
    """A search pays only at its goal, so this has no effect."""
    velocity_weight: Seconds = 0.0
    """A search pays only at its goal, so this has no effect."""
    goal: Place = (-0.195, -0.08)
    """The target lies here, in metres from `data.center` along `data.axes`. One that no pose
    reaches is refused."""
    success_radius: PositiveFloat = 0.03
    """Each step within this many metres of the target pays 1, and an episode succeeds if it ends
    there."""
    noisy_center: Place = (-0.02, 0.05)
    """Every sense is replaced by noise around this place, in metres from `data.center` along
    `data.axes`."""
    noisy_radius: NonNegativeFloat = 0.03
    """The region of noise has this radius, in metres. At 0 there is none."""

    @model_validator(mode="after")
    def _is_unshaped(self) -> Self:
        for key in ("reward", "reward_widths", "nearest"):
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"task.{key} does not apply: a search pays only at task.goal")
        return self

    @model_validator(mode="after")
    def _starts_outside(self) -> Self:
        if abs(complex(*self.goal)) <= self.success_radius:
            raise ValueError(
                f"task.goal={list(self.goal)} is within task.success_radius="
                f"{self.success_radius} of the start; it is measured from data.center"
            )
        return self

    @property
    def mapped_territory(self) -> Territory:
        marks = (
            Landmark("target", self.goal, self.success_radius),
            Landmark("noise", self.noisy_center, self.noisy_radius),
        )
        reach = 1.5 * max(max(map(abs, mark.place)) + mark.radius for mark in marks)
        area = (-reach, -reach), (reach, reach)
        return Territory(area, "metres from data.center", tuple(m for m in marks if m.radius))

    def build_env(self, rig: Any, staggered: bool = True) -> "Env":
        from mjx_envs.tasks.search import make_search

        return make_search(rig, self, staggered)
