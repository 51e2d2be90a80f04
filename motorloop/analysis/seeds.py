"""The spread of a sweep's scores over its seeds."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from mjx_envs.core.errors import MotorloopError
from motorloop.analysis.against_neurons import LEADING
from motorloop.analysis.comparison import SCORES
from motorloop.analysis.wording import verdict_over_seeds
from motorloop.evaluation.scores import spread
from motorloop.runs.folder import read_sweep

SPREAD_KEYS = (*LEADING, *SCORES, "receptors", "emg", "tangling", "goal_decoding")


def _beaten(results: list[dict[str, Any]]) -> dict[str, dict[str, int]]:
    """{score: {null: in how many runs the controller beats it at zero lag}}."""
    counts: dict[str, dict[str, int]] = {}
    for result in results:
        for score, own in result.get("leads", {}).get("zero", {}).items():
            row = counts.setdefault(score, {})
            row |= {null: row.get(null, 0) + x["beaten"] for null, x in own["over"].items()}
    return counts


def _numbers(result: dict[str, Any]) -> dict[str, Any]:
    pairs = result.get("emg_pairs", {})
    scored = {name: row | {"muscles": None} for name, row in pairs.items()}
    return {key: result.get(key) for key in SPREAD_KEYS} | {"emg_pairs": scored or None}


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
        settings.append(
            {"setting": setting, "runs": list(results), "seen_by_neural_penalty": seen}
            | {"beaten": _beaten(list(results.values()))}
            | spread([_numbers(result) for result in results.values()])
        )
    if not settings:
        raise MotorloopError(next(iter(skipped.values()), f"the sweep in {folder} has no runs"))
    verdict = [text for setting in settings for text in verdict_over_seeds(setting)]
    return {"verdict": verdict, "settings": settings, "skipped": skipped, "warnings": warnings}
