"""The `paradigm` section of a config. Imports no JAX, so that mistakes are reported at once."""

import re
from abc import ABC
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    field_validator,
    model_validator,
)

from mjx_envs.core.errors import unknown_name
from mjx_envs.core.settings import Names, Seconds, Settings, Share, Vector, listed, spelled

PLAIN = "plain"  # the kind of trial that needs no definition
MAX_KINDS, MAX_BLOCKS, MAX_PERTURBATIONS, MAX_BLOCK_TRIALS, MAX_TRIALS = 200, 100, 8, 5000, 50_000
BLOCK_NAME = re.compile(r"\w[\w +-]{0,79}")
DIRECTIONS = {"forward": 0.0, "left": 90.0, "back": 180.0, "right": -90.0}


def _ascending(span: tuple[float, ...]) -> tuple[float, ...]:
    if span[0] > span[-1]:
        raise ValueError("it should be one number, or [least, greatest]")
    return span


# One value, or the ends of a range from which each trial draws its own.
_SPAN = BeforeValidator(listed), Field(min_length=1, max_length=2), AfterValidator(_ascending)
_Length = Annotated[float, Field(ge=0, le=0.5)]  # more is likely meant as millimetres
Metres = Annotated[tuple[_Length, ...], *_SPAN]
Times = Annotated[tuple[Seconds, ...], *_SPAN]
Count = Annotated[int, Field(ge=0, le=MAX_BLOCK_TRIALS, strict=True)]


class Perturbation(Settings, ABC):
    """It starts `after` an event or, with `at_distance`, after the hand has come that far."""

    direction: Literal["left", "right", "sideways", "forward", "back", "any"] | float | Vector = (
        "sideways"
    )
    """It acts `left`, `right`, `forward` or `back` of the reach, at so many degrees anticlockwise
    from forward, or along `[x, y, z]` in the world. `sideways` draws left or right for each trial,
    and `any` draws an angle."""
    at: str | None = None
    """This event sets it off: `start`, `cue`, `go`, `move`, `arrive`, or one that was recorded.
    Give either this or `at_distance`."""
    at_distance: _Length | None = None
    """It is set off at the first command at which the hand has come this many metres forward."""
    after: Times = (0.0,)
    """It begins this many seconds after it is set off."""
    duration: PositiveFloat | None = None
    """It lasts this many seconds, as a pulse. Left unset, it lasts to the end of the trial."""

    @field_validator("direction", mode="before")
    @classmethod
    def _is_a_direction(cls, direction: Any) -> Any:
        is_vector = isinstance(direction, list | tuple) and len(direction) == 3 and any(direction)
        is_angle = isinstance(direction, int | float) and not isinstance(direction, bool)
        if not (is_vector or is_angle or direction in (*DIRECTIONS, "sideways", "any")):
            raise ValueError(
                "it should be left, right, sideways, forward, back, any, the degrees anticlockwise "
                "from the reach, or [x, y, z] in the world"
            )
        return direction

    @model_validator(mode="after")
    def _has_one_trigger(self) -> Self:
        if (self.at is None) == (self.at_distance is None):
            raise ValueError(
                "say when it starts: either `at` an event, such as go, or `at_distance`"
            )
        return self


class Push(Perturbation):
    """A force on the hand."""

    force: Annotated[tuple[Annotated[float, Field(ge=0, le=1e4)], ...], *_SPAN]
    """The push has this many newtons."""

    @property
    def size(self) -> tuple[float, ...]:
        return self.force


class Jump(Perturbation):
    """A sudden move of the goal or of the cursor."""

    distance: Metres
    """The jump is this many metres long."""

    @property
    def size(self) -> tuple[float, ...]:
        return self.distance


def _one_or_many(entries: Any) -> Any:
    return [entries] if isinstance(entries, dict) else entries


_SEVERAL = BeforeValidator(_one_or_many), Field(max_length=MAX_PERTURBATIONS)


class Kind(Settings):
    """What happens in one kind of trial."""

    push: Annotated[tuple[Push, ...], *_SEVERAL] = ()
    """These forces act on the hand."""
    goal_jump: Annotated[tuple[Jump, ...], *_SEVERAL] = ()
    """The goal makes these jumps."""
    cursor_jump: Annotated[tuple[Jump, ...], *_SEVERAL] = ()
    """The cursor makes these jumps, and the hand does not. The cursor is what `position`,
    `velocity` and `difference` sense, and what must reach the goal."""
    rotation: Annotated[tuple[Annotated[float, Field(ge=-180, le=180)], ...], *_SPAN] = (0.0,)
    """The cursor is turned about the start by this many degrees, anticlockwise."""
    curl: Annotated[tuple[Annotated[float, Field(ge=-1e3, le=1e3)], ...], *_SPAN] = (0.0,)
    """A field pushes the hand to the left of its velocity, by this many N·s/m. A negative one
    pushes it to the right."""
    channel: bool = False
    """If this is true, stiff walls hold the hand on the straight line to the goal. Any field is
    then off, and so is `task.curl`."""
    width: Metres = (0.0,)
    """The target is a bar across the reach, this many metres wide. Add the sense `goal_width`, so
    that the controller is told."""
    goal_seconds: Times | None = None
    """The `goal` sense shows the goal for only this many seconds, so a later jump stays unseen.
    Left unset, it shows it throughout."""
    go_signal: bool = True
    """If this is false, the `go` sense stays off, so a push `at: go` can be the signal to move."""
    time: Annotated[tuple[Annotated[float, Field(ge=0.05, le=20)], ...], *_SPAN] | None = None
    """The movement may take this many times as long as usual. The `condition` sense tells the
    controller."""

    @property
    def perturbations(self) -> tuple[Perturbation, ...]:
        return (*self.push, *self.goal_jump, *self.cursor_jump)

    @property
    def has_forces(self) -> bool:
        return bool(self.push or any(self.curl) or self.channel)

    @property
    def moves_cursor(self) -> bool:
        return bool(self.cursor_jump or any(self.rotation))

    @property
    def moves_goal(self) -> bool:
        return bool(self.goal_jump or any(self.width))


class Block(Settings):
    """A stretch of trials that is run on the trained controller, as cycles of some kinds."""

    trials: dict[str, Count] = Field(min_length=1)
    """One cycle has this many trials of each kind, as in `{plain: 7, pushed: 1}`."""
    repeat: int = Field(default=1, ge=1, le=MAX_BLOCK_TRIALS, strict=True)
    """The block has this many cycles, and 5,000 trials at most."""
    order: Literal["shuffled", "listed"] = "shuffled"
    """The trials of each cycle are `shuffled`, or come as they are `listed`."""
    conditions: Names = ()
    """The trials use these conditions, and each kind meets them all before any comes again. By
    default they are the training ones."""
    wait: Times | None = None
    """The go cue comes this many seconds after the goal appears; give one number for true repeats.
    Left unset, it is `task.wait`."""
    ramp: bool = False
    """If this is true, fields and rotations grow evenly from nothing to their full size over the
    block."""
    noise: bool = True
    """If this is true, the senses, units and commands are as noisy as in training."""
    learn: bool | None = None
    """If this is true, the weights change after each trial. Left unset, they do if
    `paradigm.learning.weights` names any."""

    @property
    def count(self) -> int:
        return sum(self.trials.values()) * self.repeat

    @model_validator(mode="after")
    def _is_within_limits(self) -> Self:
        if not 0 < self.count <= MAX_BLOCK_TRIALS:
            raise ValueError(
                f"it has {self.count:,} trials, but may have 1 to {MAX_BLOCK_TRIALS:,}"
            )
        return self


class Learning(Settings):
    """One step down the gradient of each trial's own loss."""

    weights: Names = ()
    """These weights learn: `all`, or names and patterns such as `read_out`, `drive`, `recurrent` or
    `"premotor->*"`. By default none do, and a wrong name lists the network's own."""
    rate: PositiveFloat = 0.008
    """Each step is the gradient times this. The default suits the `physiological` preset."""
    max_gradient_norm: PositiveFloat = 3.0
    """A larger gradient is scaled down to this size."""
    retention: Share = 1.0
    """Each trial keeps this share of what has been learned, so at 1 nothing is forgotten."""


_Epoch = Annotated[tuple[Seconds, Seconds], AfterValidator(_ascending)]


class Epochs(Settings):
    """Seconds from a perturbation's onset. The defaults are the human arm's."""

    short_latency: _Epoch = (0.02, 0.045)
    """The short-latency response is measured over this `[start, end]`, in seconds from the
    perturbation."""
    long_latency: _Epoch = (0.05, 0.1)
    """The long-latency response is measured over this `[start, end]`, in seconds from the
    perturbation."""
    voluntary: _Epoch = (0.1, 0.2)
    """The voluntary response is measured over this `[start, end]`, in seconds from the
    perturbation."""


class Paradigm(Settings):
    """An experiment as a motor lab runs it: kinds of trial, and blocks of them."""

    trials: dict[str, Kind] = Field(default={}, max_length=MAX_KINDS)
    """These are the kinds of trial, under names that you choose; `plain`, in which nothing happens,
    always exists. Where one of their keys takes a list of up to two numbers, each trial draws its
    own from that `[least, greatest]`."""
    training: dict[str, NonNegativeFloat] = {}  # noqa: RUF012
    """The training episodes are divided among the kinds in these proportions, as in
    `{plain: 3, pushed: 1}`. By default they are all plain."""
    blocks: dict[str, Block] = Field(default={}, max_length=MAX_BLOCKS)
    """These blocks run on the best checkpoint after training, in the order listed and under names
    that you choose. They may hold 50,000 trials in all."""
    learning: Learning = Learning()
    """These keys let the controller adapt in the blocks. After each trial, its weights take one
    step down the gradient of that trial's loss."""
    epochs: Epochs = Epochs()
    """These keys set the times at which the muscles' responses to a perturbation are measured. The
    defaults are the human arm's."""
    correction: Seconds = 0.35
    """Under `task.follow: goal`, error does not count for this many seconds after a jump."""

    @property
    def kinds(self) -> dict[str, Kind]:
        return {PLAIN: Kind()} | self.trials

    def named(self, names: Iterable[str]) -> list[str]:
        """As `kinds` spells them."""
        return [spelled(name, self.kinds) for name in names]

    def learns_in(self, block: Block) -> bool:
        return bool(self.learning.weights) if block.learn is None else block.learn

    @field_validator("trials", "training", "blocks", mode="before")
    @classmethod
    def _with_text_names(cls, entries: Any) -> Any:
        """A kind with nothing after its colon is a plain one, and a name may be a number."""
        if not isinstance(entries, dict):
            return {} if entries is None else entries
        return {str(name).strip(): {} if own is None else own for name, own in entries.items()}

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        users = {f"blocks.{name}.trials": block.trials for name, block in self.blocks.items()}
        for key, names in ({"training": self.training} | users).items():
            if unknown := [name for name in self.named(names) if name not in self.kinds]:
                raise ValueError(
                    f"paradigm.{key}: {unknown_name('kind of trial', unknown[0], self.kinds)}"
                )
        if self.training and not any(self.training.values()):
            raise ValueError("paradigm.training gives every kind of trial a share of 0")
        if self.trials and not self.model_fields_set & {"training", "blocks"}:
            raise ValueError("paradigm.trials are never used; list them in `training` or `blocks`")
        return self

    @model_validator(mode="after")
    def _blocks_can_run(self) -> Self:
        files = [name.lower() for name in self.blocks]
        for name, block in self.blocks.items():
            if not BLOCK_NAME.fullmatch(name) or files.count(name.lower()) > 1:
                raise ValueError(
                    f"paradigm.blocks: '{name:.100}' names a file, so it must differ from the "
                    "others by more than letter case, in up to 80 letters, digits, spaces and _ + -"
                )
            if block.learn and not self.learning.weights:
                raise ValueError(f"block '{name}' learns, so set paradigm.learning.weights")
        if (total := sum(block.count for block in self.blocks.values())) > MAX_TRIALS:
            raise ValueError(f"the blocks hold {total:,} trials, and the limit is {MAX_TRIALS:,}")
        return self
