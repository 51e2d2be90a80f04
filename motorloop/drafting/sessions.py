"""The keys for a session: a long recording with a table of trials."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mjx_envs.core.errors import MotorloopError, some
from motorloop.config.data import TrialData
from motorloop.data.formats.common.tables import DataTable
from motorloop.data.recording import Recording
from motorloop.data.sessions.holders import Holder
from motorloop.drafting.draft import Draft
from motorloop.drafting.listing import patterns_of
from motorloop.drafting.models import Model
from motorloop.drafting.movements import MOST_LISTED, draft_axes, draft_length, draft_rate
from motorloop.drafting.recordings import Series

# In order of preference, and with the `_x` of a point that is split by axis.
_POSITIONS = [
    re.compile(rf"(.*\.)?({words})(_?x)?", re.IGNORECASE)
    for words in ("hand|hand_?pos(ition)?", "pos|positions?", "cursor|cursor_?pos(ition)?")
]


def _table(series: Series) -> DataTable | None:
    tables = series.contents.tables
    if series.files[0].suffix.lower() == ".nwb":
        return next((table for table in tables if table.name == "trials"), None)
    by_trial = (t for t in tables if any(isinstance(cells, list) for cells in t.columns.values()))
    return next(by_trial, tables[0] if tables and series.sample is None else None)


def _series_in(series: Series) -> list[str]:
    """The names of what might be followed."""
    table = None if series.files[0].suffix.lower() == ".nwb" else _table(series)
    if series.has_markers and series.sample and not table:
        return list(series.sample.names)
    columns = table.columns if table else {}
    by_trial = [name for name, cells in columns.items() if np.ndim(cells[0])]
    whole = [name for name, values in series.contents.arrays.items() if values.size > 3]
    return by_trial + whole


def _position(names: Sequence[str]) -> str | None:
    found = (word.fullmatch(name) for word in _POSITIONS for name in names)
    return next((f"{match[1] or ''}{match[2]}" for match in found if match), None)


def best_session(found: Sequence[Series], has_movement: bool) -> Series | None:
    """A file with its own trials or, failing that, the movement beside a table of them."""
    for series in sorted(found, key=lambda series: -len(series.files)):
        has_trials = _table(series) is not None and not series.signal
        has_path = _position(_series_in(series)) is not None
        is_sure = has_trials and (has_path or series.files[0].suffix.lower() == ".nwb")
        # Any MAT file of results may hold a table, and must not displace plain recordings.
        if is_sure or (not has_movement and (has_trials or (has_path and series.sample is None))):
            return series
    moving = [series for series in found if series.has_markers]
    tables = [series for series in found if series.events]
    is_pair = len(moving) == len(tables) == 1 and len(moving[0].files) == len(tables[0].files)
    return moving[0] if is_pair else None


def _sample(path: Path, marker: str) -> Recording | None:
    data = TrialData.model_validate({"files": path.name, "marker": marker})
    try:
        trials = Holder(path, data, [marker], lambda _: None).marker(marker, None)
    except MotorloopError:
        return None
    return max(trials, key=lambda trial: len(trial.values))


def _draft_marker(draft: Draft, path: Path, series: Series, models: Sequence[Model]) -> None:
    names = _series_in(series)
    marker = _position(names) or (names[0] if len(names) == 1 else None)
    if not marker and series.files[0].suffix.lower() == ".nwb":
        marker = "hand_pos"  # as the Neural Latents Benchmark has it; it is tried below
    listed = f" The file has {some(names, MOST_LISTED)}." if names else f" The file {series.fault}"
    if not marker or (sample := _sample(path, marker)) is None:
        comment = "Give the series to follow. `check` will then ask for any unit or rate it lacks."
        draft.ask("data.marker", comment + listed)
        return
    comment = "The model's site of this name follows this series, or else its hand does."
    draft.set("data.marker", marker, comment + listed * (len(names) > 1))
    draft_rate(draft, "data.rate", sample)
    draft_length(draft, sample)
    if sample.values.shape[-1] == 2:
        comment = "The path is 2-D. It is laid in the model's x and y, around the resting hand."
        draft.offer("data.axes", ["x", "y", "none"], comment)
    else:
        draft_axes(draft, sample, models)


def draft_session(
    draft: Draft, root: Path, series: Series, found: Sequence[Series], models: Sequence[Model]
) -> list[Series]:
    """Gives those of `found` that it has used."""
    table, beside = _table(series), [other for other in found if other.events][:1]
    draft.set("data.source", "trials")
    comment = "Neurons in it are read unaided. `inspect` shows its tables, and what they hold."
    draft.set("data.files", patterns_of(root, series.files), comment)
    if table is None and beside:
        table = beside[0].events
        comment = "This is taken for the table of trials, with times on the recording's clock."
        draft.set("data.table", patterns_of(root, beside[0].files), comment)
    elif table is None:
        comment = (
            "No table of trials was found. If they lie end to end, cut at jumps of this many m."
        )
        draft.offer("data.cut_at_jumps", 0.01, comment)
    _draft_marker(draft, root / series.files[0], series, models)
    if table is not None:
        columns = some(list(table.columns), MOST_LISTED)
        comment = f"There are {table.rows:,} trials, with the columns {columns}. Use only some:"
        draft.offer("data.where", {"COLUMN": "VALUE"}, comment)
        draft.offer("data.group_by", ["COLUMN"], "Average the trials that agree in these columns.")
        draft.offer(
            "data.align",
            "movement_onset",
            "This is detected. Or name a column of times.",
        )
        draft.offer("data.window", [-0.5, 0.5], "Keep these seconds about that moment.")
        comment = "Give the controller the animal's cues, from these columns of times."
        draft.offer("data.events", {"cue": "COLUMN", "go": "COLUMN"}, comment)
    return beside if beside and table is beside[0].events else []
