"""Turns results into what `analysis.json` can hold."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from motorloop.analysis.arrays import Traces
from motorloop.evaluation.sampling import pick_from, resample
from motorloop.runs.folder import write_atomically
from motorloop.runs.log import finite_or_none

SHOWN_CONDITIONS, SHOWN_SAMPLES = 30, 80
DIGITS = 6


def thinned(traces: Traces) -> Traces:
    """Enough conditions and samples to draw, evenly spaced from first to last."""
    return {
        name: resample(values, np.linspace(0, len(values) - 1, min(len(values), SHOWN_SAMPLES)))
        for name, values in pick_from(traces, SHOWN_CONDITIONS).items()
    }


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return finite_or_none(float(f"{value:.{DIGITS}g}")) if isinstance(value, float) else value


def save(result: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Write `analysis.json`, and return what it holds."""
    folder.mkdir(parents=True, exist_ok=True)
    plain: dict[str, Any] = _plain(result)
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in plain.items()]
    write_atomically(folder / "analysis.json", "{\n" + ",\n".join(lines) + "\n}\n")
    return plain
