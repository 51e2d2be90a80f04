"""The ways in which files spell units."""

import re
from collections.abc import Sequence

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.checks import Place
from motorloop.data.recording import PIXELS

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6}

_SPELLINGS = {
    "m": "m|met(er|re)s?",
    "cm": "cm|centimet(er|re)s?",
    "mm": "mm|millimet(er|re)s?",
    "rad": "rads?|radians?",
    "deg": "degs?|degrees?|°",
    PIXELS: "px|pixels?",
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|milliseconds?",
    "us": "[uµ]s|microseconds?",
}
_OTHERS = r"-|[muµ]?v|volts?|hz|n|n[ .*·]?m|a\.?u\.?|%.*|\w+/s\S*"


def normalise_unit(word: str | None) -> str | None:
    """Our spelling if there is one, and otherwise the file's."""
    word = (word or "").strip(" -")  # a dash stands for none
    known = (unit for unit, spelled in _SPELLINGS.items() if re.fullmatch(spelled, word, re.I))
    return next(known, word or None)


def is_unit(word: str) -> bool:
    return normalise_unit(word) in _SPELLINGS or bool(re.fullmatch(_OTHERS, word, re.I))


def to_seconds(time: np.ndarray, unit: str | None, place: str) -> np.ndarray:
    """What is called time, with no unit, is in seconds."""
    if unit and unit not in SECONDS:
        raise MotorloopError(f"{place}: time is in '{unit}', not {' or '.join(SECONDS)}.")
    return time * SECONDS[unit or "s"]


def one_unit(by_column: dict[int, str | None], place: Place) -> str | None:
    first = next(iter(by_column.values()), None)
    for column, unit in by_column.items():
        if unit != first:
            raise MotorloopError(
                f"{place(column)}: the unit is {unit or 'not stated'}, but an earlier column's is "
                f"{first or 'not stated'}. Markers need one unit."
            )
    return first


def shared_unit(units: Sequence[str | None]) -> str | None:
    return units[0] if len(set(units)) == 1 else None
