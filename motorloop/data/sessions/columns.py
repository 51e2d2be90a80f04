"""Reads a table's columns as labels or numbers, and picks rows by them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mjx_envs.core.errors import MotorloopError, some, unknown_name
from mjx_envs.core.settings import spelled
from motorloop.data.formats.common.header import parse_column
from motorloop.data.formats.common.tables import DataTable
from motorloop.data.formats.common.text import to_number

Label = tuple[Any, ...]  # a row's numbers or word; empty where it has none

LONGEST_LABEL = 12  # numbers, such as the places of a few targets
LISTED_VALUES = 12
_TRUTHS = {True: ("true", "yes", "y", "t"), False: ("false", "no", "n", "f")}


def column_of(table: DataTable, name: str) -> str | None:
    """In any letter case, and with or without its unit."""
    found = (spelled(word, table.columns) for word in (name, parse_column(name).name))
    return next((word for word in found if word in table.columns), None)


def find(table: DataTable, key: str, name: str) -> str:
    if (found := column_of(table, name)) is None:
        size = f"'{table.name}' has {table.rows:,} rows and {len(table.columns)} columns"
        if {*table.columns} <= {"trial", "file"}:
            size += "; a table that lies beside the recording is named by data.table"
        raise MotorloopError(f"{key}: {unknown_name('column', name, table.columns)} ({size}.)")
    return found


def labels_of(table: DataTable, key: str, name: str) -> list[Label]:
    """A label may be repeated in each sample of its trial."""
    cells = table.columns[find(table, key, name)]
    if isinstance(cells, np.ndarray):
        return [() if cell != cell or cell == "" else (cell,) for cell in cells.tolist()]
    known = [cell[~np.isnan(cell)] for cell in cells]
    is_series = max(cell.size for cell in cells) > 3 or len({cell.size for cell in cells}) > 1
    if is_series and all((cell == cell[:1]).all() for cell in known):
        return [tuple(cell[:1].tolist()) for cell in known]
    if (longest := max(map(len, known))) > LONGEST_LABEL:
        raise MotorloopError(f"{key}: '{name}' has up to {longest:,} values a row, and not one.")
    return [tuple(cell.tolist()) for cell in known]


def numbers_of(table: DataTable, key: str, name: str) -> np.ndarray:
    """[rows], with NaN for none. Of several in a row, the first."""
    labels = labels_of(table, key, name)
    firsts = [label[0] if label else np.nan for label in labels]
    numbers = [to_number(value) if isinstance(value, str) else value for value in firsts]
    if bad := [row for row, number in enumerate(numbers) if number is None or np.isinf(number)]:
        raise MotorloopError(
            f"{key}: '{name}' is not a finite number in {len(bad):,} of {table.rows:,} rows of "
            f"'{table.name}'. Row {bad[0] + 1} has '{firsts[bad[0]]!s:.60}'."
        )
    return np.array(numbers, float)


def as_text(label: Label) -> str:
    def word(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.0f}" if abs(value) > 1e9 else f"{round(value, 6) + 0:.12g}"
        return str(value).lower() if isinstance(value, bool) else str(value).strip()

    return "_".join(map(word, label)) or "none"


def tally(labels: Sequence[Label]) -> str:
    counts = Counter(map(as_text, labels)).most_common()
    return some([f"{text:.40} ({count:,})" for text, count in counts], LISTED_VALUES)


def _matches(label: Label, wanted: Any) -> bool:
    if isinstance(wanted, list):
        return any(_matches(label, one) for one in wanted)
    if wanted is None:
        return not label
    own = label[0] if len(label) == 1 else None
    number = to_number(own) if isinstance(own, str) else own
    if isinstance(wanted, dict):
        low, high = wanted.get("min", -np.inf), wanted.get("max", np.inf)
        is_inside = wanted.keys() <= {"not"} or (number is not None and low <= number <= high)
        return is_inside and not ("not" in wanted and _matches(label, wanted["not"]))
    if isinstance(own, str) and number is None:
        words = _TRUTHS[wanted] if isinstance(wanted, bool) else [str(wanted).strip().lower()]
        return own.strip().lower() in words
    if isinstance(wanted, str):
        if label and as_text(label).lower() == wanted.strip().lower():
            return True
        wanted = to_number(wanted)
    return number is not None and wanted is not None and abs(number - wanted) < 1e-5


def rows_where(
    table: DataTable, key: str, where: Mapping[str, Any], what: str, say: Callable[[str], None]
) -> np.ndarray:
    """The rows that have all these values. `what` they are is for messages, as in "trials"."""
    rows = np.arange(table.rows)
    for name, wanted in where.items():
        every = labels_of(table, key, name)
        if isinstance(wanted, dict) and wanted.keys() & {"min", "max"}:
            numbers_of(table, key, name)  # so that a mistyped number is named, and not passed over
        labels = [every[row] for row in rows]
        left = f"the {len(rows):,} {what}" + " that the other columns leave" * (
            len(rows) < len(every)
        )
        for value in wanted if isinstance(wanted, list) and wanted else [wanted]:
            if not any(_matches(label, value) for label in labels):
                text = (
                    f"{key}: none of {left} has {name}: {_typed(value)}. They have {tally(labels)}."
                )
                if not any(_matches(label, wanted) for label in labels):
                    raise MotorloopError(text)
                say(text)
        rows = rows[[_matches(label, wanted) for label in labels]]
    if where:
        say(f"{key} keeps {len(rows):,} of the {table.rows:,} {what}.")
    return rows


def _typed(value: Any) -> str:
    return "null" if value is None else as_text((value,))
