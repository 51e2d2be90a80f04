"""Markers in OpenSim's and Motion Analysis's TRC."""

import io
from collections.abc import Sequence
from itertools import cycle

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common import checks
from motorloop.data.formats.common.format import Format, Request
from motorloop.data.formats.common.text import Row, Sheet, filled_width, is_number, to_number
from motorloop.data.formats.common.units import normalise_unit
from motorloop.data.recording import Recording


def read(request: Request) -> Recording:
    sheet = Sheet(request.path)
    at_names = sheet.find(r"frame\s*#?", "'Frame#'")
    header, *below = sheet.first_rows[at_names:]
    stated = _stated(sheet)
    if [cell.lower() for cell in header.cells[1:2]] != ["time"]:
        raise MotorloopError(f"{header.place(1)}: 'Time' must follow 'Frame#'.")
    columns = [column for column, cell in enumerate(header.cells) if cell][2:]
    names = tuple(header.cells[column] for column in columns)
    if below and not any(map(is_number, below[0].cells)):
        header = below[0]
        _check_axes(header)
    width = 2 + 3 * len(names)
    body = sheet.body(header, width)
    values = body.take(range(2, width)).reshape(len(body.lines), len(names), 3)

    time = body.column(1)
    notices = checks.count_notices("frames", _positive(stated, "numframes"), len(time))
    notices += checks.count_notices("markers", _positive(stated, "nummarkers"), len(names))
    if rate := _positive(stated, "datarate"):
        time, disagreement = checks.reconcile(time, rate)
        notices += disagreement
    checks.check_time(time, body.place)
    unit = normalise_unit(stated.get("units"))
    return Recording(request.path, FORMAT.name, names, values, time, unit, notices=notices)


def _stated(sheet: Sheet) -> dict[str, str]:
    at_keys = sheet.find("datarate", "'DataRate'")
    keys, values = sheet.first_rows[at_keys : at_keys + 2]
    words = " ".join(keys.cells).lower().split(), " ".join(values.cells).split()
    # Writers pad with doubled tabs, so an empty cell is a blank value only if one is lacking.
    if len(words[0]) == len(words[1]) or filled_width(values.cells) > len(words[0]):
        stated = dict(zip(*words, strict=False))
    else:
        stated = dict(zip(map(str.lower, keys.cells), values.cells, strict=False))
    return stated | {"units": next((word for word in words[1] if to_number(word) is None), "")}


def _positive(stated: dict[str, str], key: str) -> float | None:
    number = to_number(stated.get(key, ""))
    return number if number and number > 0 else None


def _check_axes(row: Row) -> None:
    labels = [(column, cell) for column, cell in enumerate(row.cells) if cell]
    for (column, cell), axis in zip(labels, cycle("XYZ")):
        if cell[0].upper() != axis:
            raise MotorloopError(f"{row.place(column)}: found '{cell:.60}' where {axis} belongs.")


def written(
    file_name: str, names: Sequence[str], time: np.ndarray, metres: np.ndarray, rate: float
) -> bytes:
    """[frames, markers, 3], in the one layout that OpenSim reads."""
    frames, text = len(time), io.StringIO()
    header = [
        f"PathFileType\t4\t(X/Y/Z)\t{file_name}",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\tOrigDataRate\tOrigDataStartFrame\t"
        "OrigNumFrames",
        f"{rate}\t{rate}\t{frames}\t{len(names)}\tm\t{rate}\t1\t{frames}",
        "Frame#\tTime\t" + "\t\t\t".join(names) + "\t\t",
        "\t\t" + "\t".join(f"{axis}{n + 1}" for n in range(len(names)) for axis in "XYZ"),
        "",
    ]
    rows = np.column_stack([np.arange(frames) + 1, time, metres.reshape(frames, -1)])
    np.savetxt(text, rows, "%.12g", "\t", header="\n".join(header), comments="")
    return text.getvalue().encode()


FORMAT = Format(
    "OpenSim TRC",
    (".trc",),
    lambda request: request.is_text_with(rb"pathfiletype|datarate\W+camerarate"),
    read,
    zero_is_gap=True,
)
