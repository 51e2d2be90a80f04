"""Puts a session's paths, goals and bumps into the model's world."""

from collections.abc import Sequence

import mujoco
import numpy as np

from mjx_envs.bodies.points import Point
from mjx_envs.core.errors import MotorloopError
from motorloop.config.data import UNMEASURED_AXIS, Attachment, MarkerData, TrialData, Vectors
from motorloop.data.formats.common.tables import DataTable
from motorloop.data.preparation.alignment import as_text, given_alignment
from motorloop.data.preparation.attachment import attach, namesake
from motorloop.data.preparation.clips import Clip, Say
from motorloop.data.preparation.markers import Layout
from motorloop.data.preparation.workspace import resting_origin
from motorloop.data.recording import METRES, RADIANS
from motorloop.data.sessions.columns import column_of, find, numbers_of

HAND = "hand"
CHOSEN_TARGET = "active_target"  # in the Neural Latents Benchmark's mazes


def attached_points(data: TrialData, model: mujoco.MjModel, say: Say) -> dict[str, Point]:
    """A lone marker that has no namesake in the model follows its hand."""
    entries: list[Attachment] = []
    for entry in data.marker:
        at = entry.at or namesake(model, entry.marker)
        if not (at := at or (namesake(model, HAND) if len(data.marker) == 1 else None)):
            raise MotorloopError(
                f"data.marker: the model has no site or body called '{entry.marker}'. Say which "
                f"it follows, as in data.marker: {{marker: {entry.marker}, at: SITE}}."
            )
        entries.append(entry.model_copy(update={"at": at}))
    try:
        return attach(model, entries, (), say)
    except MotorloopError as error:
        raise MotorloopError(str(error).replace("data.markers", "data.marker")) from None


def layout_of(
    data: TrialData,
    model: mujoco.MjModel,
    attached: dict[str, Point],
    unit: float,
    clips: Sequence[Clip],
    say: Say,
) -> tuple[MarkerData, Layout]:
    """The keys that `source: markers` would need to place these clips."""
    dimensions = clips[0].series.values.shape[-1]
    keys = data.model_dump(include={"files", "unit", "scale", "fit"})
    keys["axes"] = data.axes or ("x", "y", "z" if dimensions == 3 else UNMEASURED_AXIS)
    placing = MarkerData(**keys, origin=data.origin or (0, 0, 0))
    given = given_alignment(placing, dimensions)
    if data.origin is None and len(attached) == 1:
        training = np.concatenate([c.series.values[:, 0] for c in clips if c.split == "train"])
        path = np.nan_to_num(given.apply(training))
        origin, miss = resting_origin(model, list(attached.values()), path, given.recorded_axes)
        given = given._replace(origin=origin)
        extent = " × ".join(f"{1000 * side:.0f}" for side in np.ptp(training, axis=0) * data.scale)
        lacking = f" Up to {1000 * miss:.0f} mm of it is out of reach; data.scale can shrink it."
        say(
            f"The {dimensions}-D path of '{next(iter(attached))}', which spans {extent} mm, is "
            f"placed in the model's workspace with data.axes: {as_text(placing.axes)} and "
            f"data.origin: {as_text(origin)}.{lacking * bool(miss)}"
        )
    return placing, Layout(given, unit, attached)


def vectors_of(
    table: DataTable, key: str, settings: Vectors, dimensions: int, unit: float | None
) -> np.ndarray:
    """[trials, dimensions] on the recording's axes, or NaN. `unit` is that of a column's values."""
    if settings.direction:
        angles = numbers_of(table, f"{key}.direction", settings.direction)
        stated = settings.angle_unit or table.units.get(find(table, key, settings.direction))
        if stated not in RADIANS and 0 < np.nan_to_num(abs(angles)).max() < 2 * np.pi + 1e-3:
            raise MotorloopError(
                f"{key}: '{settings.direction}' never passes 2π. Give {key}.angle_unit: rad or deg."
            )
        angles = angles * RADIANS.get(stated or "", RADIANS["deg"])
        found = np.c_[np.cos(angles), np.sin(angles), 0 * angles][:, :dimensions]
        return (settings.size or 0) * found
    given = settings.unit or table.units.get(find(table, key, settings.column[0]))
    unit = METRES.get(given, unit) if isinstance(given, str) else given or unit
    if unit is None:
        raise MotorloopError(f"{key}: '{settings.column[0]}' states no unit. Give {key}.unit.")
    if len(settings.column) > 1:
        found = np.column_stack([numbers_of(table, key, name) for name in settings.column])
    else:
        found = _chosen_rows(table, key, settings, dimensions)
    if found.shape[1] != dimensions:
        raise MotorloopError(
            f"{key} has {found.shape[1]} columns, but data.marker has {dimensions}."
        )
    return unit * found


def _chosen_rows(table: DataTable, key: str, settings: Vectors, dimensions: int) -> np.ndarray:
    """A trial may list several places, and another column say which one counts."""
    (name,), found = settings.column, np.full((table.rows, dimensions), np.nan)
    index = settings.index or column_of(table, CHOSEN_TARGET)
    places = numbers_of(table, f"{key}.index", index) if index else np.zeros(table.rows)
    cells = table.columns[find(table, key, name)]
    for row, (cell, place) in enumerate(zip(cells, places, strict=True)):
        if not np.size(cell) or np.isnan(place):
            continue
        listed = np.reshape(cell, (-1, dimensions)) if np.size(cell) % dimensions == 0 else ()
        if not (0 <= place < len(listed) and (index or len(listed) == 1)):
            raise MotorloopError(
                f"{key}: row {row + 1} of '{name}' has shape {np.shape(cell)}. It should be "
                f"{dimensions} numbers, or rows of them among which {key}.index picks, from 0."
            )
        found[row] = listed[int(place)]
    return found
