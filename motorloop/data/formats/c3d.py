"""Markers and analog channels in C3D.

ezc3d reads the parameters. The frames are decoded here, as c3d.org describes them, because ezc3d
takes unsigned samples as signed, drops the sign of an offset, and stops at frame 65,535.
"""

import importlib.util
import struct
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.checks import check_size, times_at
from motorloop.data.formats.common.format import Format, Request
from motorloop.data.formats.common.isolation import Arrays, isolated
from motorloop.data.formats.common.units import normalise_unit, shared_unit
from motorloop.data.recording import Kind, Recording

_BLOCK_BYTES = 512
_WORD = 2**16  # the header counts frames in 16 bits
_DEC, _MIPS = 85, 86  # the processors besides Intel
# Plug-in Gait and its like store their results as points.
_MODEL_OUTPUTS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")


class _Header(NamedTuple):
    first: int  # frames count from 1
    last: int
    data_start: int  # in bytes
    is_dec: bool
    is_float: bool


def read(request: Request) -> Recording:
    _header(request.path)
    if not importlib.util.find_spec("ezc3d"):
        raise MotorloopError(
            "reading C3D needs ezc3d, which has no ready-made wheel for Arm processors under "
            "Linux or Windows. With a C++ compiler at hand, build it with: pip install ezc3d"
        )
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


def _header(path: Path) -> _Header:
    """Refuses what ezc3d would read only in part, or crash on."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(_BLOCK_BYTES)
        file.seek((head[0] - 1) * _BLOCK_BYTES + 3)
        processor = file.read(1)
    if not processor or len(head) < _BLOCK_BYTES:
        raise MotorloopError(f"is cut short in its header, at byte {size:,}.")
    if processor[0] == _MIPS:
        raise MotorloopError(
            "is big-endian C3D (processor type SGI/MIPS), which is not read. Export it again with "
            "the processor type Intel (PC), or as TRC."
        )
    points, analogs, first, last, data_block = struct.unpack_from("<2x4H6xH", head)
    is_dec = processor[0] == _DEC
    is_float = bool(head[13 if is_dec else 15] & 0x80)  # the sign of the points' scale
    header = _Header(first, last, (data_block - 1) * _BLOCK_BYTES, is_dec, is_float)
    _check_length(path, header, last - first + 1, 4 * points + analogs)
    return header


def _check_length(path: Path, header: _Header, frames: int, words: int) -> None:
    size = path.stat().st_size
    needed = header.data_start + frames * words * (4 if header.is_float else 2)
    if size < needed:
        raise MotorloopError(
            f"is cut short at byte {size:,}: its {frames} frames need {needed:,} bytes."
        )


def _parse(path: Path) -> Arrays:
    import ezc3d

    header, file = _header(path), ezc3d.c3d(str(path))
    groups, counted = file["parameters"], file["data"]["points"].shape[2]
    point, analog = groups["POINT"], groups["ANALOG"]
    markers, channels = file["header"]["points"]["size"], file["header"]["analogs"]["size"]
    samples = file.c3d_swig.header().nbAnalogByFrame()  # of each channel in a frame
    rate = file["header"]["points"]["frame_rate"]
    if not rate and samples:  # a file without markers may state only the analog rate
        rate = _numbers(analog, "RATE", 1, 0)[0] / samples
    first, frames = _frames(path, header, groups, counted, 4 * markers + channels * samples)
    points = _points(frames[:, : 4 * markers].reshape(len(frames), markers, 4), point, header)
    signals = frames[:, 4 * markers :].reshape(len(frames) * samples, channels)

    labels = _labels(point, markers, "point")
    outputs = [name for key in _MODEL_OUTPUTS for name in _strings(point, key) if name in labels]
    arrays = {
        "markers": points[:, [name not in outputs for name in labels]],
        "markers_names": [name for name in labels if name not in outputs],
        "markers_units": _strings(point, "UNITS")[:1],
        "markers_rate": rate,
        "signals": _analogs(signals, analog, header),
        "signals_names": _labels(analog, channels, "channel"),
        "signals_units": _strings(analog, "UNITS")[:channels],
        "signals_rate": rate * samples,
        "start": max(first - 1, 0) / rate if rate else 0.0,
        "outputs": outputs,
    }
    return {name: np.asarray(value) for name, value in arrays.items()}


def _frames(
    path: Path, header: _Header, groups: Any, counted: int, words: int
) -> tuple[int, np.ndarray]:
    """The first frame's number, and [frames, words] as stored. ezc3d has `counted` frames."""
    dtype = np.dtype("<f4" if header.is_float else "<i2")
    first, stated = _long_range(header, groups) or (header.first, None)
    is_uncounted = stated is None and header.last == _WORD - 1 and words > 0
    frames = stated or counted
    if is_uncounted:
        end = path.stat().st_size
        if _numbers(groups.get("ROTATION", {}), "USED", 1, 0)[0]:  # they follow the frames
            end = (
                int(_numbers(groups["ROTATION"], "DATA_START", 1, 0)[0] % _WORD - 1) * _BLOCK_BYTES
            )
        frames = max((end - header.data_start) // (words * dtype.itemsize), _WORD - first)
    check_size("its frames", frames * words, " Split it by trial.")
    _check_length(path, header, frames, words)
    stored = np.fromfile(path, dtype, frames * words, offset=header.data_start)
    stored = stored.reshape(frames, words)
    if is_uncounted:  # zeros fill the last block
        spare = stored[max(_WORD - first, frames - _BLOCK_BYTES // (words * dtype.itemsize)) :]
        stored = stored[: frames - len(spare) + np.nonzero(spare)[0].max(initial=-1) + 1]
    if header.is_dec and header.is_float:  # its halves are swapped, and its exponent is 2 more
        bits = stored.view("<u4")
        stored = (bits << 16 | bits >> 16).view("<f4") / 4
    return first, stored


def _long_range(header: _Header, groups: Any) -> tuple[int, int] | None:
    """The first frame and the count, where the header's last frame has overflowed or stuck."""
    first, last = (
        int(_numbers(groups.get("TRIAL", {}), f"ACTUAL_{end}_FIELD", 2, 0) % _WORD @ [1, _WORD])
        for end in ("START", "END")
    )
    if not 0 < first <= last:
        first = header.first
        last = first - 1 + int(_numbers(groups["POINT"], "LONG_FRAMES", 1, 0)[0])
    # A program that crops a trial may leave these parameters as they were.
    is_current = last >= _WORD - 1 and header.last in (_WORD - 1, last % _WORD)
    return (first, last - first + 1) if is_current else None


def _points(stored: np.ndarray, point: Any, header: _Header) -> np.ndarray:
    """The fourth word is negative where the marker was not seen."""
    scale = 1.0 if header.is_float else _numbers(point, "SCALE", 1, 1)[0]
    return np.where(stored[..., 3:] < 0, np.nan, stored[..., :3].astype(float) * scale)


def _analogs(stored: np.ndarray, analog: Any, header: _Header) -> np.ndarray:
    """(sample − offset) × the channel's scale × the general scale."""
    channels = stored.shape[1]
    values, offset = stored.astype(float), _numbers(analog, "OFFSET", channels, 0)
    if [word.upper() for word in _strings(analog, "FORMAT")] == ["UNSIGNED"]:
        values, offset = values if header.is_float else values % _WORD, offset % _WORD
    scale = _numbers(analog, "SCALE", channels, 1) * _numbers(analog, "GEN_SCALE", 1, 1)
    return (values - offset) * scale


def _entries(group: Any, key: str) -> list[Any]:
    """Past 255 entries, LABELS goes on in LABELS2."""
    keys = takewhile(lambda k: k in group, (f"{key}{n}" if n > 1 else key for n in count(1)))
    return [entry for key in keys for entry in np.ravel(group[key]["value"]).tolist()]


def _numbers(group: Any, key: str, length: int, default: float) -> np.ndarray:
    return np.array([*_entries(group, key), *[default] * length][:length], float)


def _strings(group: Any, key: str) -> list[str]:
    """C3D names no encoding. Bytes that are not UTF-8 are shown by their codes, as in \\xb5V."""
    stored = (str(word).encode(errors="surrogateescape") for word in _entries(group, key))
    return [word.decode(errors="backslashreplace").strip() for word in stored]


def _labels(group: Any, length: int, noun: str) -> list[str]:
    labels = [*_strings(group, "LABELS"), *[""] * length][:length]
    return [label or f"{noun}_{index}" for index, label in enumerate(labels)]


def _recognises(request: Request) -> bool:
    return request.head[1:2] == b"P" and request.head[0] > 0 and b"\0" in request.head


FORMAT = Format("C3D", (".c3d",), _recognises, read, zero_is_gap=True)
