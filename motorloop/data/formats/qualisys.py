"""Qualisys Track Manager's TSV exports of 3-D markers, in mm, and of analog channels."""

import re

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common import checks
from motorloop.data.formats.common.format import TEXT_SUFFIXES, Format, Request
from motorloop.data.formats.common.text import (
    Body,
    Row,
    Sheet,
    filled_width,
    to_number,
    to_positive,
)
from motorloop.data.recording import Recording

_TYPE = re.compile(r"(measured|gap|virtual|edited|mixed|unknown).*", re.IGNORECASE)


def read(request: Request) -> Recording:
    sheet = Sheet(request.path)
    at_names = sheet.find("(marker|channel)_names", "'MARKER_NAMES' or 'CHANNEL_NAMES'")
    rows = sheet.first_rows
    at_data = next((i for i in range(at_names, len(rows)) if _is_data(rows[i])), len(rows))
    stated = {row.cells[0].upper(): row for row in rows[:at_data]}
    names = tuple(rows[at_names].cells[1 : filled_width(rows[at_names].cells)])
    if not names or at_data == len(rows):
        raise MotorloopError(f"has no names on line {rows[at_names].line}, or no data below it.")
    has_markers = "MARKER_NAMES" in stated
    # An option adds each marker's type, such as Measured, after its X, Y and Z.
    each = 3 + any(map(_TYPE.fullmatch, rows[at_data].cells)) if has_markers else 1
    leading = _leading(rows[at_data - 1], rows[at_data:], each * len(names), each)
    width = len(leading) + each * len(names)
    body = sheet.body(rows[at_data - 1], width)
    columns = np.arange(len(leading), width).reshape(len(names), each)[:, :3]
    values = body.take(columns.ravel().tolist()).reshape(len(body.lines), *columns.shape)

    time, notices = _time(stated, body, leading)
    counts = stated.get("NO_OF_FRAMES") or stated.get("NO_OF_SAMPLES")
    count = to_number(counts.cells[1]) if counts and counts.cells[1:] else None
    if count and len(values) == 1 < count:  # the layout cannot be told from part of a row
        raise MotorloopError(f"has 1 of its {count:.0f} frames. The file seems to be cut short.")
    notices += checks.count_notices("frames", count, len(values))
    values, unit = (values, "mm") if has_markers else (values[..., 0], None)
    return Recording(request.path, FORMAT.name, names, values, time, unit, notices=notices)


def _is_data(row: Row) -> bool:
    return to_number(row.cells[0]) is not None or not re.fullmatch(r"[A-Za-z]\w*", row.cells[0])


def _leading(above: Row, data: list[Row], width: int, each: int) -> list[str]:
    """The optional columns before the values, which a row of labels may or may not name."""
    if above.cells[0].lower() in ("frame", "sample", "time"):
        return [cell.lower() for cell in above.cells[: max(0, filled_width(above.cells) - width)]]
    filled = max(filled_width(row.cells) for row in data)
    if filled == width + 2 or (filled < width and filled % each == 2):
        return ["frame", "time"]
    if filled > width:
        raise MotorloopError(
            f"has rows of {filled} cells, but its names call for {width}, or {width + 2} with "
            "frames and times. Export it with column headers."
        )
    return []


def _time(
    stated: dict[str, Row], body: Body, leading: list[str]
) -> tuple[np.ndarray | None, tuple[str, ...]]:
    row = stated.get("CHANNEL_FREQUENCIES") or stated.get("FREQUENCY") or Row(0, [])
    # EXT means that each frame was triggered from outside.
    rates = {
        to_positive(cell, f"line {row.line}") for cell in row.cells[1:] if cell not in ("", "EXT")
    }
    if len(rates) > 1:
        raise MotorloopError(
            f"line {row.line}: its channels differ in rate. Export those of one rate, or as C3D."
        )
    if "time" not in leading:
        body.check_no_empty_row()
        return checks.times_at(rates.pop(), len(body.lines)) if rates else None, ()
    time = body.column(leading.index("time"))
    time, notices = checks.reconcile(time, rates.pop()) if rates else (time, ())
    checks.check_time(time, body.place)
    return time, notices


def _recognises(request: Request) -> bool:
    has_names = request.is_text_with(rb"[\r\n]\W*(marker|channel)_names\W")
    return has_names and request.is_text_with(rb"no_of_(frames|markers|samples|chan)")


FORMAT = Format("Qualisys", TEXT_SUFFIXES, _recognises, read, zero_is_gap=True)
