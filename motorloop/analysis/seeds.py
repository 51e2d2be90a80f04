"""The spread of a sweep's scores over its seeds."""

import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mjx_envs.core.errors import MotorloopError
from motorloop.analysis.comparison import SCORES
from motorloop.runs.folder import read_sweep

SPREAD_KEYS = (*SCORES, "emg", "tangling", "goal_decoding")


def spread(values: list[Any]) -> dict[str, Any]:
    """Nested dicts of numbers, merged into one with the statistics of each number."""
    if isinstance(values[0], dict):
        keys = dict.fromkeys(key for value in values for key in value)
        found = {key: [v[key] for v in values if v.get(key) is not None] for key in keys}
        return {key: spread(present) for key, present in found.items() if present}
    return {
        "mean": statistics.mean(values),
        "sd": statistics.stdev(values) if len(values) > 1 else None,
        "min": min(values),
        "max": max(values),
        "n": len(values),
    }


def over_seeds(folder: Path, analyze_run: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
    settings, skipped, warnings = [], {}, []
    for setting, runs in read_sweep(folder).items():
        results = {}
        for run in runs:
            try:
                results[run.name] = analyze_run(run)
            except MotorloopError as error:
                skipped[run.name] = str(error)
        warnings += [f"{run}: {text}" for run in results for text in results[run]["warnings"]]
        if not results:
            continue
        first = next(iter(results.values()))
        seen = [name for name, row in first["conditions"].items() if row["seen_by_neural_penalty"]]
        scores = [{key: result.get(key) for key in SPREAD_KEYS} for result in results.values()]
        settings.append(
            {"setting": setting, "runs": list(results), "seen_by_neural_penalty": seen}
            | spread(scores)
        )
    if not settings:
        raise MotorloopError(next(iter(skipped.values()), f"the sweep in {folder} has no runs"))
    return {"settings": settings, "skipped": skipped, "warnings": warnings}
