"""SLEAP's analysis exports: markers in pixels, by track, from the video's first frame."""

import json
from typing import Any

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common import checks, hdf5
from motorloop.data.formats.common.format import TEXT_SUFFIXES, Format, Request
from motorloop.data.formats.common.header import parse_column
from motorloop.data.formats.common.markers import group_parts, stack_markers
from motorloop.data.formats.common.text import Sheet, filled_width
from motorloop.data.recording import PIXELS, Recording

_AXES = ("track", "frame", "node", "xy")


def read_hdf5(request: Request) -> Recording:
    with hdf5.open_hdf5(request.path) as file:
        if "node_names" not in file:
            raise MotorloopError("has 'tracks', but no 'node_names'.")
        names, stored = hdf5.read_strings(file["node_names"]), _stored_axes(file)
        tracks = _ordered(file["tracks"], stored)
        scores = None
        if "point_scores" in file:
            scores = _ordered(file["point_scores"], [axis for axis in stored if axis != "xy"])
        labels = hdf5.read_strings(file["track_names"]) if "track_names" in file else ()
    if tracks.shape[2:] != (len(names), 2) or (
        scores is not None and scores.shape != tracks.shape[:3]
    ):
        raise MotorloopError(f"'tracks' does not fit its {len(names)} nodes, or 'point_scores'.")
    if len(set(labels)) != len(tracks):
        labels = tuple(f"track_{index}" for index in range(len(tracks)))
    track = labels.index(checks.choose("track", labels, request.select))
    confidence = None if scores is None else scores[track]
    return Recording(request.path, HDF5_FORMAT.name, names, tracks[track], None, PIXELS, confidence)


def _stored_axes(file: Any) -> list[str]:
    if "dims" in file["tracks"].attrs:
        return list(json.loads(file["tracks"].attrs["dims"]))
    for_matlab = ["track", "xy", "node", "frame"]
    return for_matlab if file.attrs.get("transpose", True) else for_matlab[::-1]


def _ordered(dataset: Any, stored: list[str]) -> np.ndarray:
    order = [stored.index(axis) for axis in _AXES if axis in stored]
    if len(order) != dataset.ndim:
        raise MotorloopError(f"'{dataset.name}' has shape {dataset.shape}, not axes {stored}.")
    return hdf5.read_array(dataset).astype(float).transpose(order)


def read_csv(request: Request) -> Recording:
    """A row is one animal in one frame, and a frame without it has no row."""
    sheet = Sheet(request.path)
    header = next((r for r in sheet.first_rows if "frame_idx" in map(str.lower, r.cells)), None)
    if header is None:
        raise MotorloopError("has no column named 'frame_idx'.")
    labels = [cell.lower() for cell in header.cells[: filled_width(header.cells)]]
    body = sheet.body(header, len(labels))
    parts = {
        column: part
        for column, cell in enumerate(header.cells)
        if (part := parse_column(cell).part)
    }
    names, points, scores = stack_markers(group_parts(parts, header.place), body.take)
    frames = body.column(labels.index("frame_idx"))
    for row in np.flatnonzero(~(frames >= 0) | (frames != frames.round()))[:1]:
        raise MotorloopError(f"{body.place(row)}: the frame number is not a whole number from 0.")
    checks.check_size("its frames", (frames.max() + 1) * points[0].size)

    tracks = np.array(sheet.words(body, labels.index("track")) if "track" in labels else "")
    tracks = np.broadcast_to(np.where(tracks == "", "untracked", tracks), len(frames))
    is_seen = ~np.isnan(points).all(axis=(1, 2))
    chosen = checks.choose("track", dict.fromkeys(tracks[is_seen].tolist()), request.select)
    rows = np.flatnonzero(is_seen & (tracks == chosen))
    rows = rows[np.argsort(frames[rows], kind="stable")]
    for row in rows[1:][np.diff(frames[rows]) == 0][:1]:
        raise MotorloopError(
            f"{body.place(row)}: '{chosen}' is in frame {frames[row]:.0f} twice. "
            "Give each animal its own track in SLEAP, and export again."
        )

    def by_frame(found: np.ndarray) -> np.ndarray:
        filled = np.full((int(frames.max()) + 1, *found.shape[1:]), np.nan)
        filled[frames[rows].astype(int)] = found[rows]
        return filled

    confidence = None if scores is None else by_frame(scores)
    unit = PIXELS if points.shape[2] == 2 else None
    return Recording(request.path, CSV_FORMAT.name, names, by_frame(points), None, unit, confidence)


HDF5_FORMAT = Format(
    "SLEAP HDF5",
    hdf5.SUFFIXES,
    lambda request: hdf5.is_hdf5_with(request, "tracks"),
    read_hdf5,
    selects=True,
)
CSV_FORMAT = Format(
    "SLEAP CSV",
    TEXT_SUFFIXES,
    lambda request: (
        request.is_text_with(b"frame_idx") and request.is_text_with(rb"instance\Wscore")
    ),
    read_csv,
    selects=True,
)
