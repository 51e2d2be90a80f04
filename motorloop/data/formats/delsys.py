"""Delsys's text exports. Each channel has its own clock, so a row is not one moment."""

import re
from typing import NamedTuple

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common import checks
from motorloop.data.formats.common.format import TEXT_SUFFIXES, Format, Request
from motorloop.data.formats.common.header import parse_column, spread
from motorloop.data.formats.common.text import MARKS, Body, Row, Sheet, filled_width, to_positive
from motorloop.data.formats.common.units import normalise_unit, shared_unit
from motorloop.data.recording import Recording

_CLOCK = re.compile(r"x ?[\[(]s[\])](\.\d+)?|.*time series \(s\).*", re.IGNORECASE)
_RATE = re.compile(r"(-?[\d.,]+) ?hz", re.IGNORECASE)
_LABEL = re.compile(r"(.*?)\s*(?:\(([^()]*)(?<!Hz)\))?[\s-]*(?:\([^()]*Hz\))?")
_TIME_DIGITS = 1e-6  # times are written to seven significant digits


class _Channel(NamedTuple):
    name: str
    unit: str | None
    column: int
    clock: int | None  # the column of its times
    rate: float | None = None


def read_emgworks(request: Request) -> Recording:
    sheet = Sheet(request.path, MARKS)
    header = next((row for row in sheet.first_rows if any(map(_CLOCK.fullmatch, row.cells))), None)
    if header is None:
        raise MotorloopError("has no column named 'X[s]'.")
    channels = [
        _Channel(*parse_column(header.cells[column]), column, clock)
        for column, clock in _clocks(header).items()
    ]
    body = sheet.body(header, filled_width(header.cells), ragged=True)
    return _on_one_clock(request, EMGWORKS_FORMAT, channels, body)


def read_discover(request: Request) -> Recording:
    sheet = Sheet(request.path, MARKS)
    at_modes = sheet.find("sensor mode:.*", "'sensor mode:'")
    if not 0 < at_modes < len(sheet.first_rows) - 2:
        raise MotorloopError("ends within its header. The file seems to be cut short.")
    sensors, _, labels, *below = sheet.first_rows[at_modes - 1 :]
    # Later versions add a row of rates, then one of periods, which may also head a list of events.
    notes = [row for row in below[:2] if any(re.search(r"\d ?(Hz|s)$", c) for c in row.cells)]
    width = max(filled_width(row.cells) for row in (labels, *notes))
    owners, channels = spread(sensors.cells, width), []
    for column, clock in _clocks(labels).items():
        label = labels.cells[column]
        stated = _RATE.search(" ".join([label, *(notes[0].cells if notes else [])[column:][:1]]))
        rate = to_positive(stated[1], labels.place(column)) if stated and clock is None else None
        name, unit = match.groups() if (match := _LABEL.fullmatch(label)) else (label, None)
        channels.append(
            _Channel(f"{owners[column]}: {name}", normalise_unit(unit), column, clock, rate)
        )
    body = sheet.body([labels, *notes][-1], width, ragged=True)
    return _on_one_clock(request, DISCOVER_FORMAT, channels, body)


def _clocks(labels: Row) -> dict[int, int | None]:
    """For each channel's column, the nearest column of times on its left."""
    found, clock = {}, None
    for column, label in enumerate(labels.cells):
        if _CLOCK.fullmatch(label):
            clock = column
        elif label:
            found[column] = clock
    return found


def _on_one_clock(
    request: Request, format: Format, channels: list[_Channel], body: Body
) -> Recording:
    """That of the fastest channel in use."""
    for channel in channels:
        if channel.clock is None and channel.rate is None:
            raise MotorloopError(
                f"column {channel.column + 1}: '{channel.name}' has neither a rate nor a column "
                "of times on its left. Export it again, with times."
            )
    channels = [channels[index] for index in request.in_use([c.name for c in channels])]
    if not channels:
        raise MotorloopError("has times, but no channels.")
    sampled = [_samples(channel, body) for channel in channels]
    time = max((own for own, _ in sampled), key=len)
    values, slower = np.full((len(time), len(channels)), np.nan), []
    for channel, column, (own, samples) in zip(channels, values.T, sampled, strict=True):
        if np.allclose(own, time[: len(own)], rtol=2 * _TIME_DIGITS, atol=_TIME_DIGITS):
            column[: len(own)] = samples
            continue
        # The last sample stands for the whole of its period.
        end = own[-1] + np.ptp(own) / max(len(own) - 1, 1)
        inside = (time >= own[0]) & (time <= end)
        column[inside] = np.interp(time[inside], own, samples)
        slower.append(channel.name)
    names, units = tuple(c.name for c in channels), tuple(c.unit for c in channels)
    found = Recording(
        request.path, format.name, names, values, time, shared_unit(units), units=units
    )
    notice = f"Interpolated to the times of the fastest channel: {', '.join(slower):.400}."
    return found.noting(notice) if slower else found


def _samples(channel: _Channel, body: Body) -> tuple[np.ndarray, np.ndarray]:
    """Times and values, without the blanks or zeros that pad a slow channel's column."""
    values = body.column(channel.column)
    if channel.clock is None:
        body.check_no_empty_row()
        count = len(np.trim_zeros(~np.isnan(values), "b"))
        return checks.times_at(channel.rate or 0, count), values[:count]
    time = body.column(channel.clock)
    is_real = (np.nan_to_num(time) != 0) | (np.nan_to_num(values) != 0)
    is_real[0] = not np.isnan(time[0])
    time = time[: len(np.trim_zeros(is_real, "b"))]
    if len(time) > 1 and time[-1] > time[0]:
        even = np.linspace(time[0], time[-1], len(time))
        if np.abs(time - even).max() <= _TIME_DIGITS * (1 + abs(time[-1])):
            time = even
    checks.check_time(time, body.place)
    return time, values[: len(time)]


EMGWORKS_FORMAT = Format(
    "Delsys EMGworks",
    TEXT_SUFFIXES,
    lambda request: request.is_text_with(rb"(^|[\r\n,;\t])\W*x ?\[s\]"),
    read_emgworks,
)
DISCOVER_FORMAT = Format(
    "Delsys Trigno Discover",
    TEXT_SUFFIXES,
    lambda request: request.is_text_with(rb"[\r\n]\W*sensor mode:|application:\W+trigno disc"),
    read_discover,
)
