"""`sweep.json`: the runs of each setting, and the spread of their scores over seeds."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mjx_envs.core.errors import MotorloopError
from motorloop.evaluation.scores import SPREAD_TITLES, spread
from motorloop.runs.folder import SWEEP, RunFolder, write_atomically
from motorloop.runs.rollouts import read_metrics

NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")


def _of_worst(runs: Sequence[Any], split: str, score: str) -> dict[str, float] | None:
    """Of each run's worst condition in `split`; None if there is none, or a run diverged."""
    errors = [
        [scores[score] for scores in run["conditions"].values() if scores["split"] == split]
        for run in runs
    ]
    if not all(errors) or any(None in run for run in errors):
        return None
    found = spread(list(map(max if score == "rmse_mm" else min, errors)))
    return found | {"sd": found["sd"] or 0.0}


def _values(setting: str) -> dict[str, float | str]:
    """From `key=value key=value`, with numbers as numbers."""
    words = re.split(r"(?:^| )([A-Za-z_][\w.]*)=", setting)[1:]
    return {
        key: float(text) if NUMBER.fullmatch(text) else text
        for key, text in zip(words[::2], words[1::2], strict=True)
    }


def _row(setting: str, paths: Sequence[Path]) -> dict[str, Any]:
    runs, warnings = [], []
    for folder in map(RunFolder, paths):
        try:
            own, metrics = folder.warnings(), read_metrics(folder.evaluation)
        except MotorloopError:
            own = ["It has no scores yet, and is left out."]
        else:
            runs.append(metrics)
            own += metrics.get("warnings", [])
            if metrics.get("checkpoint") == "latest":
                own.append("Its scores are those of its latest checkpoint, and not of its best.")
        warnings += [f"{folder.path.name}: {warning}" for warning in own]
    row: dict[str, Any] = {
        "setting": setting,
        "values": _values(setting),
        "runs": [path.name for path in paths],
    }
    for key in SPREAD_TITLES if runs else ():
        split, score = key.split("_", 1)
        if score in next(iter(runs[0]["conditions"].values())):
            row[key] = _of_worst(runs, split, score)
    return row | {"scored": len(runs), "warnings": warnings}


def write_sweep(folder: Path, settings: Mapping[str, Sequence[Path]]) -> list[dict[str, Any]]:
    """One row for each setting, from those of its runs that have been evaluated so far."""
    rows = [_row(setting, paths) for setting, paths in settings.items()]
    write_atomically(folder / SWEEP, json.dumps(rows, indent=2) + "\n")
    return rows
