"""Opens the files of a session: one table of all their trials, and each trial's path."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mjx_envs.core.counting import counted
from mjx_envs.core.errors import MotorloopError, some, unknown_name
from mjx_envs.core.settings import spelled
from motorloop.config.data import TrialData
from motorloop.data.formats.common.format import TEXT_SUFFIXES
from motorloop.data.formats.common.tables import Cells, DataTable, as_cells, check_rows
from motorloop.data.preparation.clips import Say, about
from motorloop.data.preparation.files import find_files, pair
from motorloop.data.preparation.markers import in_metres, metres_per_unit
from motorloop.data.preparation.series import clock
from motorloop.data.reading import read_table
from motorloop.data.recording import Recording
from motorloop.data.sessions.columns import column_of, labels_of
from motorloop.data.sessions.holders import Holder
from motorloop.data.sessions.stretches import Stretch


class Part(NamedTuple):
    """One file's share of a session."""

    name: str
    holder: Holder
    table: DataTable
    recorded: list[Stretch]  # the markers in metres, as they are stored: by trial, or whole
    paths: list[Stretch]  # for each trial
    is_cut: bool  # whether each path is only that trial's own
    unit: float  # the metres in one of the markers' own


class Session(NamedTuple):
    parts: Sequence[Part]
    table: DataTable
    paths: list[Stretch]


def open_session(data: TrialData, say: Say) -> Session:
    files = find_files(data.root, "data.files", data.files)
    tables = _tables_beside(data, files, say)
    names = [name for name in files if name in tables or not tables]
    parts = [
        _part(data, name, files[name], tables.get(name), say)
        for name in counted(names, "Reading the files", say)
    ]
    paths = [path for part in parts for path in part.paths]
    check_rows("the session", len(paths))
    if len({path.values.shape[1:] for path in paths}) > 1:
        raise MotorloopError("data.marker is in 2-D in some of data.files, and 3-D in others.")
    return Session(parts, _stacked(parts), paths)


def _tables_beside(data: TrialData, files: dict[str, Path], say: Say) -> dict[str, DataTable]:
    """Text files of trials: one for each recording, or one whose column `file` names them."""
    if not data.table or Path(data.table).suffix.lower() not in TEXT_SUFFIXES:
        return {}
    found = find_files(data.root, "data.table", [data.table])
    if len(files) == 1 or len(found) > 1:
        tables = {k: read_table(x) for k, x in pair("data.table", list(files), found).items()}
    else:
        tables = _by_file(read_table(*found.values()), files)
    if lacking := [name for name in files if name not in tables]:
        say(f"data.table has no trials for {len(lacking):,} of the files: {some(lacking)}.")
    return tables


def _by_file(table: DataTable, files: dict[str, Path]) -> dict[str, DataTable]:
    key = "data.table, which must name a file in each row if there are several"
    rows: dict[str, list[int]] = {}
    known = {path.name.lower(): name for name, path in files.items()} | {
        x.lower(): x for x in files
    }
    for row, label in enumerate(labels_of(table, key, "file")):
        given = Path(str(label[0]).removesuffix(".0")).name if label else ""
        if given.lower() not in known:
            raise MotorloopError(f"data.table, row {row + 1}: {unknown_name('file', given, files)}")
        rows.setdefault(known[given.lower()], []).append(row)
    return {
        name: table._replace(
            rows=len(own), columns={k: np.asarray(x)[own] for k, x in table.columns.items()}
        )
        for name, own in rows.items()
    }


def _part(data: TrialData, name: str, path: Path, beside: DataTable | None, say: Say) -> Part:
    markers = [entry.marker for entry in data.marker]
    named = [*markers, *data.where, *data.group_by, *data.events.values(), data.align or ""]
    holder = Holder(path, data, named, say)
    for notice in holder.contents.notices:
        say(f"{path.name}: {notice}")
    tables = [table.name for table in holder.contents.tables]
    if data.table and not beside and spelled(data.table, tables) not in tables:
        raise MotorloopError(f"data.table: in {path}, {unknown_name('table', data.table, tables)}")
    points = [holder.marker(marker, data.select) for marker in markers]
    if len({len(recordings) for recordings in points}) > 1:
        raise MotorloopError(f"{path}: only some of data.marker are stored trial by trial.")
    with about(path):
        recorded = [_stretch(data, own, say) for own in zip(*points, strict=True)]
        unit = metres_per_unit(data, points[0][0], say)
    table = holder.table
    if holder.is_by_trial(markers[0]):
        assert table is not None
        if beside and beside.rows != table.rows:
            raise MotorloopError(
                f"data.table has {beside.rows:,} trials, but {path} has {table.rows:,}."
            )
        table = table.joined(beside) if beside else table
        return Part(name, holder, table, recorded, recorded, True, unit)
    is_named = table and (holder.is_nwb or data.table or any(column_of(table, x) for x in named))
    if not data.cut_at_jumps and (table := beside or (table if is_named else None)):
        return Part(name, holder, table, recorded, recorded * table.rows, False, unit)
    paths = _cut_at_jumps(recorded[0], data.cut_at_jumps) if data.cut_at_jumps else recorded
    if data.cut_at_jumps:
        say(f"{path.name}: data.cut_at_jumps finds {len(paths):,} trials.")
    return Part(name, holder, DataTable(path.name, len(paths), {}), recorded, paths, True, unit)


def _stretch(data: TrialData, points: Sequence[Recording], say: Say) -> Stretch:
    first = points[0]
    if len(first.values) < 2:
        return Stretch.of(np.zeros(0), np.zeros((0, len(points), first.values.shape[-1])))
    for other in points[1:]:
        if other.values.shape != first.values.shape or np.any(other.time != first.time):
            raise MotorloopError(
                f"'{other.names[0]}' and '{first.names[0]}' differ in their times."
            )
    values = np.concatenate([in_metres(data, point, [0], say) for point in points], 1)
    if np.isinf(values).any():
        raise MotorloopError(f"'{first.names[0]}' has {np.isinf(values).sum():,} infinite values.")
    return Stretch.of(clock(first, "data.rate", data.rate, say), values)


def _cut_at_jumps(whole: Stretch, least: float) -> list[Stretch]:
    """Where a step differs from the mean of its neighbours by `least`, and by more than theirs."""
    steps = np.pad(np.diff(whole.values, axis=0), ((1, 1), (0, 0), (0, 0)), "reflect")
    leaps = np.linalg.norm(steps[1:-1] - (steps[:-2] + steps[2:]) / 2, axis=-1).max(1)
    leaps = np.pad(np.nan_to_num(leaps), 1)
    is_jump = (leaps[1:-1] > least) & (leaps[1:-1] > leaps[:-2]) & (leaps[1:-1] >= leaps[2:])
    parts = (np.split(x, np.flatnonzero(is_jump) + 1) for x in (whole.time, whole.values))
    return [Stretch(time, values, whole.rate) for time, values in zip(*parts, strict=True)]


def _stacked(parts: Sequence[Part]) -> DataTable:
    """All files' trials, with a `file` and a `trial` column where they have none."""
    first, rows = parts[0].table, sum(part.table.rows for part in parts)
    columns: dict[str, Cells] = dict(first.columns)
    for name in dict.fromkeys(key for part in parts for key in part.table.columns if parts[1:]):
        own = (part.table.columns.get(name, [None] * part.table.rows) for part in parts)
        if (cells := as_cells([cell for column in own for cell in column])) is None:
            raise MotorloopError(
                f"the column '{name}' has words in some files, and numbers in others."
            )
        columns[name] = cells
    if len({tuple(sorted(part.table.units.items())) for part in parts}) > 1:
        raise MotorloopError("the tables of trials state different units for their columns.")
    table = DataTable(first.name, rows, columns, first.units)
    files = np.repeat([part.name for part in parts], [part.table.rows for part in parts])
    added = {"trial": np.arange(rows) + 1, "file": files}
    return table._replace(
        columns=columns | {k: x for k, x in added.items() if not column_of(table, k)}
    )
