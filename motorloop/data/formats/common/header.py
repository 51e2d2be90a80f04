"""Finds a plain table's header, and what its cells say."""

import re
import unicodedata
from typing import NamedTuple

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.text import Row, Sheet, filled_width, is_number, to_number
from motorloop.data.formats.common.units import SECONDS, is_unit, normalise_unit

_BRACKETED = re.compile(r"(.*?)[\s_]*[(\[]([^()\[\]]*)[)\]]")
_SUFFIXED = re.compile(r"(.+)[\s_/]([^\s_/]+)")
_CLOCK = re.compile(r"t|times?|time[ _]?stamps?", re.IGNORECASE)
_PART = re.compile(r"(?:(.*[^\s_.:-])[\s_.:-]+)?([xyz]|likelihood|confidence|score)", re.IGNORECASE)


class Column(NamedTuple):
    name: str
    unit: str | None

    @property
    def is_clock(self) -> bool:
        return bool(_CLOCK.fullmatch(self.name))

    @property
    def is_time(self) -> bool:
        """A bare 't' or 'timestamp' could count anything."""
        return self.is_clock and (self.unit is not None or self.name.lower() in ("time", "times"))

    @property
    def part(self) -> tuple[str, str] | None:
        """A marker's name, and 'x', 'y', 'z' or 'confidence'."""
        if not (match := _PART.fullmatch(self.name)):
            return None
        return match[1] or "point", match[2].lower() if len(match[2]) == 1 else "confidence"


def parse_column(cell: str) -> Column:
    cell = unicodedata.normalize("NFKC", cell)
    if len(cell) > 2 and normalise_unit(cell) in SECONDS:
        return Column("time", normalise_unit(cell))
    # 'biceps (left)' and 'flexor_carpi_rad' are whole names.
    for pattern in (_BRACKETED, _SUFFIXED):
        if match := pattern.fullmatch(cell):
            column = Column(match[1], normalise_unit(match[2]))
            signs = [column.is_clock or column.part, is_unit(match[2])]
            if column.name and (any(signs) if pattern is _BRACKETED else all(signs)):
                return column
    return Column(cell, None)


def spread(cells: list[str], width: int) -> list[str]:
    """A label that is written once, above the first of several columns, for each of them."""
    labels = [*cells, *[""] * width][:width]
    for column in range(1, width):
        labels[column] = labels[column] or labels[column - 1]
    return labels


def find_header(sheet: Sheet) -> tuple[Row, Row, list[Column]]:
    """The row of names, the last row above the data, and the columns."""
    above = _rows_above_data(sheet)
    candidates = [row for row in above if _names_time(row) or not any(map(is_number, row.cells))]
    if not candidates:
        raise MotorloopError("has no header. Put a row of column names above the numbers.")
    header = max(reversed(candidates), key=_likeness_to_header)
    cells = [header.cells[0].lstrip("#% "), *header.cells[1 : filled_width(header.cells)]]
    if header.cells[0] == "#" and len(cells) > max(map(len, sheet.last_rows), default=0):
        del cells[0]  # numpy.savetxt's comment mark
    columns = [parse_column(cell) for cell in cells]
    below = next((row for row in above if row.line > header.line), None)
    if below is None or not _states_units(below):
        return header, header, columns
    for index, cell in enumerate(below.cells[: len(columns)]):
        name, unit = columns[index]
        columns[index] = Column(name, unit or normalise_unit(cell.strip("()[]")))
    return header, below, columns


def _rows_above_data(sheet: Sheet) -> list[Row]:
    numeric = {i for cells in sheet.last_rows for i, cell in enumerate(cells) if is_number(cell)}
    for index, row in enumerate(sheet.first_rows):
        cells = [cell for column, cell in enumerate(row.cells) if column in numeric]
        is_data = any(map(is_number, cells)) and None not in map(to_number, cells)
        if is_data and not _names_time(row):
            return sheet.first_rows[:index]
    return sheet.first_rows


def _names_time(row: Row) -> bool:
    return any(parse_column(cell).is_time for cell in row.cells)


def _states_units(row: Row) -> bool:
    cells = [cell.strip("()[]") for cell in row.cells if cell]
    return 2 * sum(map(is_unit, cells)) >= len(cells) and not any(map(is_number, cells))


def _likeness_to_header(row: Row) -> tuple[int, bool, bool]:
    return sum(map(bool, row.cells[1:])), not _states_units(row), _names_time(row)
