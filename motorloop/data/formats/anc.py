"""Analog channels in Motion Analysis's ANC, which holds the converter's counts."""

import re

import numpy as np

from motorloop.data.formats.common import checks
from motorloop.data.formats.common.format import Format, Request
from motorloop.data.formats.common.text import Row, Sheet, filled_width, to_number, to_positive
from motorloop.data.recording import Recording


def read(request: Request) -> Recording:
    sheet = Sheet(request.path)
    at_names = sheet.find("name", "'Name'")
    names = sheet.first_rows[at_names]
    rates, ranges = (sheet.first_rows[sheet.find(key, f"'{key}'")] for key in ("Rate", "Range"))
    preamble = " ".join(cell for row in sheet.first_rows[:at_names] for cell in row.cells)
    stated = {key.lower(): value for key, value in re.findall(r"(\w+):\s+(\S+)", preamble)}
    width = filled_width(names.cells)
    body = sheet.body(ranges, width)

    rate = stated.get("preciserate") or "".join(rates.cells[1:2])
    time, notices = checks.reconcile(body.column(0), to_positive(rate, "its header"))
    checks.check_time(time, body.place)
    values, unit = body.take(range(1, width)), None
    bits = to_number(stated.get("bitdepth", "-"))
    if bits and 0 < bits <= 32 and stated.get("polarity", "").lower() == "bipolar":
        values, unit = values * _volts(ranges, width) / 2 ** (bits - 1), "V"
    else:
        notices += ("The values are the converter's counts: volts need a bipolar bit depth.",)
    labels = tuple(names.cells[1:width])
    return Recording(request.path, FORMAT.name, labels, values, time, unit, notices=notices)


def _volts(ranges: Row, width: int) -> np.ndarray:
    """Each channel spans plus and minus its range, which is in mV."""
    cells = [*ranges.cells, *[""] * width]
    return (
        np.array([to_positive(cells[c], ranges.place(c), "range") for c in range(1, width)]) / 1000
    )


FORMAT = Format(
    "Motion Analysis ANC",
    (".anc",),
    lambda request: request.is_text_with(rb"file_type:\W+analog r/c ascii"),
    read,
)
