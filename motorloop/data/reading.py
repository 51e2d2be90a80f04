"""Reads a recording in any known format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from mjx_envs.core.errors import MotorloopError, unknown_name
from motorloop.data.formats import FORMATS, UNREAD, external_loads, force_plates, table
from motorloop.data.formats.common import repairs
from motorloop.data.formats.common.checks import check_time
from motorloop.data.formats.common.format import Format, Request
from motorloop.data.formats.common.spikes import Spikes
from motorloop.data.formats.common.subjects import of_subject
from motorloop.data.formats.common.tables import Contents, DataTable, contents_of, flattened
from motorloop.data.formats.common.units import is_unit
from motorloop.data.formats.events import read_events
from motorloop.data.recording import METRES, PIXELS, Kind, Recording
from motorloop.data.safe_pickle import load_pickle

PICKLE_SUFFIXES = (".pkl", ".pickle")


def read_recording(
    path: Path,
    kind: Kind | None = None,
    *,
    select: str | None = None,
    smoothing: float = 0.02,
    keep_zeros: bool = False,
) -> Recording:
    """Without a `kind`, markers if the file has them, and otherwise its channels.

    `select` names an array, an NWB object, a section or a subject. `smoothing` is the deviation,
    in seconds, of the Gaussian that turns spike times into rates. With `keep_zeros`, a marker at
    0, 0, 0 is never taken for a gap.
    """
    found = read_lazily(path, kind, select=select, smoothing=smoothing, keep_zeros=keep_zeros)
    if isinstance(found, Recording):
        return found
    with _about(path):
        return found.recording(found.samples)


def read_lazily(
    path: Path,
    kind: Kind | None = None,
    *,
    select: str | None = None,
    smoothing: float = 0.02,
    channels: Sequence[str] = (),
    keep_zeros: bool = False,
) -> Recording | Spikes:
    """As `read_recording`, but spikes stay times. A reader may leave out all but `channels`."""
    if kind not in (None, *get_args(Kind)):
        raise MotorloopError(unknown_name("kind", str(kind), get_args(Kind)))
    request = Request(Path(path), kind, select, smoothing, channels)
    with _about(path):
        format = _format_of(request)
        found = format.read(request)
        if isinstance(found, Recording):
            return _finished(found, format, request, keep_zeros)
        if kind == "markers":
            raise MotorloopError("holds spikes, not markers.")
        return found


def read_contents(path: Path) -> Contents:
    """The tables of a file, and its other named arrays. Most formats have neither."""
    if path.suffix.lower() in PICKLE_SUFFIXES:
        tree = load_pickle(path)
        with _about(path):
            return contents_of(dict(flattened(tree)))
    with _about(path):
        read = _format_of(Request(path, None, None, 0)).contents
        return read(path) if read else Contents()


def read_table(path: Path) -> DataTable:
    """Text with a row for each trial, or for each event."""
    with _about(path):
        if (format := _format_of(Request(path, None, None, 0))) is not table.FORMAT:
            raise MotorloopError(f"is in the format '{format.name}', and not a plain table.")
        return read_events(path)


def read_external_loads(path: Path) -> external_loads.ExternalLoads:
    with _about(path):
        return external_loads.read(path)


def read_force_plates(path: Path) -> Recording:
    analogs = read_recording(path, "signals")
    with _about(path):
        return force_plates.read(analogs)


@contextmanager
def _about(path: Path) -> Iterator[None]:
    try:
        yield
    except MotorloopError as error:
        raise MotorloopError(f"{path}: {error}") from None
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise MotorloopError(f"{path}: cannot be read: {error.strerror}.") from None
        # The formats' libraries answer a damaged file with errors of every class.
        cause = f"{type(error).__name__}: {error!s:.300}"
        raise MotorloopError(f"{path}: is damaged or cut short ({cause}).") from error


def _format_of(request: Request) -> Format:
    size, suffix = request.path.stat().st_size, request.path.suffix.lower()
    if not size:
        raise MotorloopError("is empty.")
    if suffix in UNREAD:
        raise MotorloopError(f"is not read, as it is {UNREAD[suffix]}")
    named = [format for format in FORMATS if suffix in format.suffixes]
    if named and size > (limit := max(format.max_bytes for format in named)):
        raise MotorloopError(f"has {size:,} bytes, and the limit is {limit:,}. Split it by trial.")
    found = next((format for format in FORMATS if format.recognises(request)), None)
    if found is None:
        raise MotorloopError(
            f"is in none of these formats: {', '.join(format.name for format in FORMATS)}. "
            "Save text, or a workbook's sheet, as CSV in UTF-8. Excel's Unicode Text is UTF-16, "
            "which is not read."
        )
    if found not in named:
        raise MotorloopError(
            f"has the extension '{suffix}', but its content looks like the format '{found.name}'. "
            f"If that is right, rename it to {' or '.join(found.suffixes)}."
        )
    return found


def _finished(
    recording: Recording, format: Format, request: Request, keep_zeros: bool
) -> Recording:
    _check(recording, request.kind)
    if not format.selects:
        recording = of_subject(recording, request.select)
    recording = repairs.with_numbered_duplicates(repairs.without_repeated_end(recording))
    if not keep_zeros:
        recording = repairs.with_zeros_as_gaps(recording, always=format.zero_is_gap)
    missing = recording.missing
    if recording.values.ndim == 3:
        values = np.where(missing[..., None], np.nan, recording.values)
        recording = replace(recording, values=values)
    if absent := [recording.names[index] for index in np.flatnonzero(missing.all(axis=0))]:
        recording = recording.noting(f"Missing in every frame: {', '.join(absent)}.")
    return recording.noting(*_unknown_units(recording, request.kind))


def _unknown_units(recording: Recording, kind: Kind | None) -> list[str]:
    """Signals are scaled by their peak, so only the units of markers and angles matter."""
    units = dict.fromkeys(unit for unit in recording.unit_by_name.values() if unit)
    if recording.values.ndim == 3:
        unknown = [unit for unit in units if unit not in (*METRES, PIXELS)]
    else:
        unknown = [unit for unit in units if kind == "angles" and not is_unit(unit)]
    return [
        f"The unit '{unit}' is not known, so its values are not converted. Give data.unit."
        for unit in unknown
    ]


def _check(recording: Recording, kind: Kind | None) -> None:
    values, names = recording.values, recording.names
    has_markers = values.ndim == 3
    if not values.size:
        raise MotorloopError(f"holds no data ({len(values)} frames of {len(names)} names).")
    if kind is not None and has_markers != (kind == "markers"):
        hint = " For joint angles, give data.source: angles." * (kind == "markers")
        raise MotorloopError(f"holds {'markers' if has_markers else 'channels'}, not {kind}.{hint}")
    if len(names) != values.shape[1]:
        raise MotorloopError(f"has {len(names)} names for values of shape {values.shape}.")
    if "" in names:
        raise MotorloopError(f"name {names.index('') + 1}: the name is empty.")
    if recording.time is not None:
        if recording.time.shape != (len(values),):
            raise MotorloopError(f"has {recording.time.size} times for {len(values)} frames.")
        check_time(recording.time)
    if np.isinf(values).any():
        frame, index = np.argwhere(np.isinf(values))[0, :2]
        raise MotorloopError(f"frame {frame + 1}: '{names[index]}' is infinite.")
