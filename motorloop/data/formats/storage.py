"""Joint angles and other channels in OpenSim's MOT and STO."""

import re

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common import checks
from motorloop.data.formats.common.format import Format, Request
from motorloop.data.formats.common.text import Sheet, filled_width
from motorloop.data.recording import Recording

# The header gives one unit for all angles. Only the model knows which columns those are, so the
# rest are told by OpenSim's naming conventions.
_SPEED = re.compile(r"(_u|/speed)$")
_TRANSLATION = re.compile(r"(^|[_/])t[xyz]$|trans(lation)?_?[xyz\d]?$", re.IGNORECASE)
_NOT_A_COORDINATE = re.compile(
    r"force|torque|moment|activation|excitation|fiber_|tendon_|reserve|_[pv][xyz]$", re.IGNORECASE
)


def read(request: Request) -> Recording:
    sheet = Sheet(request.path)
    end = sheet.find("endheader", "'endheader'")
    preamble = "\n".join(" ".join(row.cells).strip().lower() for row in sheet.first_rows[:end])
    if end + 1 == len(sheet.first_rows):
        raise MotorloopError("ends with its header. The file seems to be cut short.")
    header = sheet.first_rows[end + 1]
    labels = header.cells[: filled_width(header.cells)]
    labels = ["time" if label.lower() == "time" else label for label in labels]
    if "" in labels:
        raise MotorloopError(f"{header.place(labels.index(''))}: the column has no name.")
    if "time" not in labels:
        raise MotorloopError(f"line {header.line}: no column is named 'time'.")
    body = sheet.body(header, len(labels))
    clocks = [column for column, label in enumerate(labels) if label == "time"]
    time = body.column(clocks[0])
    checks.check_time(time, body.place)
    checks.check_one_clock([body.column(column) for column in clocks], clocks, header.place)

    columns = [column for column, label in enumerate(labels) if label != "time"]
    names = tuple(labels[column] for column in columns)
    unit = _angle_unit(preamble)
    # Files of EMG and activations say inDegrees=no as well.
    holds_angles = unit == "deg" or preamble.startswith("coordinates")
    if request.kind == "signals" or (request.kind is None and not holds_angles):
        unit = None
    rows = re.search(r"^(?:nrows\s*=|datarows)\s*(\d+)", preamble, re.MULTILINE)
    return Recording(
        request.path,
        FORMAT.name,
        names,
        body.take(columns),
        time,
        unit,
        notices=checks.count_notices("rows", float(rows[1]) if rows else None, len(time)),
        units=tuple(_unit_of(name, unit) for name in names) if unit else None,
    )


def _angle_unit(preamble: str) -> str | None:
    flag = re.search(r"^indegrees\s*=\s*(yes|no)\b", preamble, re.MULTILINE)
    stated = flag or re.search(r"^angles are in (degrees|radians)", preamble, re.MULTILINE)
    if not stated:
        return None
    return "deg" if stated[1] in ("yes", "degrees") else "rad"


def _unit_of(name: str, angle_unit: str) -> str | None:
    if _NOT_A_COORDINATE.search(name):
        return None
    coordinate = _SPEED.sub("", name).removesuffix("/value")
    unit = "m" if _TRANSLATION.search(coordinate) else angle_unit
    return f"{unit}/s" if _SPEED.search(name) else unit


FORMAT = Format(
    "OpenSim MOT or STO",
    (".mot", ".sto"),
    lambda request: request.is_text_with(rb"endheader|(^|[\r\n])nrows\s*="),
    read,
)
