"""Says what is read from a recording."""

import shlex
from pathlib import Path
from typing import Any

import numpy as np

from motorloop.data.reading import read_recording
from motorloop.data.recording import METRES, RADIANS, Kind

_TO_SI = METRES | RADIANS
_UNEVEN = 1.5  # between the jitter of rounded times and one dropped frame


def inspect(
    path: str | Path, *, kind: Kind | None = None, select: str | None = None
) -> dict[str, Any]:
    """A summary that is fit for JSON. Means are in metres and radians where the unit is stated."""
    recording = read_recording(Path(path), kind, select=select)
    missing, units = recording.missing, recording.unit_by_name
    return {
        "format": recording.format,
        "names": list(recording.names),
        "frames": len(recording.values),
        # Twelve digits drop the noise of subtracting times: 120, not 119.99999999999999.
        "rate": recording.rate and float(f"{recording.rate:.12g}"),
        "start": None if recording.time is None else float(recording.time[0]),
        "unit": recording.unit,
        "unit_by_name": units,
        "missing": int(missing.sum()),
        "missing_by_name": dict(zip(recording.names, missing.sum(axis=0).tolist(), strict=True)),
        "mean": {
            name: _mean(recording.values[~missing[:, index], index], unit)
            for index, (name, unit) in enumerate(units.items())
        },
        "notices": [
            *recording.notices,
            *_uneven_steps(recording.time),
            *(_how_to_see(*other) for other in recording.also_holds),
        ],
    }


def _uneven_steps(time: np.ndarray | None) -> list[str]:
    steps = np.diff([] if time is None else time)
    if not steps.size or steps.max() < _UNEVEN * steps.min():
        return []
    return [f"Frames are {steps.min():.3g} to {steps.max():.3g} s apart; the rate is their mean."]


def _mean(present: np.ndarray, unit: str | None) -> float | list[float] | None:
    scale = _TO_SI.get((unit or "").removesuffix("/s"), 1.0)
    # Dividing first keeps the sum of huge values finite.
    return (present * (scale / len(present))).sum(axis=0).tolist() if len(present) else None


def _how_to_see(kind: Kind, select: str | None) -> str:
    selecting = "" if select is None else f" --select {shlex.quote(select)}"
    return f"It also holds {kind}; see them with --kind {kind}{selecting}."
