"""From files of markers to movements in the model's world."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import mujoco
import numpy as np

from mjx_envs.bodies.ik import fit_poses
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.model import LoadedModel
from mjx_envs.bodies.points import Point, names
from mjx_envs.bodies.registration import Alignment, Fit
from mjx_envs.core.counting import counted
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Movements, Signal
from motorloop.config.data import MarkerData, TrialData
from motorloop.config.parsing import write_value
from motorloop.data.preparation.alignment import (
    as_text,
    axes_as_written,
    fit_alignment,
    given_alignment,
)
from motorloop.data.preparation.attachment import attach, with_markers
from motorloop.data.preparation.channels import align_channels
from motorloop.data.preparation.clips import Clip, Say, Tracked, about, cut_clips, from_first_file
from motorloop.data.preparation.diagnosis import diagnose
from motorloop.data.preparation.load_files import measure_loads
from motorloop.data.preparation.loads import with_loads
from motorloop.data.preparation.recorded import Prepared, conditions_of
from motorloop.data.preparation.selection import CATCH_TRIALS, Selection
from motorloop.data.preparation.series import columns
from motorloop.data.preparation.spikes import LEAST_SHARE
from motorloop.data.preparation.weights import marker_weights
from motorloop.data.reading import read_recording
from motorloop.data.recording import METRES, Recording

# Depth is fitted at this many frames of each condition, but hundreds of conditions share a number.
DEPTH_FRAMES, SHARED_DEPTH_FRAMES, FEWEST_DEPTH_FRAMES = 200, 40_000, 8
DEPTH_HERTZ = 10  # and at least this often
LARGE_OFFSET = 0.4  # of the limb's size


class Layout(NamedTuple):
    given: Alignment
    unit: float  # in metres
    attached: dict[str, Point]


def prepare_markers(
    data: MarkerData,
    loaded: LoadedModel,
    lead: float,
    say: Say,
    reserved: Collection[str] = CATCH_TRIALS,
) -> Prepared:
    """No condition takes one of the `reserved` names."""
    model, selection = loaded.model, Selection(data, reserved, say)
    read = partial(read_recording, kind="markers", select=data.select)
    layout = partial(_layout, model, data, say)
    given, unit, attached, size = from_first_file(selection, read, layout)
    weights = marker_weights(data, model, list(attached), say)
    labels, attached = list(weights), {label: attached[label] for label in weights}
    positions = partial(_positions, data, labels, given.axes.shape[1], say)
    tracked = Tracked(labels, positions, np.full(len(labels), LEAST_SHARE * size))
    clips, screening = cut_clips(data, selection, read, tracked, say)
    clips, measured, screening = measure_loads(data, model.opt.timestep, clips, screening, say)
    clips, signals, screening = align_channels(data, screening, clips, lead, say)
    prepared, ground = place_clips(data, loaded, Layout(given, unit, attached), clips, signals, say)
    if data.weights:
        weighed = replace(prepared.movements, weights=np.array([*weights.values()]))
        prepared = prepared._replace(movements=weighed)
    prepared = with_loads(data.loads, prepared, clips, measured, ground, say)
    return prepared._replace(screening=screening)


def place_clips(
    data: MarkerData,
    loaded: LoadedModel,
    layout: Layout,
    clips: Sequence[Clip],
    signals: dict[str, dict[str, Signal]],
    say: Say,
    is_level: bool = False,
) -> tuple[Prepared, Alignment]:
    """If `is_level`, 2-D markers stay in the plane through the origin."""
    model, (given, unit, attached) = loaded.model, layout
    labels, points = list(attached), list(attached.values())
    training = np.concatenate([clip.series.values for clip in clips if clip.split == "train"])
    suspect = partial(diagnose, model, points, training, data, given, unit, say=say)

    alignment, fitted, doubts = given, {}, []
    if data.fit:
        fit = fit_alignment(model, points, training, given, data.fit)
        alignment, fitted = fit.alignment, _as_keys(model, data, attached, fit)
        doubts = _doubts(model, attached, fit)
        offsets = map(tuple, fit.offsets.tolist())
        points = [Point(p.body, offset) for p, offset in zip(points, offsets, strict=True)]
        say(f"Fitted on the training conditions:\n{_as_lines(fitted)}")
    frames = min(DEPTH_FRAMES, max(FEWEST_DEPTH_FRAMES, SHARED_DEPTH_FRAMES // len(clips)))
    markers = {}
    for clip in counted(clips, "Placing the conditions", say):
        values = alignment.apply(clip.series.values)
        if is_level:
            values = np.where(alignment.recorded_axes, values, alignment.origin)
        markers[clip.name] = _with_depth(model, points, Signal(values, clip.series.rate), frames)
    loaded, sites = with_markers(loaded, dict(zip(labels, points, strict=True)))
    recorded_axes = np.tile(alignment.recorded_axes, (len(sites), 1))
    movements = Movements(
        sites, recorded_axes, conditions_of(clips, signals | {"markers": markers})
    )
    return Prepared(loaded, movements, fitted, tuple(doubts), suspect), alignment


def _layout(
    model: mujoco.MjModel, data: MarkerData, say: Say, first: Recording
) -> tuple[Alignment, float, dict[str, Point], float]:
    """The given alignment, metres per unit, the markers' places, and the limb's recorded size."""
    with about(first.path):
        given = given_alignment(data, first.values.shape[-1])
        unit = metres_per_unit(data, first, say)
    # A mistyped marker is named as such, before the model is searched for its place.
    columns(first, "data.markers", [entry.marker for entry in data.markers])
    attached = attach(model, data.markers, first.names, say)
    size = Linkage(model, list(attached.values())).size / data.scale
    if "scale" in data.fit:
        places = first.values[~first.missing]
        size = unit * np.linalg.norm(np.ptp(places, axis=0)) if len(places) else size
    return given, unit, attached, float(size)


def metres_per_unit(data: MarkerData | TrialData, recording: Recording, say: Say) -> float:
    stated = METRES.get(recording.unit or "")
    if data.unit is None:
        if stated is None:
            found = f"its unit is '{recording.unit}'" if recording.unit else "it states no unit"
            raise MotorloopError(
                f"{found}. Give data.unit: m, cm, mm, or the metres in one unit, such as a pixel."
            )
        return stated
    metres = METRES[data.unit] if isinstance(data.unit, str) else data.unit
    if stated not in (None, metres):
        say(f"data.unit={data.unit} is used in place of the file's own {recording.unit}.")
    return metres


def _positions(
    data: MarkerData, labels: list[str], dimensions: int, say: Say, recording: Recording
) -> np.ndarray:
    if recording.values.shape[-1] != dimensions:
        raise MotorloopError(f"its markers are not in {dimensions}-D, as the first file's are.")
    return in_metres(data, recording, columns(recording, "data.markers", labels), say)


def in_metres(
    data: MarkerData | TrialData, recording: Recording, chosen: list[int], say: Say
) -> np.ndarray:
    """The `chosen` markers, with gaps where the tracker was not confident."""
    values = recording.values[:, chosen] * metres_per_unit(data, recording, say)
    if data.min_confidence is not None:
        if recording.confidence is None:
            raise MotorloopError("it has no confidences to compare with data.min_confidence.")
        values[recording.confidence[:, chosen] < data.min_confidence] = np.nan
    return values


def _with_depth(model: mujoco.MjModel, points: list[Point], placed: Signal, frames: int) -> Signal:
    """Along an axis that was not recorded, a target goes where IK puts its marker."""
    targets = placed.values
    unrecorded = np.isnan(targets).all((0, 1))
    if not unrecorded.any():
        return placed
    samples = np.arange(len(targets))
    frames = max(frames, round(DEPTH_HERTZ * placed.period))
    some = np.unique(np.linspace(0, samples[-1], frames).astype(int))
    linkage, axis = Linkage(model, points), unrecorded.argmax()
    poses, _ = fit_poses(model, points, targets[some], time=some / placed.rate)
    depths = [linkage.positions(pose)[:, axis] for pose in poses]
    filled = targets.copy()
    filled[..., axis] = np.apply_along_axis(partial(np.interp, samples, some), 0, depths)
    return Signal(np.where(np.isnan(targets).all(-1, keepdims=True), np.nan, filled), placed.rate)


def _as_keys(
    model: mujoco.MjModel, data: MarkerData, attached: dict[str, Point], fit: Fit
) -> dict[str, Any]:
    bodies = names(model, mujoco.mjtObj.mjOBJ_BODY)
    found = {
        "axes": axes_as_written(fit.alignment.axes),
        "scale": fit.alignment.scale,
        "origin": fit.alignment.origin.tolist(),
    }
    keys = {f"data.{key}": value for key, value in found.items() if key in data.fit}
    if "offsets" in data.fit:
        keys["data.markers"] = [
            {"marker": marker, "at": bodies[point.body], "offset": offset}
            for (marker, point), offset in zip(attached.items(), fit.offsets.tolist(), strict=True)
        ]
    return keys


def _as_lines(fitted: dict[str, Any]) -> str:
    lines = [f"  {key}: {as_text(v)}" for key, v in fitted.items() if key != "data.markers"]
    if entries := fitted.get("data.markers"):
        lines.append("  data.markers:")
        for entry in entries:
            marker, at = write_value(entry["marker"]), write_value(entry["at"])
            offset = as_text(entry["offset"])
            lines.append(f"    - {{marker: {marker}, at: {at}, offset: {offset}}}")
    return "\n".join(lines)


def _doubts(model: mujoco.MjModel, attached: dict[str, Point], fit: Fit) -> list[str]:
    linkage, doubts = Linkage(model, list(attached.values())), []
    moved = np.linalg.norm(fit.offsets - linkage.offsets, axis=-1)
    if moved.max() > LARGE_OFFSET * linkage.size:
        doubts.append(
            f"Fitting moved '{list(attached)[moved.argmax()]}' by {1000 * moved.max():.1f} mm on a "
            f"limb of {1000 * linkage.size:.0f} mm, which may hide another mistake."
        )
    if fit.undetermined:
        doubts.append(
            f"These recordings do not determine the {' or the '.join(fit.undetermined)}: "
            "other values fit as well. Give what you know, and take it out of data.fit."
        )
    return doubts
