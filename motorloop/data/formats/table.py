"""A plain table: named columns, which may include time and markers' x, y and z."""

import re

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common import checks
from motorloop.data.formats.common.format import TEXT_SUFFIXES, Format, Request
from motorloop.data.formats.common.header import find_header
from motorloop.data.formats.common.markers import group_parts, stack_markers
from motorloop.data.formats.common.text import Sheet
from motorloop.data.formats.common.units import one_unit, shared_unit, to_seconds
from motorloop.data.recording import Recording

_FRAME = re.compile(r"frames?[ _]?(#|no\.?|number|index|idx)?|fnum", re.IGNORECASE)
_MISTYPED_NUMBER = re.compile(r"\W{0,2}\d[\d.,'\s]*\D{0,8}")


class Table:
    def __init__(self, request: Request) -> None:
        sheet = Sheet(request.path)
        self._path = request.path
        self._header, last_header_row, self._columns = find_header(sheet)
        self._body = sheet.body(last_header_row, len(self._columns))
        self._notices: list[str] = []
        if self._header is not sheet.first_rows[0]:
            self._notices.append(f"The lines above line {self._header.line} are not read.")
        # pandas leaves its index unnamed, and a spreadsheet its empty columns.
        self._unread = {index: column for index, column in enumerate(self._columns) if column.name}
        for index in range(1, len(self._columns)):
            if index not in self._unread and not np.isnan(self._body.column(index)).all():
                raise MotorloopError(f"{self._header.place(index)}: the column has no name.")
        self._time = self._take_time()

    @property
    def has_markers(self) -> bool:
        parts = {column.part for column in self._unread.values()} - {None}
        return any((part[0], "y") in parts for part in parts if part and part[1] == "x")

    def markers(self, format: str, expected_extras: str = "") -> Recording:
        if not self.has_markers:
            raise MotorloopError(
                f"line {self._header.line}: no columns are named NAME_x, NAME_y and NAME_z."
            )
        parts = {index: column.part for index, column in self._unread.items() if column.part}
        if sum(self._columns[index].name.lower() == "x" for index in parts) > 1:
            raise MotorloopError(
                f"line {self._header.line}: several columns are called x, so the markers' names "
                "must be on another line. Name the columns NAME_x, NAME_y and NAME_z."
            )
        groups = group_parts(parts, self._header.place)
        names, values, confidence = stack_markers(groups, self._body.take)
        axes = [group[axis] for _, group in groups for axis in "xyz" if axis in group]
        unit = one_unit({index: self._columns[index].unit for index in axes}, self._header.place)
        used = {index for _, group in groups for index in group.values()}
        others = [column.name for index, column in self._unread.items() if index not in used]
        self._leave_out("markers", [n for n in others if not re.fullmatch(expected_extras, n)])
        notices = tuple(self._notices)
        return Recording(self._path, format, names, values, self._time, unit, confidence, notices)

    def channels(self, format: str) -> Recording:
        labels = [index for index in self._unread if self._holds_labels(index)]
        self._leave_out("numbers", [self._unread.pop(index).name for index in labels])
        units = tuple(column.unit for column in self._unread.values())
        return Recording(
            self._path,
            format,
            tuple(column.name for column in self._unread.values()),
            self._body.take(list(self._unread)),
            self._time,
            shared_unit(units),
            notices=tuple(self._notices),
            units=units,
        )

    def _take_time(self) -> np.ndarray | None:
        frames = [index for index, column in self._unread.items() if _FRAME.fullmatch(column.name)]
        clocks = {index: column for index, column in self._unread.items() if column.is_clock}
        times = [index for index, column in clocks.items() if column.is_time]
        for index in [*frames, *clocks]:
            del self._unread[index]
        if times:
            checks.check_one_clock([self._seconds(i) for i in times], times, self._header.place)
            return self._seconds(times[0])
        for name, _ in clocks.values():
            self._notices.append(f"'{name}' is not read. If it is the time, write '{name} (s)'.")
        self._check_even_rows(frames or ([] if self._columns[0].name else [0]))
        return None

    def _seconds(self, index: int) -> np.ndarray:
        unit = self._columns[index].unit
        time = to_seconds(self._body.column(index), unit, self._header.place(index))
        checks.check_time(time, self._body.place)
        return time

    def _check_even_rows(self, frames: list[int]) -> None:
        if frames:
            checks.check_frame_numbers(self._body.column(frames[0]), self._body.place)
        else:
            self._body.check_no_empty_row()

    def _holds_labels(self, index: int) -> bool:
        row = self._body.first_bad.get(index)
        if row is None or _MISTYPED_NUMBER.fullmatch(row.cells[index]):
            return False
        return bool(np.isnan(self._body.values[:, index]).all())

    def _leave_out(self, what: str, names: list[str]) -> None:
        if names:
            self._notices.append(f"Columns left out, as they are not {what}: {', '.join(names)}.")


def read(request: Request) -> Recording:
    table = Table(request)
    if request.kind == "markers" or (request.kind is None and table.has_markers):
        return table.markers(FORMAT.name)
    return table.channels(FORMAT.name)


FORMAT = Format("table", TEXT_SUFFIXES, lambda request: request.is_text_with(b""), read)
