"""Markers and analog channels in C3D."""

import struct
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.checks import times_at
from motorloop.data.formats.common.format import Format, Request
from motorloop.data.formats.common.isolation import Arrays, isolated
from motorloop.data.formats.common.units import normalise_unit, shared_unit
from motorloop.data.recording import Kind, Recording

_BLOCK_BYTES = 512
MAX_FRAME = 2**16 - 1  # the header counts no further
# By processor (Intel, DEC, MIPS): the byte order, and the header byte with the scale's sign.
_PROCESSORS = {84: ("<", 15), 85: ("<", 13), 86: (">", 12)}
# Plug-in Gait and its like store their results as points.
_MODEL_OUTPUTS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")


def read(request: Request) -> Recording:
    _check_length(request)
    arrays = isolated(_parse, request.path)
    held: list[Kind] = ["markers", "signals"]
    held = [kind for kind in held if arrays[kind].size]
    kind = request.kind or next(iter(held), "markers")
    kind = "signals" if kind == "angles" else kind  # goniometers are analog channels
    if kind not in held:
        raise MotorloopError(f"holds no {'points' if kind == 'markers' else 'analog channels'}.")
    values, outputs = arrays[kind], arrays["outputs"].tolist() if kind == "markers" else []
    units = tuple(normalise_unit(unit) for unit in arrays[f"{kind}_units"].tolist())
    return Recording(
        request.path,
        FORMAT.name,
        tuple(arrays[f"{kind}_names"].tolist()),
        values,
        times_at(float(arrays[f"{kind}_rate"]), len(values), float(arrays["start"])),
        shared_unit(units),
        notices=(f"Left out, as a model's outputs: {', '.join(outputs)}.",) if outputs else (),
        units=units if len(units) == values.shape[1] else None,
        also_holds=tuple((other, None) for other in held if other != kind),
    )


def _check_length(request: Request) -> None:
    """ezc3d would return only some of the frames, or crash."""
    head, size = request.head, request.path.stat().st_size
    with request.path.open("rb") as file:
        file.seek((head[0] - 1) * _BLOCK_BYTES + 3)
        processor = file.read(1)
    if not processor:
        raise MotorloopError(f"is cut short in its header, at byte {size:,}.")
    order, sign_byte = _PROCESSORS.get(processor[0], _PROCESSORS[84])
    points, analogs, first, last, data_block = struct.unpack_from(f"{order}2x4H6xH", head)
    frame_bytes = (4 * points + analogs) * (4 if head[sign_byte] & 0x80 else 2)
    needed = (data_block - 1) * _BLOCK_BYTES + (last - first + 1) * frame_bytes
    if size < needed:
        raise MotorloopError(
            f"is cut short at byte {size:,}: its {last - first + 1} frames need {needed:,} bytes."
        )
    if last == MAX_FRAME and size > needed + _BLOCK_BYTES:
        raise MotorloopError(f"goes on past frame {MAX_FRAME:,}, the limit. Split it by trial.")


def _parse(path: Path) -> Arrays:
    import ezc3d

    file = ezc3d.c3d(str(path))
    header, data = file["header"], file["data"]
    point, analog = file["parameters"]["POINT"], file["parameters"]["ANALOG"]
    points, signals = data["points"][:3].T, data["analogs"][0].T
    labels = _strings(point, "LABELS")[: points.shape[1]]
    outputs = [name for key in _MODEL_OUTPUTS for name in _strings(point, key) if name in labels]
    computed = [index for index, name in enumerate(labels) if name in outputs]
    rate = header["points"]["frame_rate"]
    arrays = {
        "markers": np.delete(points, computed, axis=1),
        "markers_names": [name for name in labels if name not in outputs],
        "markers_units": _strings(point, "UNITS")[:1],
        "markers_rate": rate,
        "signals": signals,
        "signals_names": _strings(analog, "LABELS")[: signals.shape[1]],
        "signals_units": _strings(analog, "UNITS")[: signals.shape[1]],
        "signals_rate": header["analogs"]["frame_rate"],
        "start": header["points"]["first_frame"] / rate if rate else 0.0,
        "outputs": outputs,
    }
    return {name: np.asarray(value) for name, value in arrays.items()}


def _strings(group: Any, key: str) -> list[str]:
    """Past 255 entries, LABELS goes on in LABELS2."""
    keys = takewhile(lambda k: k in group, (f"{key}{n}" if n > 1 else key for n in count(1)))
    return [str(word).strip() for key in keys for word in group[key]["value"]]


def _recognises(request: Request) -> bool:
    return request.head[1:2] == b"P" and request.head[0] > 0 and b"\0" in request.head


FORMAT = Format("C3D", (".c3d",), _recognises, read)
