"""What the reports of a run, a sweep and a comparison have in common."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from motorloop.reports import charts
from motorloop.reports.markup import Html, folded, image, table, tag
from motorloop.reports.score_tables import lead_tables, score_tables
from motorloop.runs.folder import RunFolder
from motorloop.runs.log import read_log

NO_VERDICT = (
    "This analysis has no scores against neurons or paired EMG, so it does not say whether the "
    "controller works as an animal does."
)
FIXED_SCORES = "Ridge with a fixed penalty, CCA and Procrustes within each condition"
NULLS = (
    "The size of the units can change this ridge, so it does not enter the verdict. "
    "A score says something about the controller only where it beats the nulls: the recorded "
    "kinematics and EMG, a clock that knows only the movement's phase and duration, and an "
    "untrained network fed the same observations. "
    "* marks a condition that the neural penalty saw, and so is not held out."
)


Analyze = Callable[..., dict[str, Any]]


def saved_analysis(
    folder: Path, sources: list[Path], area: str | None = None
) -> dict[str, Any] | None:
    """None if there is none, or if the run has moved on since."""
    saved = (RunFolder(folder).areas / area if area else folder) / "analysis.json"
    present = all(path.is_file() for path in (saved, *sources))
    if present and saved.stat().st_mtime >= max(path.stat().st_mtime for path in sources):
        with suppress(ValueError):  # one that is cut short is made again
            found = json.loads(saved.read_bytes())
            # Copying a run can leave its files' times in any order.
            if "step" not in found or found["step"] == json.loads(sources[0].read_bytes())["step"]:
                return found
    return None


def current_analysis(
    folder: Path, sources: list[Path], analyze: Analyze, area: str | None = None
) -> dict[str, Any]:
    """The saved one, which may have been given EMG or trials, or else a new one."""
    return saved_analysis(folder, sources, area) or analyze(folder, area=area)


def saved_pictures(folder: Path, *names: str) -> list[Html]:
    paths = (folder / f"{name}.png" for name in names)
    return [
        image(path.read_bytes(), path.stem.replace("_", " ")) for path in paths if path.is_file()
    ]


def verdict(analysis: dict[str, Any]) -> list[Html]:
    """Its sentences, and then its tables, folded away."""
    sentences = analysis.get("verdict") or [NO_VERDICT]
    tables = (*score_tables(analysis), *lead_tables(analysis))
    hidden = [part for found in tables for part in folded(found.title, table(*found[1:]))]
    return [*(tag("p", text) for text in sentences), *hidden]


def learning(runs: dict[str, RunFolder]) -> Html:
    logs = {name: read_log(run) for name, run in runs.items()}
    changes: set[int] = set()
    for name, run in runs.items():
        last = logs[name][-1]["step"] if logs[name] else 0
        changes |= {step for step in run.read_config().task.action_changes if step < last}
    return image(charts.learning_curves(logs, sorted(changes)), "learning curves")
