"""The `data` section of a config: where the movements come from."""

import re
from abc import ABC
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    field_validator,
    model_validator,
)

from mjx_envs.core.settings import Name, Names, Seconds, Settings, Vector, listed, spelled
from motorloop.config.loads import MeasuredLoads

UNMEASURED_AXIS = "none"


def _alone_as(key: str) -> BeforeValidator:
    """Lets an entry with one main key be written as that key's value."""
    return BeforeValidator(
        lambda value: value if isinstance(value, dict | Settings) else {key: value}
    )


Split = Annotated[tuple[int | str, ...], BeforeValidator(listed)]
Hertz = Annotated[float, Field(ge=1e-3, le=1e6)]


class Data(Settings, ABC):
    root: str = "."


class PlanarData(Data, ABC):
    marker: str = "hand"
    center: Vector = (0.0, 0.25, 0.0)
    axes: tuple[Vector, Vector] = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0))


class CyclingData(PlanarData):
    source: Literal["cycling"] = "cycling"
    radius: PositiveFloat = 0.04
    train_hz: tuple[PositiveFloat, ...] = (0.75, 1.0, 1.25, 1.5)
    test_hz: tuple[PositiveFloat, ...] = (0.9, 1.4)


class CentreOutData(PlanarData):
    source: Literal["centre_out"] = "centre_out"
    distance: PositiveFloat = 0.06
    duration: PositiveFloat = 0.5
    dwell: NonNegativeFloat = 0.3
    train_degrees: tuple[float, ...] = (0, 45, 90, 135, 180, 225, 270, 315)
    test_degrees: tuple[float, ...] = (20, 200)
    test_sizes: Annotated[tuple[PositiveFloat, ...], BeforeValidator(listed)] = ()


class HatsopoulosData(PlanarData):
    """The file's positions are scaled to ±1, so their size has no default."""

    source: Literal["hatsopoulos"] = "hatsopoulos"
    file: str = "data_output_aligntomovementonset_minT-800_maxT400_FRsmoothSD25ms.npy"
    scale: float = Field(gt=0, le=100)
    dwell: Seconds = 0.3


class MusimData(Data):
    """µSim's files state neither rate nor units, so those keys have no default."""

    source: Literal["musim"] = "musim"
    kinematics: str = "kinematics_data/kinematics.pkl"
    neurons: str | None = None
    stimulus: str | None = None
    emg: str | None = None
    rate: PositiveFloat
    scale: tuple[PositiveFloat, ...]
    center: tuple[Vector, ...] = ((0.0, 0.0, 0.0),)
    origin: Vector = (0.1, 0.1, 0.85)


class Signals(Settings, ABC):
    """Without `files`, they are in the movement's own."""

    files: Names = ()
    select: Name | None = None
    channels: Names = ()
    rate: Hertz | None = None
    start: float | None = None
    lag: float = Field(default=0.0, ge=-60, le=60)


class Channels(Signals):
    """Neurons, EMG or a stimulus."""

    smoothing: PositiveFloat = 0.02
    rectify: bool = False
    low_pass: Hertz | None = None


class RecordedData(Data, ABC):
    files: Names = Field(min_length=1)
    select: Name | None = None
    train: Split | None = None
    test: Split | None = None
    exclude: Split = ()
    rate: Hertz | None = None
    resample: Hertz | None = None
    low_pass: Hertz | None = None
    max_gap: NonNegativeFloat = 0.05


class ClipData(RecordedData, ABC):
    """Each file, or each window of it, is a condition."""

    crop: tuple[tuple[float, float], ...] = ()
    despike: bool = False
    neurons: Annotated[Channels, _alone_as("files")] | None = None
    emg: Annotated[Channels, _alone_as("files")] | None = None
    stimulus: Annotated[Channels, _alone_as("files")] | None = None
    loads: Annotated[MeasuredLoads, _alone_as("files")] | None = None

    @field_validator("crop", mode="before")
    @classmethod
    def _one_window_or_many(cls, crop: Any) -> Any:
        is_one = isinstance(crop, list) and crop and not isinstance(crop[0], list)
        return [crop] if is_one else crop

    @field_validator("crop")
    @classmethod
    def _windows_run_forward(cls, crop: Any) -> Any:
        if any(start >= end for start, end in crop):
            raise ValueError("each window is [start, end] in seconds, with start before end")
        return crop


class Attachment(Settings):
    marker: Name
    at: Name | None = None
    offset: Vector = (0.0, 0.0, 0.0)


def _a_length(unit: Any) -> Any:
    unit = spelled(unit, ("m", "cm", "mm"))
    if unit not in (None, "m", "cm", "mm") and not (isinstance(unit, int | float) and unit > 0):
        raise ValueError("it should be m, cm, mm, or the metres in one unit, such as a pixel")
    return unit


def _three_axes(axes: Any) -> Any:
    if isinstance(axes, list | tuple) and len(axes) == 3:
        if all(isinstance(row, list | tuple) for row in axes):
            return axes
        words = [UNMEASURED_AXIS if word in (None, 0) else str(word).lower() for word in axes]
        used = [word[-1] for word in words if word != UNMEASURED_AXIS]
        known = all(re.fullmatch(f"[-+]?[xyz]|{UNMEASURED_AXIS}", word) for word in words)
        if known and sorted(used) in (["x", "y"], ["x", "y", "z"]):
            return words
    raise ValueError(
        "it should name the data's axis for each of the model's, such as [x, -z, y], or "
        f"[x, {UNMEASURED_AXIS}, -y] for 2-D data; or be the three rows of a rotation"
    )


Length = Annotated[Literal["m", "cm", "mm"] | PositiveFloat | None, BeforeValidator(_a_length)]
Axes = Annotated[tuple[str, str, str] | tuple[Vector, Vector, Vector], BeforeValidator(_three_axes)]
Scale = Annotated[float, Field(ge=1e-9, le=1e9)]


class MarkerData(ClipData):
    source: Literal["markers"] = "markers"
    markers: Annotated[
        tuple[Annotated[Attachment, _alone_as("marker")], ...], BeforeValidator(listed)
    ] = ()
    unit: Length = None
    min_confidence: float | None = None
    axes: Axes = ("x", "y", "z")
    scale: Scale = 1.0
    origin: Vector = (0.0, 0.0, 0.0)
    fit: Annotated[
        tuple[Literal["axes", "scale", "origin", "offsets"], ...], BeforeValidator(listed)
    ] = ()


class Joint(Settings):
    column: Name
    joint: Name | None = None
    scale: float = Field(default=1.0, ge=-1e6, le=1e6)
    offset: float = Field(default=0.0, ge=-1e6, le=1e6)  # in radians or metres


Axis = Annotated[str, Field(pattern="^[-+]?[xyz]$")]
Columns = tuple[Name | None, Name | None, Name | None]


class FreeBody(Settings):
    """A body that a free joint carries, and its columns. The defaults are OpenSim's pelvis."""

    body: Name
    position: Columns = ("pelvis_tx", "pelvis_ty", "pelvis_tz")
    rotation: Columns = ("pelvis_tilt", "pelvis_list", "pelvis_rotation")
    order: Literal["xyz", "xzy", "yxz", "yzx", "zxy", "zyx"] = "zxy"
    unit: Literal["m", "cm", "mm"] | None = None
    axes: tuple[Axis, Axis, Axis] = ("x", "-z", "y")
    body_axes: tuple[Axis, Axis, Axis] = ("x", "y", "z")
    origin: Vector = (0.0, 0.0, 0.0)


class AngleData(ClipData):
    source: Literal["angles"] = "angles"
    joints: Annotated[
        tuple[Annotated[Joint, _alone_as("column")], ...], BeforeValidator(listed)
    ] = ()
    free_body: Annotated[FreeBody, _alone_as("body")] | None = None
    markers: Names = ()
    unit: Literal["deg", "rad"] | None = None


def _a_filter(where: Any) -> Any:
    def check(wanted: Any, name: str) -> None:
        for entry in wanted if isinstance(wanted, list) else [wanted]:
            if isinstance(entry, list):
                raise ValueError(f"'{name}' has a list within a list")
            for key, value in entry.items() if isinstance(entry, dict) else ():
                if key == "not":
                    check(value, name)
                elif key not in ("min", "max") or not isinstance(value, int | float):
                    raise ValueError(
                        f"'{name}' takes a value, a [list] of them, {{not: VALUE}}, or "
                        "{min: NUMBER, max: NUMBER}"
                    )

    if not isinstance(where, dict | None):
        raise ValueError("it should be columns and their values, such as {success: true}")
    for name, wanted in (where or {}).items():
        check(wanted, name)
    return where or {}


def key_meant_by(signals: Any) -> str:
    """In a session, `neurons: NAME` names a file if it ends as one does, and else a part of one."""
    endings = r"nwb|mat|np[yz]|pkl|csv|tsv|txt|c3d|anc|mot|sto|\*"
    is_part = isinstance(signals, str) and not re.search(rf"\.({endings})$", signals, re.I)
    return "select" if is_part else "files"


Filter = Annotated[dict[Name, Any], BeforeValidator(_a_filter)]
_FILE_OR_PART = BeforeValidator(
    lambda value: value if isinstance(value, dict | Settings) else {key_meant_by(value): value}
)


class Units(Signals):
    """A session's neurons."""

    where: Filter = Field(default={})
    area: Name | None = None
    unit: Literal["counts", "spikes/s"] | None = None
    smoothing: float | None = Field(default=None, ge=0, le=1)


class Vectors(Settings):
    """One for each trial: its components in a `column` or several, or a `direction` and `size`."""

    column: Names = ()
    index: Name | None = None
    unit: Length = None
    direction: Name | None = None
    angle_unit: Literal["deg", "rad"] | None = None
    size: PositiveFloat | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if bool(self.column) == bool(self.direction) or bool(self.direction) != bool(self.size):
            raise ValueError("it needs either `column`, or `direction` and `size`")
        return self


class TrialData(RecordedData):
    """A session: recordings, and a table of their trials."""

    source: Literal["trials"] = "trials"
    table: Name | None = None
    cut_at_jumps: PositiveFloat | None = None
    marker: Annotated[
        tuple[Annotated[Attachment, _alone_as("marker")], ...],
        BeforeValidator(lambda value: [value] if isinstance(value, dict) else listed(value)),
    ] = Field(min_length=1)
    unit: Length = None
    time_unit: Literal["s", "ms", "samples"] | None = None
    min_confidence: float | None = None
    where: Filter = Field(default={})
    group_by: Names = ()
    directions: int = Field(default=8, ge=2, le=360)
    align: Name | None = None
    window: tuple[float, float] | None = None
    events: dict[Name, Name] = Field(default={}, max_length=100)
    onset_speed: float = Field(default=0.05, gt=0, le=0.5)
    goal: Annotated[Vectors, _alone_as("column")] | None = None
    bump: Annotated[Vectors, _alone_as("column")] | None = None
    axes: Axes | None = None
    scale: Scale = 1.0
    origin: Vector | None = None
    fit: Annotated[tuple[Literal["axes", "scale", "origin"], ...], BeforeValidator(listed)] = ()
    neurons: Annotated[Units, _FILE_OR_PART] | None = Units()
    emg: Annotated[Channels, _FILE_OR_PART] | None = None

    @field_validator("window")
    @classmethod
    def _runs_forward(cls, window: Any) -> Any:
        if window and window[0] >= window[1]:
            raise ValueError("it is [start, end] in seconds, with start before end")
        return window

    @field_validator("events")
    @classmethod
    def _are_ours_to_name(cls, events: dict[str, str]) -> dict[str, str]:
        for taken, meant in {"move": "onset", "end": "stop", "push": "bump"}.items():
            if taken in map(str.lower, events):
                raise ValueError(f"the event '{taken}' is called '{meant}' here")
        return {name.lower(): column for name, column in events.items()}

    @model_validator(mode="after")
    def _keys_suit_each_other(self) -> Self:
        if self.bump and "bump" not in self.events:
            raise ValueError("data.bump needs its time, as in data.events: {bump: bump_time}")
        if self.goal and len(self.marker) > 1:
            raise ValueError("data.goal is the goal of one marker, and data.marker lists several")
        if self.table and self.cut_at_jumps:
            raise ValueError("data.table and data.cut_at_jumps both give trials; keep one")
        return self


AnyData = Annotated[
    CyclingData | CentreOutData | HatsopoulosData | MusimData | MarkerData | AngleData | TrialData,
    Field(discriminator="source"),
]
