"""Reads each movement's measured forces, in SI units and on its clock, but in their own frames."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mjx_envs.core.counting import counted
from mjx_envs.core.errors import MotorloopError, some
from mjx_envs.core.movements import load_values
from mjx_envs.tasks.tracking.tracks import bridge_gaps
from motorloop.config.data import ClipData, MarkerData
from motorloop.config.loads import ForceColumns, MeasuredLoads
from motorloop.data.formats import force_plates, storage
from motorloop.data.preparation.clips import Clip, Say, Screening, about, gaps
from motorloop.data.preparation.files import find_files, pair
from motorloop.data.preparation.series import Series, clock, columns, evenly
from motorloop.data.reading import read_external_loads, read_force_plates, read_recording
from motorloop.data.recording import METRES, Recording

KEY = "data.loads"
UNLOADED = 0.1  # of a force's peak; a gap between samples that are under this is a swing


class Measured(NamedTuple):
    """The forces during one clip."""

    forces: Sequence[ForceColumns]
    series: Series  # as `Condition.loads`, at a whole multiple of the clip's rate
    plates: Sequence[int] = ()  # where the forces are plates, their numbers


def measure_loads(
    data: ClipData, timestep: float, clips: list[Clip], screening: Screening, say: Say
) -> tuple[list[Clip], dict[str, Measured], Screening]:
    """The clips, cut to where forces were recorded. One with none joins the unusable ones."""
    if (settings := data.loads) is None:
        return clips, {}, screening
    own = paths = screening.selection.files
    if settings.files:
        found = find_files(data.root, f"{KEY}.files", settings.files)
        paths = pair(f"{KEY}.files", list(own), found)
    of_file: dict[str, list[Clip]] = {}
    for clip in clips:
        of_file.setdefault(clip.file, []).append(clip)
    kept, measured, faults = dict[str, Clip](), dict[str, Measured](), dict[str, str]()
    for file in counted(of_file, f"Reading {KEY}", say):
        try:
            if file not in paths:
                raise MotorloopError(f"{KEY}.files has no file for '{file}'.")
            whole = _read(data, settings, paths[file], paths[file] == own[file], say)
        except MotorloopError as error:
            faults |= {clip.name: str(error) for clip in of_file[file]}
            continue
        for clip in of_file[file]:
            try:
                with about(paths[file]):
                    kept[clip.name], series = _during(clip, whole, timestep)
                measured[clip.name] = whole._replace(series=series)
            except MotorloopError as error:
                faults[clip.name] = str(error)
    if all(clip.split == "test" for clip in kept.values()):
        raise MotorloopError(next(iter(faults.values())))
    usable = [clip for clip in clips if clip.name in kept]
    if cut := [c.name for c in usable if len(kept[c.name].series.values) < len(c.series.values)]:
        say(f"These were cut to where {KEY} was recorded: {some(cut)}.")
    screening = screening._replace(unusable={**screening.unusable, **faults})
    return [kept[clip.name] for clip in usable], measured, screening


def _read(data: ClipData, settings: MeasuredLoads, path: Path, is_own: bool, say: Say) -> Measured:
    if is_own and data.rate and not settings.rate:
        raise MotorloopError(
            f"data.rate sets the clock of the files that also hold {KEY}. Give {KEY}.rate too, so "
            "that the two stay in step."
        )
    unit: str | float | None = settings.unit
    unit = unit or (data.unit if is_own and isinstance(data, MarkerData) else None)
    recording, forces, plates = _described(settings, path, say)
    with about(recording.path):
        for notice in recording.notices:
            say(f"{recording.path.name}: {notice}")
        chosen = [
            [_columns(recording, names) for names in (force.force, force.point, force.torque)]
            for force in forces
        ]
        used = [recording.names[index] for parts in chosen for part in parts for index in part]
        if twice := [name for name in dict.fromkeys(used) if used.count(name) > 1]:
            say(f"Warning: {path.name} uses these columns more than once: {some(twice)}.")
        values = np.stack([_values(recording, parts, unit) for parts in chosen], 1)
        time = clock(recording, f"{KEY}.rate", settings.rate, say)
        series = _without_idle_gaps(evenly(time, values, data.max_gap))
        if settings.low_pass:
            series = series.low_passed(f"{KEY}.low_pass", settings.low_pass)
    start = series.start if settings.start is None else settings.start
    return Measured(forces, replace(series, start=start), plates)


def _described(
    settings: MeasuredLoads, path: Path, say: Say
) -> tuple[Recording, Sequence[ForceColumns], list[int]]:
    """The file's columns, the forces that they make, and the numbers of those that are plates."""
    suffix, has_plates = path.suffix.lower(), bool(settings.plates or settings.bodies)
    if suffix == ".xml":
        if settings.forces or has_plates:
            raise MotorloopError(
                f"{path} says where its forces act, so {KEY} takes no `forces`, `plates` or "
                "`bodies` with it."
            )
        datafile, forces, notices = read_external_loads(path)
        for notice in notices:
            say(f"{path.name}: {notice}")
        return read_recording(datafile, "signals"), forces, []
    if settings.forces:
        return read_recording(path, "signals"), settings.forces, []
    if suffix != ".c3d":
        raise MotorloopError(
            f"{path}: say which of its columns act on which body, as in {KEY}.forces: "
            "[{body: BODY, force: PREFIX, point: PREFIX, torque: PREFIX}], or give the "
            "ExternalLoads file that goes with it."
        )
    if not has_plates:
        raise MotorloopError(
            f"{path}: list the bodies that may stand on its plates in {KEY}.bodies, or the one on "
            f"each plate in {KEY}.plates."
        )
    recording = read_force_plates(path)
    count = len(recording.names) // (3 * len(force_plates.PARTS))
    if settings.plates and len(settings.plates) != count:
        raise MotorloopError(
            f"{path} has {count} force plates, but {KEY}.plates has {len(settings.plates)} "
            "entries. Give null for a plate that is not used."
        )
    # With `bodies`, the first stands in until each contact is given to the nearest.
    on_plates = dict(enumerate(settings.plates or settings.bodies[:1] * count, 1))
    plates = [plate for plate, body in on_plates.items() if body]
    if not plates:
        raise MotorloopError(f"{KEY}.plates names no body.")
    described = (
        {"body": on_plates[plate], **{part: f"plate{plate}_{part}_" for part in force_plates.PARTS}}
        for plate in plates
    )
    return recording, list(map(ForceColumns.model_validate, described)), plates


def _columns(recording: Recording, wanted: Sequence[str]) -> list[int]:
    """Of three names, or of the three that begin with one: along x, y and z."""
    if len(wanted) != 1:
        return columns(recording, f"{KEY}.forces", wanted)
    names, prefix = recording.names, wanted[0]
    found = [index for index, name in enumerate(names) if name.startswith(prefix)]
    found = found or [i for i, name in enumerate(names) if name.lower().startswith(prefix.lower())]
    if len(found) != 3:
        shown = [names[index] for index in found] or names
        raise MotorloopError(
            f"three columns should begin with '{prefix}', but {len(found)} do. "
            f"{'They' if found else 'Its columns'} are: {some(shown, 40)}."
        )
    by_axis = {names[index][-1].lower(): index for index in found}
    return [by_axis[axis] for axis in "xyz"] if set(by_axis) == set("xyz") else found


def _values(recording: Recording, chosen: list[list[int]], unit: str | float | None) -> np.ndarray:
    """[frames, 5, 3], in newtons and metres; NaN throughout where any part is missing."""
    names, stated, (force, point, torque) = recording.names, recording.unit_by_name, chosen

    def length_in(column: int, pattern: str, what: str) -> str | None:
        # A unit that the reader does not know stays in the column's name.
        in_name = re.search(r"[(\[]([^(\[]+)[)\]]$", names[column])
        if not (written := stated[names[column]] or (in_name and in_name[1])):
            return None
        if not (match := re.fullmatch(pattern, written, re.IGNORECASE)):
            raise MotorloopError(f"'{names[column]}' is in {written}, and not in {what}.")
        return match[1].lower()

    def metres(own: str | None) -> float:
        # OpenSim's files state no units, because OpenSim has only newtons and metres.
        length = unit or own or ("m" if recording.format == storage.FORMAT.name else None)
        if length is None:
            raise MotorloopError(f"it states no unit of length. Give {KEY}.unit: m, cm or mm.")
        return METRES[length] if isinstance(length, str) else length

    for column in force:
        length_in(column, "(n|newtons?)", "newtons")
    of_points = [length_in(column, "([cm]?m)", "m, cm or mm") for column in point]
    of_torques = [length_in(column, "n[ .*·-]?([cm]?m)", "N·m or N·mm") for column in torque]
    usual = next(iter(of_points), None)
    factors = 1.0, list(map(metres, of_points)), [metres(own or usual) for own in of_torques]
    parts = [
        recording.values[:, own] * factor if own else np.zeros((len(recording.values), 3))
        for own, factor in zip(chosen, factors, strict=True)
    ]
    is_whole = np.isfinite(np.hstack(parts)).all(1, keepdims=True)
    # No force has no point of application, and files write NaN or junk for it.
    idle = (parts[0] == 0).all(1, keepdims=True) & bool(force)
    blank = np.where(idle, 0, np.nan)
    return load_values(*(np.where(is_whole, part, blank) for part in parts))


def _without_idle_gaps(series: Series) -> Series:
    """A gap is no load at all, if there is little on either side of it."""
    size = np.linalg.norm(bridge_gaps(series.values)[:, :, 0], axis=-1)
    idle = gaps(series) & (size <= UNLOADED * size.max(0)) & size.any(0)
    return replace(series, values=np.where(idle[..., None, None], 0, series.values))


def _during(clip: Clip, whole: Measured, timestep: float) -> tuple[Clip, Series]:
    ours, theirs = clip.series, whole.series
    margin = 1 / min(ours.rate, theirs.rate)
    part = ours.between(theirs.start - margin, theirs.end + margin)
    if len(part.values) < 2 or gaps(part).all(0).any():
        raise MotorloopError(
            f"its forces run from {theirs.start:g} to {theirs.end:g} s, but '{clip.name}' from "
            f"{ours.start:g} to {ours.end:g} s. If their clocks differ, give {KEY}.start."
        )
    finer = max(1, int(np.ceil(round(min(theirs.rate, 1 / timestep) / part.rate, 3))))
    rate = finer * part.rate
    time = part.start + np.arange(finer * len(part.values)) / rate
    near = theirs.between(time[0] - margin, time[-1] + margin)
    if (missing := gaps(near)).any():
        sample, force = np.argwhere(missing)[0]
        raise MotorloopError(
            f"the force on '{whole.forces[force].body}' has a gap longer than data.max_gap at "
            f"{near.time[sample]:g} s. Leave it out with data.crop."
        )
    values = near.averaged_for(rate).at(time).astype(np.float32)
    return clip._replace(series=part), Series(values, part.start, rate)
