"""The `data` section of a config: where the movements come from."""

import re
from abc import ABC
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, field_validator

from mjx_envs.core.settings import Seconds, Settings, Vector, listed, spelled

UNMEASURED_AXIS = "none"


def _alone_as(key: str) -> BeforeValidator:
    """Lets an entry with one main key be written as that key's value."""
    return BeforeValidator(
        lambda value: value if isinstance(value, dict | Settings) else {key: value}
    )


Name = Annotated[str, Field(coerce_numbers_to_str=True, min_length=1)]
Names = Annotated[tuple[Name, ...], BeforeValidator(listed)]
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


class Channels(Settings):
    """Neurons, EMG or a stimulus. Without `files`, they are in the movement's own."""

    files: Names = ()
    select: Name | None = None
    channels: Names = ()
    rate: Hertz | None = None
    start: float | None = None
    lag: float = Field(default=0.0, ge=-60, le=60)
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
    crop: tuple[tuple[float, float], ...] = ()
    resample: Hertz | None = None
    low_pass: Hertz | None = None
    max_gap: NonNegativeFloat = 0.05
    despike: bool = False
    neurons: Annotated[Channels, _alone_as("files")] | None = None
    emg: Annotated[Channels, _alone_as("files")] | None = None
    stimulus: Annotated[Channels, _alone_as("files")] | None = None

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


class MarkerData(RecordedData):
    source: Literal["markers"] = "markers"
    markers: Annotated[
        tuple[Annotated[Attachment, _alone_as("marker")], ...], BeforeValidator(listed)
    ] = ()
    unit: Literal["m", "cm", "mm"] | PositiveFloat | None = None
    min_confidence: float | None = None
    axes: tuple[str, str, str] | tuple[Vector, Vector, Vector] = ("x", "y", "z")
    scale: float = Field(default=1.0, ge=1e-9, le=1e9)
    origin: Vector = (0.0, 0.0, 0.0)
    fit: Annotated[
        tuple[Literal["axes", "scale", "origin", "offsets"], ...], BeforeValidator(listed)
    ] = ()

    @field_validator("unit", mode="before")
    @classmethod
    def _is_a_length(cls, unit: Any) -> Any:
        unit = spelled(unit, ("m", "cm", "mm"))
        if unit not in (None, "m", "cm", "mm") and not (isinstance(unit, int | float) and unit > 0):
            raise ValueError("it should be m, cm, mm, or the metres in one unit, such as a pixel")
        return unit

    @field_validator("axes", mode="before")
    @classmethod
    def _are_axes(cls, axes: Any) -> Any:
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


class AngleData(RecordedData):
    source: Literal["angles"] = "angles"
    joints: Annotated[
        tuple[Annotated[Joint, _alone_as("column")], ...], BeforeValidator(listed)
    ] = ()
    free_body: Annotated[FreeBody, _alone_as("body")] | None = None
    markers: Names = ()
    unit: Literal["deg", "rad"] | None = None


AnyData = Annotated[
    CyclingData | CentreOutData | HatsopoulosData | MusimData | MarkerData | AngleData,
    Field(discriminator="source"),
]
