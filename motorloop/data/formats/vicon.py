"""Vicon Nexus's text export. Each section is a title, a rate, three rows of labels, and data."""

from dataclasses import replace

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common import checks
from motorloop.data.formats.common.format import TEXT_SUFFIXES, Format, Request
from motorloop.data.formats.common.header import spread
from motorloop.data.formats.common.markers import group_parts, stack_markers
from motorloop.data.formats.common.subjects import of_subject
from motorloop.data.formats.common.text import (
    MARKS,
    Body,
    Row,
    Sheet,
    filled_width,
    is_number,
    to_positive,
)
from motorloop.data.formats.common.units import normalise_unit, one_unit, shared_unit
from motorloop.data.recording import Kind, Recording

_SECTIONS: dict[str, Kind] = {
    "Trajectories": "markers",
    "Devices": "signals",
    "Model Outputs": "angles",
    "Joints": "angles",
    "Segments": "angles",
    "Objects": "angles",
}


def read(request: Request) -> Recording:
    sections = Sheet(request.path, MARKS).sections(_SECTIONS)
    title = _choose(request, list(sections))
    recording = _section(request, sections[title], _SECTIONS[title] == "markers")
    if request.select not in sections:
        recording = of_subject(recording, request.select)
    return replace(recording, also_holds=tuple((_SECTIONS[t], t) for t in sections if t != title))


def _choose(request: Request, titles: list[str]) -> str:
    if "Trajectories" in titles and request.kind in (None, "markers"):
        return request.select if request.select in titles else "Trajectories"
    if request.select is not None:
        return checks.choose("section", titles, request.select)
    fitting = [title for title in titles if _SECTIONS[title] == request.kind]
    channels = [title for title in titles if _SECTIONS[title] != "markers"]
    return checks.choose("section", fitting or channels or titles, None)


def _section(request: Request, sheet: Sheet, has_markers: bool) -> Recording:
    at_labels = sheet.find("frame", "'Frame'")
    above, (labels, *below) = sheet.first_rows[:at_labels], sheet.first_rows[at_labels:]
    rate = next((row for row in above if is_number(row.cells[0])), None)
    if rate is None or [cell.lower() for cell in labels.cells[1:2]] != ["sub frame"]:
        raise MotorloopError(
            f"line {labels.line}: 'Frame' and 'Sub Frame' belong below a rate in Hz and the names."
        )
    width = filled_width(labels.cells)
    # Nothing stands above 'Frame' in the row of names, unlike in a note that someone has added.
    owners = spread(next((row.cells for row in above if not row.cells[0]), []), width)
    has_units = below and not is_number(below[0].cells[0])
    units = [*map(normalise_unit, below[0].cells if has_units else []), *[None] * width]
    body = sheet.body(below[0] if has_units else labels, width)
    time = _time(body, rate)
    columns = [column for column in range(2, width) if labels.cells[column]]
    if has_markers:
        # Velocities are X', and accelerations X''.
        axes = [column for column in columns if labels.cells[column].upper() in ("X", "Y", "Z")]
        parts = {column: (owners[column], labels.cells[column].lower()) for column in axes}
        names, values, _ = stack_markers(group_parts(parts, labels.place), body.take)
        unit = one_unit({column: units[column] for column in axes}, labels.place)
        return Recording(request.path, FORMAT.name, names, values, time, unit)
    own = [labels.cells[column] for column in columns]
    is_device = above[0].cells[0].lower() == "devices"
    names = tuple(
        label if is_device and own.count(label) == 1 else f"{owners[column]}: {label}"
        for column, label in zip(columns, own, strict=True)
    )
    stated = tuple(units[column] for column in columns)
    values = body.take(columns)
    return Recording(
        request.path, FORMAT.name, names, values, time, shared_unit(stated), units=stated
    )


def _time(body: Body, rate: Row) -> np.ndarray:
    """Frames are the cameras', counted from 1, and a faster device splits each into sub-frames."""
    frames, parts = body.column(0), body.column(1)
    per_frame = np.nanmax(parts, initial=0) + 1
    time = ((frames - 1) * per_frame + parts) / to_positive(rate.cells[0], rate.place(0))
    checks.check_time(time, body.place)
    return time


def _recognises(request: Request) -> bool:
    titles = "|".join(_SECTIONS).encode()
    has_title = request.is_text_with(rb"(^|[\r\n])\W*(%b)[\",;\t ]*[\r\n]" % titles)
    return has_title and request.is_text_with(rb"[\r\n]\W*frame\W+sub frame|[\r\n][,;\t]{2}\w")


FORMAT = Format("Vicon", TEXT_SUFFIXES, _recognises, read, selects=True, zero_is_gap=True)
