"""Reads a recording in any known format."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from mjx_envs.core.errors import MotorloopError, unknown_name
from motorloop.data.formats import FORMATS
from motorloop.data.formats.common.checks import check_names, check_time
from motorloop.data.formats.common.format import Format, Request
from motorloop.data.recording import Kind, Recording


def read_recording(
    path: Path, kind: Kind | None = None, *, select: str | None = None, smoothing: float = 0.02
) -> Recording:
    """Without a `kind`, markers if the file has them, and otherwise its channels.

    `select` names an array, an NWB object or an individual. `smoothing` is the deviation, in
    seconds, of the Gaussian that turns spike times into rates.
    """
    if kind not in (None, *get_args(Kind)):
        raise MotorloopError(unknown_name("kind", str(kind), get_args(Kind)))
    request = Request(Path(path), kind, select, smoothing)
    try:
        return _checked(_format_of(request).read(request), kind)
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
    named = [format for format in FORMATS if suffix in format.suffixes]
    if named and size > (limit := max(format.max_bytes for format in named)):
        raise MotorloopError(f"has {size:,} bytes, and the limit is {limit:,}. Split it by trial.")
    found = next((format for format in FORMATS if format.recognises(request)), None)
    if found is None:
        raise MotorloopError(
            f"is in none of these formats: {', '.join(format.name for format in FORMATS)}. "
            "Save text, or a workbook's sheet, as CSV in UTF-8."
        )
    if found not in named:
        raise MotorloopError(
            f"has the extension '{suffix}', but its content looks like the format '{found.name}'. "
            f"If that is right, rename it to {' or '.join(found.suffixes)}."
        )
    if request.select is not None and not found.selects:
        raise MotorloopError(f"holds one recording, so there is no '{request.select}' to select.")
    return found


def _checked(recording: Recording, kind: Kind | None) -> Recording:
    values, names = recording.values, recording.names
    has_markers = values.ndim == 3
    if not values.size:
        raise MotorloopError(f"holds no data ({len(values)} frames of {len(names)} names).")
    if kind is not None and has_markers != (kind == "markers"):
        hint = " For joint angles, give data.source: angles." * (kind == "markers")
        raise MotorloopError(f"holds {'markers' if has_markers else 'channels'}, not {kind}.{hint}")
    if len(names) != values.shape[1]:
        raise MotorloopError(f"has {len(names)} names for values of shape {values.shape}.")
    check_names(names)
    if recording.time is not None:
        if recording.time.shape != (len(values),):
            raise MotorloopError(f"has {recording.time.size} times for {len(values)} frames.")
        check_time(recording.time)
    if np.isinf(values).any():
        frame, index = np.argwhere(np.isinf(values))[0, :2]
        raise MotorloopError(f"frame {frame + 1}: '{names[index]}' is infinite.")
    missing, notices = recording.missing, recording.notices
    if has_markers:
        values = np.where(missing[..., None], np.nan, values)
    if absent := [names[index] for index in np.flatnonzero(missing.all(axis=0))]:
        notices += (f"Missing in every frame: {', '.join(absent)}.",)
    return replace(recording, values=values, notices=notices)
