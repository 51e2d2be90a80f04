"""DeepLabCut's markers. A column's label is (scorer, [individual,] body part, coordinate)."""

from collections.abc import Callable, Sequence

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common import checks, hdf5
from motorloop.data.formats.common.format import TEXT_SUFFIXES, Format, Request
from motorloop.data.formats.common.markers import group_parts, stack_markers
from motorloop.data.formats.common.pandas_hdf5 import read_frame
from motorloop.data.formats.common.text import Sheet, filled_width
from motorloop.data.recording import PIXELS, Recording

_PARTS = {"x": "x", "y": "y", "z": "z", "likelihood": "confidence"}


def read_csv(request: Request) -> Recording:
    sheet = Sheet(request.path)
    at_parts = sheet.find("bodyparts?", "'bodyparts'")
    parts, coordinates = (sheet.first_rows[i] for i in (at_parts, sheet.find("coords", "'coords'")))
    individuals = [r for r in sheet.first_rows[:at_parts] if r.cells[0].lower() == "individuals"]
    rows, width = [*individuals, parts, coordinates], filled_width(coordinates.cells)
    for row in rows:
        if not all(row.cells[:width]) or filled_width(row.cells) != width:
            raise MotorloopError(f"line {row.line}: each of the {width} columns needs a label.")
    body = sheet.body(coordinates, width)
    checks.check_frame_numbers(body.column(0), body.place)
    labels = {column: tuple(row.cells[column] for row in rows) for column in range(1, width)}
    return _markers(request, CSV_FORMAT, labels, body.take, parts.place)


def read_hdf5(request: Request) -> Recording:
    with hdf5.open_hdf5(request.path) as file:
        keys = [key for key in file if "pandas_type" in file[key].attrs]
        if len(keys) > 1:
            raise MotorloopError(f"holds several tables, where DeepLabCut writes one: {keys}.")
        frames, labels, values = read_frame(file[keys[0]])
    if frames.dtype.kind not in "iu" or not all(
        isinstance(label, tuple) and len(label) in (3, 4) for label in labels
    ):
        raise MotorloopError(f"'{keys[0]}' is not a table of frames by body parts.")
    checks.check_frame_numbers(frames)
    return _markers(
        request,
        HDF5_FORMAT,
        {column: tuple(map(str, label[1:])) for column, label in enumerate(labels)},
        lambda columns: values[:, columns],
        lambda column: f"column {column + 1}",
    )


def _markers(
    request: Request,
    format: Format,
    labels: dict[int, tuple[str, ...]],
    take: Callable[[Sequence[int]], np.ndarray],
    place: checks.Place,
) -> Recording:
    individuals = dict.fromkeys(label[0] for label in labels.values() if len(label) == 3)
    if individuals or request.select is not None:
        chosen = checks.choose("individual", individuals, request.select)
        labels = {column: label[1:] for column, label in labels.items() if label[0] == chosen}
    parts = {}
    for column, (name, coordinate) in labels.items():
        if coordinate.lower() not in _PARTS:
            raise MotorloopError(f"{place(column)}: '{coordinate}' is not x, y, z or likelihood.")
        parts[column] = name, _PARTS[coordinate.lower()]
    names, values, confidence = stack_markers(group_parts(parts, place), take)
    unit = PIXELS if values.shape[2] == 2 else None
    return Recording(request.path, format.name, names, values, None, unit, confidence)


CSV_FORMAT = Format(
    "DeepLabCut CSV",
    TEXT_SUFFIXES,
    lambda request: request.is_text_with(rb"[\r\n]\"?coords\"?[\s,;]|scorer.*[\r\n]\"?bodyparts"),
    read_csv,
    selects=True,
)
HDF5_FORMAT = Format(
    "DeepLabCut HDF5",
    hdf5.SUFFIXES,
    lambda request: hdf5.is_hdf5_with(request, attribute="pandas_type"),
    read_hdf5,
    selects=True,
)
