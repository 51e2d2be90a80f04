"""Says what is read from a recording."""

import shlex
from pathlib import Path
from typing import Any

import numpy as np

from motorloop.data.formats.common.spikes import Spikes
from motorloop.data.reading import read_lazily
from motorloop.data.recording import METRES, RADIANS, Kind, Recording

_TO_SI = METRES | RADIANS
_UNEVEN = 1.5  # between the jitter of rounded times and one dropped frame


def inspect(
    path: str | Path, *, kind: Kind | None = None, select: str | None = None
) -> dict[str, Any]:
    """Show what is read from a recording, as `motorloop inspect --json` does.

    Args:
        path: The file.
        kind: "markers", "angles" or "signals"; by default markers, if the file has them.
        select: The array, NWB object, individual, subject, track or section to read.

    Returns:
        Its `names`, `frames`, `rate`, `missing`, `mean` and `notices`. Means are in metres and
        radians where the file states its units.
    """
    found = read_lazily(Path(path), kind, select=select)
    summary = _of_spikes(found) if isinstance(found, Spikes) else _of_recording(found)
    summary["notices"] += [_how_to_see(*other) for other in found.also_holds]
    return {"format": found.format, "names": list(found.names)} | summary


def _of_recording(recording: Recording) -> dict[str, Any]:
    missing, units = recording.missing, recording.unit_by_name
    return {
        "frames": len(recording.values),
        "rate": recording.rate and _rounded(recording.rate),
        "start": None if recording.time is None else float(recording.time[0]),
        "unit": recording.unit,
        "unit_by_name": units,
        "missing": int(missing.sum()),
        "missing_by_name": dict(zip(recording.names, missing.sum(axis=0).tolist(), strict=True)),
        "mean": {
            name: _mean(recording.values[~missing[:, index], index], unit)
            for index, (name, unit) in enumerate(units.items())
        },
        "notices": [*recording.notices, *_uneven_steps(recording.time)],
    }


def _of_spikes(spikes: Spikes) -> dict[str, Any]:
    """From counts, as a whole session's rates may not fit in memory."""
    totals = {name: spikes.totals(unit) for unit, name in enumerate(spikes.names)}
    return {
        "frames": len(spikes.samples),
        "rate": _rounded(spikes.rate),
        "start": spikes.origin + spikes.samples.start / spikes.rate,
        "unit": "Hz",
        "unit_by_name": dict.fromkeys(spikes.names, "Hz"),
        "missing": sum(gaps for gaps, _ in totals.values()),
        "missing_by_name": {name: gaps for name, (gaps, _) in totals.items()},
        "mean": {name: mean for name, (_, mean) in totals.items()},
        "notices": [],
    }


def _rounded(rate: float) -> float:
    """Twelve digits drop the noise of subtracting times: 120, not 119.99999999999999."""
    return float(f"{rate:.12g}")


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
