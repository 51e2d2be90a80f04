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
Frequencies = Annotated[tuple[PositiveFloat, ...], BeforeValidator(listed)]
Degrees = Annotated[tuple[float, ...], BeforeValidator(listed)]


def alone_as(key: str) -> BeforeValidator:
    """Lets an entry with one main key be written as that key's value."""
    return BeforeValidator(
        lambda value: value if isinstance(value, dict | Settings) else {key: value}
    )


Split = Annotated[tuple[int | str, ...], BeforeValidator(listed)]
Hertz = Annotated[float, Field(ge=1e-3, le=1e6)]


class Data(Settings, ABC):
    root: str = "."
    """Relative paths to the model and the data start from this folder. It is itself found from the
    config's folder or, on the command line, from the working folder."""


class PlanarData(Data, ABC):
    marker: str = "hand"
    """This site, body or geom of the model makes the movement."""
    center: Vector = (0.0, 0.25, 0.0)
    """The middle of the circle, or the start of each reach, lies at this point of the model's
    world, in metres."""
    axes: tuple[Vector, Vector] = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0))
    """The movement lies in the plane of these two directions, which are of length 1 and at right
    angles. The first is 0°, and the second 90°."""


class CyclingData(PlanarData):
    """Synthetic cycling: one point goes round a circle, at a steady speed in each condition."""

    source: Literal["cycling"] = "cycling"
    radius: PositiveFloat = 0.04
    """The circle has this radius, in metres."""
    train_hz: Frequencies = (0.75, 1.0, 1.25, 1.5)
    """There is one training condition at each of these speeds, in cycles a second."""
    test_hz: Frequencies = (0.9, 1.4)
    """There is one test condition, which is never trained on, at each of these speeds, in cycles a
    second."""


class CentreOutData(PlanarData):
    """Synthetic reaches: one point moves out from a centre, on straight, minimum-jerk paths."""

    source: Literal["centre_out"] = "centre_out"
    distance: PositiveFloat = 0.06
    """Each reach is this many metres long."""
    duration: PositiveFloat = 0.5
    """Each reach takes this many seconds."""
    dwell: NonNegativeFloat = 0.3
    """The target stays at the goal for this many seconds after each reach."""
    train_degrees: Degrees = (0, 45, 90, 135, 180, 225, 270, 315)
    """There is one training reach in each of these directions, in degrees."""
    test_degrees: Degrees = (20, 200)
    """There is one test reach, which is never trained on, in each of these directions, in
    degrees."""
    test_sizes: Annotated[tuple[PositiveFloat, ...], BeforeValidator(listed)] = ()
    """Each test direction is also reached at these multiples of `data.distance`."""


class HatsopoulosData(PlanarData):
    """A macaque's mean reaches in 8 directions, with its neurons (Hatsopoulos et al., 2007)."""

    source: Literal["hatsopoulos"] = "hatsopoulos"
    file: str = "data_output_aligntomovementonset_minT-800_maxT400_FRsmoothSD25ms.npy"
    """This is the file of recordings, as Liu, Yang and Cueva (2025) published it."""
    scale: float = Field(gt=0, le=100)
    """One unit of position in the file is this many metres. The file's positions are scaled to ±1,
    so their size has no default."""
    dwell: Seconds = 0.3
    """The recording ends while the hand still moves, so the target coasts to a synthetic stop for
    this many seconds more."""


class MusimData(Data):
    """µSim's pickles of `{"train": {0: array, …}, "test": {…}}`, which state no rate or unit."""

    source: Literal["musim"] = "musim"
    kinematics: str = "kinematics_data/kinematics.pkl"
    """This pickle holds `marker_names`, and the movements as arrays of [markers, 3, time], which
    become the conditions `train_0`, `test_0` and so on. A NaN is a gap, and an axis that is NaN
    throughout stays fixed."""
    neurons: str | None = None
    """This pickle holds firing rates, as arrays of [time, neurons]. All conditions share one scale,
    which is the peak of the training ones."""
    stimulus: str | None = None
    """This pickle holds what the `stimulus` sense shows, as arrays of [time, channels]."""
    emg: str | None = None
    """This pickle holds EMG, as arrays of [time, channels]."""
    rate: PositiveFloat
    """The files have this many samples a second."""
    scale: tuple[PositiveFloat, ...]
    """One metre is this many units of the kinematics. Give one number for each marker, or one for
    all."""
    center: tuple[Vector, ...] = ((0.0, 0.0, 0.0),)
    """This is added to the scaled kinematics, in metres along the data's own axes. Give one point
    for each marker, or one for all."""
    origin: Vector = (0.1, 0.1, 0.85)
    """A target lies at `origin + (data / scale + center)`, in metres, where the data's x, y and z
    become the world's x, z and y."""


class Signals(Settings, ABC):
    """Where some recorded signals are, and how their clock lies against the movement's."""

    files: Names = ()
    """These paths or patterns name the files, which by default are the movement's own. Each is
    paired with a file of movement by its name, or else by a trial number in it, and never by
    order."""
    select: Name | None = None
    """This names the array, series, section or table of units to read, where a file holds several.
    For a session's arrays it may be a pattern."""
    channels: Names = ()
    """Only the channels of these names are used. By default all are."""
    rate: Hertz | None = None
    """The signals have this many samples a second, whatever the file states. It is needed if the
    file states none, or if they share the movement's files and `data.rate` is given."""
    start: float | None = None
    """The first sample falls at this time on the movement's clock, in seconds. Left unset, the
    file's own times are used."""
    lag: float = Field(default=0.0, ge=-60, le=60)
    """Each sample is compared with the movement this many seconds after it. Give 0.05 for neurons
    that lead the movement by 50 ms."""


class Channels(Signals):
    """Neurons, EMG or a stimulus."""

    smoothing: PositiveFloat = 0.02
    """Spike times become rates through a Gaussian with this standard deviation, in seconds. Other
    signals are not smoothed by it."""
    rectify: bool = False
    """If this is true, each channel's mean is removed and its absolute value is taken, as raw EMG
    needs."""
    low_pass: Hertz | None = None
    """The signals are then low-pass filtered at this frequency, in Hz. Left unset, they are not
    filtered."""


class RecordedData(Data, ABC):
    files: Names = Field(min_length=1)
    """These paths or patterns, such as `trial*.trc`, name the files of movement. With `markers` and
    `angles`, each file is a condition that takes its name."""
    select: Name | None = None
    """This names the array, object, subject, individual or track to read, where a file holds
    several."""
    train: Split | None = None
    """These conditions are trained on, given as names, patterns, trial numbers or ranges such as
    `3-9`. Left unset, it is all that are not in `data.test`."""
    test: Split | None = None
    """These conditions, written as for `data.train`, are evaluated but never trained on. Left
    unset, it is those that `data.train` leaves out, if any."""
    exclude: Split = ()
    """These conditions or files, written as for `data.train`, are left out altogether."""
    rate: Hertz | None = None
    """The recordings have this many frames a second. It is needed if the files state no rate, and
    overrules one that they do state, with a notice."""
    resample: Hertz | None = None
    """The movement is resampled to this many frames a second, after a filter at 0.4 of that rate if
    it is lower. Left unset, files keep their rate, but a session's is brought down to 100 Hz."""
    low_pass: Hertz | None = None
    """The movement is smoothed by a second-order Butterworth filter at this frequency, in Hz, run
    forward and back. Left unset, it is not filtered."""
    max_gap: NonNegativeFloat = 0.05
    """Gaps of up to this many seconds are bridged by a straight line. Longer ones, and those at an
    end, are left out of rewards and scores; in a session, their whole trial is left out."""


class ClipData(RecordedData, ABC):
    """Each file, or each window of it, is a condition."""

    crop: tuple[tuple[float, float], ...] = ()
    """Only this `[start, end]` of each file is used, in seconds on the file's own clock. A list of
    several windows gives the conditions `NAME_1`, `NAME_2` and so on."""
    despike: bool = False
    """If this is true, a point that leaps off its path and is back within 3 frames or 15 ms becomes
    a gap, which `data.max_gap` then bridges."""
    neurons: Annotated[Channels, alone_as("files")] | None = None
    """These are the recorded neurons, with which the controller's units are compared. Each is
    divided by its peak over the training conditions, and a movement is cut to where it has them."""
    emg: Annotated[Channels, alone_as("files")] | None = None
    """This is the recorded EMG, with which the muscles' activation is compared. It is scaled, and
    cuts the movement, as neurons do."""
    stimulus: Annotated[Channels, alone_as("files")] | None = None
    """This is a signal for the controller to sense, such as a light or a tone. It is added to the
    default senses, and is zero outside its file."""
    loads: Annotated[MeasuredLoads, alone_as("files")] | None = None
    """These are forces that were measured during the movement, such as the ground's, and they are
    applied to the body or, in walking, are a target. Give OpenSim's ExternalLoads XML, a file of
    forces with its bodies, or a C3D file with force plates."""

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
    """A recorded marker, and the point of the model that follows it."""

    marker: Name
    """This is the marker's name in the recording."""
    at: Name | None = None
    """This site, body or geom of the model follows the marker. By default it is the one called
    `NAME_marker` or `NAME`, after the marker."""
    offset: Vector = (0.0, 0.0, 0.0)
    """The point that follows the marker lies this far from `at`, in metres along that body's own
    axes."""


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
    """Your own files of markers. A target is `origin + scale × axes × marker`, in metres."""

    source: Literal["markers"] = "markers"
    markers: Annotated[
        tuple[Annotated[Attachment, alone_as("marker")], ...], BeforeValidator(listed)
    ] = ()
    """These markers are followed. By default it is every one that has a site, body or geom of its
    name in the model."""
    weights: Name | dict[Name, Annotated[float, Field(ge=0, le=1e9)]] | None = None
    """Inverse kinematics counts each marker's squared error this many times, or once if it is not
    listed; one of weight 0 is not followed. Or give OpenSim's file of IK settings or tasks, and
    only the markers that it uses are followed."""
    unit: Length = None
    """The positions are in `m`, `cm` or `mm`, or else one unit, such as a pixel, is this many
    metres. Left unset, the file must state its unit."""
    min_confidence: float | None = None
    """A point becomes a gap where the tracker's confidence, on the file's own scale, is below
    this."""
    axes: Axes = ("x", "y", "z")
    """This gives the recording's axis along each of the model's x, y and z, or else the three rows
    of a rotation. `[x, -z, y]` turns Y-up data for a Z-up model, and 2-D data have one `none`, as
    in `[x, none, -y]`."""
    scale: Scale = 1.0
    """The positions are multiplied by this, to suit a model of another size than the subject."""
    origin: Vector = (0.0, 0.0, 0.0)
    """The recording's zero lies at this point of the model's world, in metres."""
    fit: Annotated[
        tuple[Literal["axes", "scale", "origin", "offsets"], ...], BeforeValidator(listed)
    ] = ()
    """These are adjusted until the model best reaches the training frames, and are then printed as
    keys; `offsets` are those of `data.markers`. Fit as little as you can, since a fit can hide a
    mistake."""


class Joint(Settings):
    """A column of a file of angles, and the hinge or slide that follows it."""

    column: Name
    """This is the column's name in the file."""
    joint: Name | None = None
    """This joint of the model follows the column. By default it is the one with the column's
    name."""
    scale: float = Field(default=1.0, ge=-1e6, le=1e6)
    """The joint's target is `scale × column + offset`, so −1 flips its sign."""
    offset: float = Field(default=0.0, ge=-1e6, le=1e6)
    """This is added to the joint's target, in radians or, for a slide, in metres, whatever the
    file's unit."""


Axis = Annotated[str, Field(pattern="^[-+]?[xyz]$")]
Columns = tuple[Name | None, Name | None, Name | None]


class FreeBody(Settings):
    """A body that a free joint carries, and its columns. The defaults are OpenSim's pelvis."""

    body: Name
    """This body is moved. It has a free joint, or is fixed to a body that has one."""
    position: Columns = ("pelvis_tx", "pelvis_ty", "pelvis_tz")
    """These columns hold its position along the recording's x, y and z. `null` stands for zero."""
    rotation: Columns = ("pelvis_tilt", "pelvis_list", "pelvis_rotation")
    """These columns hold its three turns, in the order in which they are made. `null` stands for
    zero."""
    order: Literal["xyz", "xzy", "yxz", "yzx", "zxy", "zyx"] = "zxy"
    """This gives the axis of each turn. Each turn carries the later axes with it."""
    unit: Literal["m", "cm", "mm"] | None = None
    """The columns of position are in this unit. Left unset, the file must state it."""
    axes: tuple[Axis, Axis, Axis] = ("x", "-z", "y")
    """This gives the recording's axis along each of the model's x, y and z."""
    body_axes: tuple[Axis, Axis, Axis] = ("x", "y", "z")
    """This gives the recorded segment's axis along each of the body's own. The default suits a body
    that has kept OpenSim's axes."""
    origin: Vector = (0.0, 0.0, 0.0)
    """The recording's zero lies at this point of the model's world, in metres."""


class AngleData(ClipData):
    """Your own files of joint angles, which the joints follow with no inverse kinematics."""

    source: Literal["angles"] = "angles"
    joints: Annotated[
        tuple[Annotated[Joint, alone_as("column")], ...], BeforeValidator(listed)
    ] = ()
    """These columns drive joints, and the entry `'*'` adds every other column that is named as a
    joint. By default all such columns do, and the other joints move freely."""
    free_body: Annotated[FreeBody, alone_as("body")] | None = None
    """This is a body, such as a pelvis, whose position and rotation the file holds in six columns.
    Without it, a body on a free joint is given no movement to follow."""
    markers: Names = ()
    """The error is also given in mm at these sites or bodies. By default they are the centres of
    mass of the bodies that are turned."""
    unit: Literal["deg", "rad"] | None = None
    """The angles are in degrees or in radians. Left unset, the file must state which."""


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
    """Only the units whose columns have these values are used, written as for `data.where`. The
    columns are those of the table of units or, beside arrays, any vectors with an entry for each
    unit."""
    area: Name | None = None
    """The analysis divides the units by this column. By default it is one called `area`, `location`
    or `region`."""
    unit: Literal["counts", "spikes/s"] | None = None
    """An array holds either `counts` in each sample, or `spikes/s`. Left unset, this is told from
    the file, or from the array's name and values."""
    smoothing: float | None = Field(default=None, ge=0, le=1)
    """The rates are smoothed by a Gaussian with this standard deviation, in seconds. Left unset, it
    is 0.02 for spike times and counts, and 0 for rates."""


class Vectors(Settings):
    """One for each trial: its components in a `column` or several, or a `direction` and `size`."""

    column: Names = ()
    """This column holds each trial's vector. It may instead be a list, with one column for each
    axis."""
    index: Name | None = None
    """Where a trial lists several vectors, this column picks one, counting from 0. By default it is
    `active_target`, if there is such a column."""
    unit: Length = None
    """The values of `column` are in `m`, `cm` or `mm`, or else are multiplied by this number. Left
    unset, a goal has the column's own unit or else `data.unit`, and a bump is in newtons."""
    direction: Name | None = None
    """In place of `column`, this column holds each trial's direction, from the recording's x
    towards its y."""
    angle_unit: Literal["deg", "rad"] | None = None
    """The directions are in degrees or in radians. Left unset, it is the column's own unit, or else
    degrees."""
    size: PositiveFloat | None = None
    """With `direction`, a goal lies this many metres from the start, and a bump has this many
    newtons."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if bool(self.column) == bool(self.direction) or bool(self.direction) != bool(self.size):
            raise ValueError("it needs either `column`, or `direction` and `size`")
        return self


class TrialData(RecordedData):
    """A session: recordings with a table of trials, which are picked, lined up and averaged."""

    source: Literal["trials"] = "trials"
    table: Name | None = None
    """This is a text file that lists the trials, with times on the recording's clock, or the name
    of a table inside the recording. By default it is the file's own table that has most of the
    columns which the config names."""
    cut_at_jumps: PositiveFloat | None = None
    """For trials that lie end to end with no table, a new one starts wherever a step differs from
    its neighbours by over this many metres."""
    marker: Annotated[
        tuple[Annotated[Attachment, alone_as("marker")], ...],
        BeforeValidator(lambda value: [value] if isinstance(value, dict) else listed(value)),
    ] = Field(min_length=1)
    """These series are followed, each by the model's site of the same name. A lone one that has no
    namesake is followed by `hand`."""
    unit: Length = None
    """The positions are in `m`, `cm` or `mm`, or else one unit, such as a pixel, is this many
    metres. Left unset, the file must state its unit."""
    time_unit: Literal["s", "ms", "samples"] | None = None
    """The table's times are in `s`, in `ms`, or in `samples` counted from 0. Left unset, they are
    seconds unless a column's name says otherwise, as `go_ms` does."""
    min_confidence: float | None = None
    """A point becomes a gap where the tracker's confidence, on the file's own scale, is below
    this."""
    where: Filter = Field(default={})
    """Only the trials whose columns have these values are used. Each column takes a value, a
    `[list]`, `{min: 0.3, max: 1}`, `{not: VALUE}`, or `null` for a missing one."""
    group_by: Names = ()
    """Trials that agree in these columns are averaged into one condition, and without any, each
    trial is its own. `direction` is found from the path, if no column has that name."""
    directions: int = Field(default=8, ge=2, le=360)
    """When `direction` is found from the path, the circle is divided into this many equal sectors.
    They are named `deg0`, `deg45` and so on, from the recording's x towards its y."""
    align: Name | None = None
    """The trials are lined up so that the time in this column is 0, and `movement_onset` detects it
    from the speed. By default it is each trial's start."""
    window: tuple[float, float] | None = None
    """This `[start, end]` of each trial is used, in seconds from `data.align`. By default it is the
    whole trial or, for trials that are averaged, as much as they all have."""
    events: dict[Name, Name] = Field(default={}, max_length=100)
    """This gives the column that holds each event's time, as in `{go: go_cue_time}`. `cue` shows
    the goal, `go` turns the go signal on, `bump` pushes the hand, `onset` and `arrive` bound the
    movement, `start` and `stop` bound the trial, and any other is only saved."""
    onset_speed: float = Field(default=0.05, gt=0, le=0.5)
    """A detected movement starts when the speed last rose through this share of its peak, before it
    first reached half of that peak."""
    goal: Annotated[Vectors, alone_as("column")] | None = None
    """This says where each trial's goal is, for the `goal` sense. By default it is where the hand
    is at the event `arrive`, or else at the end of the window."""
    bump: Annotated[Vectors, alone_as("column")] | None = None
    """This gives the force, in newtons, that pushes the hand at each trial's event `bump`. It lasts
    `task.push_seconds`."""
    axes: Axes | None = None
    """This gives the recording's axis along each of the model's x, y and z, such as `[x, -z, y]`,
    or else the three rows of a rotation. By default they are the same, so a 2-D path lies in the
    model's x and y."""
    scale: Scale = 1.0
    """The positions are multiplied by this, to suit a model of another size than the subject."""
    origin: Vector | None = None
    """The recording's zero lies at this point of the model's world, in metres. By default a lone
    marker's path is centred where the model rests it, and moved in from any edge of its reach."""
    fit: Annotated[tuple[Literal["axes", "scale", "origin"], ...], BeforeValidator(listed)] = ()
    """These are adjusted until the model best reaches the training frames, and are then printed as
    keys. Fit as little as you can, since a fit can hide a mistake."""
    neurons: Annotated[Units, _FILE_OR_PART] | None = Units()
    """These are the recorded neurons, and `null` leaves them out. By default they are read if the
    file has a table of units, or an array with a usual name such as `spikes`."""
    emg: Annotated[Channels, _FILE_OR_PART] | None = None
    """This is the recorded EMG, which is read only if you name its file or its series, as in
    `emg: emg`."""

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
