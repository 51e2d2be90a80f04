"""From files of markers to movements in the model's world."""

from functools import cache, partial
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from mjx_envs.bodies.ik import fit_poses
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.model import LoadedModel
from mjx_envs.bodies.points import Point, names
from mjx_envs.bodies.registration import Fit
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Movements, Signal
from motorloop.config.data import MarkerData
from motorloop.data.preparation.alignment import (
    as_text,
    axes_as_written,
    diagnose,
    fit_alignment,
    given_alignment,
)
from motorloop.data.preparation.attachment import attach, with_markers
from motorloop.data.preparation.channels import align_channels
from motorloop.data.preparation.clips import Say, about, cut_clips
from motorloop.data.preparation.files import find_files
from motorloop.data.preparation.recorded import Prepared, conditions_of
from motorloop.data.preparation.series import columns
from motorloop.data.reading import read_recording
from motorloop.data.recording import METRES, Recording

DEPTH_FRAMES = 200  # for each condition
LARGE_OFFSET = 0.4  # of the limb's size


def prepare_markers(data: MarkerData, loaded: LoadedModel, lead: float, say: Say) -> Prepared:
    model, files = loaded.model, find_files(data.root, "data.files", data.files)

    @cache
    def read(path: Path) -> Recording:
        return read_recording(path, "markers", select=data.select)

    first = read(next(iter(files.values())))
    with about(first.path):
        given = given_alignment(data, first.values.shape[-1])
        unit = _metres_per_unit(data, first, say)
    # A mistyped marker is named as such, before the model is searched for its place.
    columns(first, "data.markers", [entry.marker for entry in data.markers])
    attached = attach(model, data.markers, first.names, say)
    labels, points = list(attached), list(attached.values())
    tracked = partial(_positions, data, labels, first.values.shape[-1], say)
    clips = cut_clips(data, files, read, tracked, labels, say)
    clips, signals = align_channels(data, files, clips, lead, say)
    training = np.concatenate([clip.series.values for clip in clips if clip.split == "train"])
    suspect = partial(diagnose, model, points, training, given, unit, isinstance(data.unit, float))

    alignment, fitted, doubts = given, {}, []
    if data.fit:
        fit = fit_alignment(model, points, training, given, data.fit)
        alignment, fitted = fit.alignment, _as_keys(model, data, attached, fit)
        doubts, suspect = _doubts(model, attached, fit), partial(suspect, fit.distance)
        offsets = map(tuple, fit.offsets.tolist())
        points = [Point(p.body, offset) for p, offset in zip(points, offsets, strict=True)]
        say(f"Fitted on the training conditions:\n{_as_lines(fitted)}")
    signals["markers"] = {
        clip.name: Signal(
            _with_depth(model, points, alignment.apply(clip.series.values)), clip.series.rate
        )
        for clip in clips
    }
    loaded, sites = with_markers(loaded, dict(zip(labels, points, strict=True)))
    recorded_axes = np.tile(alignment.recorded_axes, (len(sites), 1))
    movements = Movements(sites, recorded_axes, conditions_of(clips, signals))
    return Prepared(loaded, movements, fitted, tuple(doubts), suspect)


def _metres_per_unit(data: MarkerData, recording: Recording, say: Say) -> float:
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
    chosen = columns(recording, "data.markers", labels)
    values = recording.values[:, chosen] * _metres_per_unit(data, recording, say)
    if data.min_confidence is not None:
        if recording.confidence is None:
            raise MotorloopError("it has no confidences to compare with data.min_confidence.")
        values[recording.confidence[:, chosen] < data.min_confidence] = np.nan
    return values


def _with_depth(model: mujoco.MjModel, points: list[Point], targets: np.ndarray) -> np.ndarray:
    """Along an axis that was not recorded, a target goes where IK puts its marker."""
    unrecorded = np.isnan(targets).all((0, 1))
    if not unrecorded.any():
        return targets
    samples = np.arange(len(targets))
    some = np.unique(np.linspace(0, samples[-1], DEPTH_FRAMES).astype(int))
    linkage, axis = Linkage(model, points), unrecorded.argmax()
    depths = [linkage.positions(q)[:, axis] for q in fit_poses(model, points, targets[some])[0]]
    filled = targets.copy()
    filled[..., axis] = np.apply_along_axis(partial(np.interp, samples, some), 0, depths)
    return np.where(np.isnan(targets).all(-1, keepdims=True), np.nan, filled)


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
        lines += [f"    - {{{', '.join(f'{k}: {as_text(e[k])}' for k in e)}}}" for e in entries]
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
