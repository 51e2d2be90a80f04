"""Delimited text, as rows of cells and then as numbers."""

import copy
import csv
import math
import re
from array import array
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.checks import check_size

MAX_HEADER_ROWS = 1000
_SAMPLE_LINES = 20
MARKS = "\t;,"  # for formats whose labels hold spaces
_SEPARATORS = f"{MARKS} "  # a tie goes to the first
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "-nan(ind)", "-1.#ind", "1.#qnan"}
_LIKE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class Row(NamedTuple):
    line: int
    cells: list[str]

    def place(self, column: int) -> str:
        return f"line {self.line}, column {column + 1}"


def to_number(cell: str) -> float | None:
    """NaN for a gap, and None for anything that is not a number."""
    if cell.lower() in _MISSING:
        return math.nan
    try:
        return None if "_" in cell else float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def is_number(cell: str) -> bool:
    number = to_number(cell)
    return number is not None and not math.isnan(number)


def to_positive(cell: str, place: str, what: str = "rate") -> float:
    """A number in a header, where no column of others can show what a comma means."""
    number = to_number(cell)
    if number is None or not 0 < number < math.inf or _LIKE_THOUSANDS.fullmatch(cell):
        raise MotorloopError(f"{place}: the {what} '{cell:.60}' is not a plain positive number.")
    return number


@dataclass(frozen=True)
class Body:
    """The rows below a header. A bad cell matters only if its column is asked for."""

    values: np.ndarray  # [rows, columns]
    lines: Sequence[int]
    first_bad: dict[int, Row]  # by column
    first_empty_line: int | None  # a whole row of empty cells, before the last row

    def place(self, row: int) -> str:
        return f"line {self.lines[row]}"

    def take(self, columns: Sequence[int]) -> np.ndarray:
        for column, row in self.first_bad.items():
            if column in columns:
                cell = row.cells[column]
                raise MotorloopError(f"{row.place(column)}: '{cell:.60}' is not a finite number.")
        return self.values[:, columns]

    def column(self, column: int) -> np.ndarray:
        return self.take([column])[:, 0]

    def check_no_empty_row(self) -> None:
        if line := self.first_empty_line:
            raise MotorloopError(
                f"line {line} is empty, and without a time column it may be a missing frame. "
                "Delete it, or fill it with NaN."
            )


class Sheet:
    def __init__(self, path: Path, separators: str = _SEPARATORS) -> None:
        try:
            self._lines = path.read_text(encoding="utf-8-sig").replace("\xa0", " ").split("\n")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise MotorloopError(f"line {line} is not UTF-8 text. Save it as UTF-8.") from None
        with_digits = (line for line in reversed(self._lines) if re.search(r"\d", line))
        sample = list(islice(with_digits, _SAMPLE_LINES))
        self._separator = _separator(self._lines[0], sample, separators)
        self.last_rows = [_split(line, self._separator) for line in sample]
        self.first_rows = self._filled_rows(0)

    def sections(self, titles: Collection[str]) -> dict[str, "Sheet"]:
        """The parts of the sheet that begin with a line that holds only one of these titles."""
        known = {title.lower(): title for title in titles}
        starts = [
            (index, title)
            for index, line in enumerate(self._lines)
            if (title := known.get(line.strip(f'"{_SEPARATORS}').lower()))
        ]
        found = {}
        for (start, title), (stop, _) in pairwise([*starts, (len(self._lines), "")]):
            if title in found:
                raise MotorloopError(f"line {start + 1}: a second section called '{title}'.")
            found[title] = part = copy.copy(self)
            part._lines = self._lines[:stop]
            part.first_rows = part._filled_rows(start)
        return found

    def words(self, body: Body, column: int) -> list[str]:
        """A column of a body, as text."""
        return [_split(self._lines[line - 1], self._separator)[column] for line in body.lines]

    def find(self, first_cell: str, what: str) -> int:
        """The index among `first_rows` of the one whose first cell matches."""
        for index, row in enumerate(self.first_rows):
            if re.fullmatch(first_cell, row.cells[0], re.IGNORECASE):
                return index
        raise MotorloopError(f"has no header line that starts with {what}.")

    def body(self, header: Row, width: int, ragged: bool = False) -> Body:
        """If `ragged`, columns on the right may end before the others."""
        values, lines = array("d"), array("q")
        first_bad: dict[int, Row] = {}
        empty_line, first_length, has_commas = None, 0, False
        reach = width
        for row in self._rows(header.line):
            if not any(row.cells):
                empty_line = empty_line or (row.line if len(row.cells) >= width else None)
                continue
            if ragged:
                row, reach = self._padded(row, width, reach), len(row.cells)
            first_length = first_length or len(row.cells)
            self._check_length(row, width, first_length)
            values.extend(_numbers(row, width, first_bad))
            lines.append(row.line)
            check_size("its rows", len(values))
            has_commas = has_commas or "," in "".join(row.cells)
        if not lines:
            raise MotorloopError(f"has no rows of data below line {header.line}.")
        if has_commas:
            self._check_decimal_commas(header)
        inside = empty_line if empty_line and empty_line < lines[-1] else None
        return Body(np.frombuffer(values).reshape(-1, width), lines, first_bad, inside)

    def _filled_rows(self, after: int) -> list[Row]:
        return list(islice((row for row in self._rows(after) if any(row.cells)), MAX_HEADER_ROWS))

    def _padded(self, row: Row, width: int, reach: int) -> Row:
        """A column that has ended cannot go on, so the row before it has lost a cell."""
        if any(row.cells[reach:width]):
            raise MotorloopError(
                f"line {row.line} has {len(row.cells)} cells, but the row above has only {reach}."
            )
        if row.line == len(self._lines) and len(row.cells) < min(reach, width):
            return row  # with no line break after it, it is cut short
        return Row(row.line, [*row.cells, *[""] * (width - len(row.cells))])

    def _rows(self, after: int) -> Iterator[Row]:
        for number, line in enumerate(islice(self._lines, after, None), after + 1):
            yield Row(number, _split(line, self._separator))

    def _check_length(self, row: Row, width: int, first_length: int) -> None:
        """Rows may end in spare separators, which must not hide a lost cell."""
        length = len(row.cells)
        if any(row.cells[width:]):
            length = filled_width(row.cells)
        elif length == width < first_length and not row.cells[-1]:
            length -= 1
        elif length >= width:
            return
        is_last = not any(line.strip() for line in self._lines[row.line :])
        cause = " The file seems to be cut short." if is_last and length < width else ""
        raise MotorloopError(
            f"line {row.line} has {length} cells, but the header calls for {width}.{cause}"
        )

    def _check_decimal_commas(self, header: Row) -> None:
        first: dict[str, str] = {}
        is_plainly_decimal = False
        for row in self._rows(header.line):
            for column, cell in enumerate(row.cells):
                mark = "," if "," in cell else "." if "." in cell else None
                is_news = mark not in first or (mark == "," and not is_plainly_decimal)
                if mark and is_news and is_number(cell):
                    first.setdefault(mark, f"{row.place(column)}: '{cell}'")
                    is_plainly_decimal |= mark == "," and not _LIKE_THOUSANDS.fullmatch(cell)
        if "," in first and ("." in first or not is_plainly_decimal):
            other = f" (compare {first['.']})" if "." in first else ""
            raise MotorloopError(
                f"{first[',']} may have a decimal comma or a thousands separator{other}. "
                "Save the file with decimal points and no thousands separators."
            )


def filled_width(cells: Sequence[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def _separator(first_line: str, sample: list[str], separators: str) -> str:
    """The one that yields the most numbers, and in a tie one that the first line has."""

    def evidence(mark: str) -> tuple[int, bool]:
        numbers = sum(is_number(cell) for line in sample for cell in _split(line, mark))
        return numbers, mark != " " and mark in first_line

    return max(separators, key=evidence)


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def _numbers(row: Row, width: int, first_bad: dict[int, Row]) -> list[float]:
    cells = row.cells[:width]
    try:  # Most rows are plain numbers, and this is several times faster.
        numbers = [float(cell or "nan") for cell in cells]
        if math.inf not in numbers and -math.inf not in numbers and "_" not in "".join(cells):
            return numbers
    except ValueError:
        pass
    numbers = []
    for column, number in enumerate(map(to_number, cells)):
        if number is None or math.isinf(number):
            first_bad.setdefault(column, row)
            number = math.nan
        numbers.append(number)
    return numbers
