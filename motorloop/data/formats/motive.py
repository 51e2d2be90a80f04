"""OptiTrack Motive's text export. Above each column are its type, name, ID and measure."""

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common import checks
from motorloop.data.formats.common.format import TEXT_SUFFIXES, Format, Request
from motorloop.data.formats.common.header import spread
from motorloop.data.formats.common.markers import group_parts, stack_markers
from motorloop.data.formats.common.text import MARKS, Sheet, filled_width, to_number, to_positive
from motorloop.data.formats.common.units import normalise_unit
from motorloop.data.recording import Recording


def read(request: Request) -> Recording:
    sheet = Sheet(request.path, MARKS)
    at_settings = sheet.find("format version", "'Format Version'")
    at_axes = sheet.find("frame", "'Frame'")
    if at_axes - at_settings < 4:
        raise MotorloopError("lacks the rows of types, names and measures above 'Frame'.")
    settings, *labels, axes = sheet.first_rows[at_settings : at_axes + 1]
    stated = dict(zip(map(str.lower, settings.cells[::2]), settings.cells[1::2], strict=False))
    width = max(filled_width(row.cells) for row in (*labels, axes))
    types, names, measures = (spread(labels[i].cells, width) for i in (0, 1, -1))
    body = sheet.body(axes, width)

    positions = [c for c in range(2, len(axes.cells[:width])) if measures[c].lower() == "position"]
    # Motive also writes where it expects each marker of a body to be, under the marker's name.
    measured = {names[column] for column in positions if types[column].lower() == "marker"}
    is_local = stated.get("coordinate space", "").lower() == "local"
    parts = {
        column: (names[column], axes.cells[column].lower())
        for column in positions
        if types[column].lower() in ("marker", "rigid body")
        or not (is_local or names[column] in measured)
    }
    if not parts:
        raise MotorloopError("holds no positions in the room. Export it with Markers turned on.")
    found, values, _ = stack_markers(group_parts(parts, axes.place), body.take)

    time = body.column(1)
    notices = checks.count_notices(
        "frames", to_number(stated.get("total exported frames", "-")), len(time)
    )
    if rate := stated.get("export frame rate"):
        time, disagreement = checks.reconcile(time, to_positive(rate, f"line {settings.line}"))
        notices += disagreement
    checks.check_time(time, body.place)
    unread = dict.fromkeys(f"{types[c]} {measures[c]}" for c in range(2, width) if c not in parts)
    if unread:
        notices += (f"Columns left out: {', '.join(unread)}.",)
    unit = normalise_unit(stated.get("length units"))
    return Recording(request.path, FORMAT.name, found, values, time, unit, notices=notices)


FORMAT = Format(
    "Motive",
    TEXT_SUFFIXES,
    lambda request: request.is_text_with(rb"take name[^\r\n]*length units"),
    read,
    zero_is_gap=True,
)
