"""The entry points that train. JAX is imported only once the request has been checked."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from motorloop.config.loading import PATH_KEYS
from motorloop.config.parsing import read_alternatives, read_overrides
from motorloop.reports.terminal import Terminal
from motorloop.training.grid import plan_grid, summarise_grid
from motorloop.training.plan import Plan, plan_run


def _train_all(plans: Sequence[Plan], terminal: Terminal, profile: bool = False) -> dict[Path, Any]:
    """The final metrics of each run folder."""
    from motorloop.training import devices
    from motorloop.training.batch import RunBatch, RunSpec

    devices.cores_as_devices()
    terminal.mute(not devices.is_leader())
    for notice in dict.fromkeys(notice for plan in plans for notice in plan.request.notices):
        terminal.say(notice)
    alike: dict[str, list[RunSpec]] = {}
    for plan in plans:
        member = RunSpec(plan.config(devices.on_accelerator()), plan.folder)
        alike.setdefault(member.likeness, []).append(member)
    # All are checked before any is trained.
    batches = [RunBatch(members, terminal) for members in alike.values()]
    results: dict[Path, Any] = {}
    while batches:
        batch = batches.pop(0)
        paths = [member.folder.path for member in batch.members]
        terminal.say(f"Writing to {', '.join(map(str, paths))}")
        results |= zip(paths, batch.train(profile), strict=devices.is_leader())
    return results


def train(
    config: str | Path | None = None,
    overrides: Iterable[str] = (),
    *,
    out: str | Path | None = None,
    resume: bool = False,
    profile: bool = False,
) -> Path:
    """As `motorloop train`, with `overrides` such as ["seed=1"]. Returns the run folder."""
    terminal = Terminal()
    overrides = [overrides] if isinstance(overrides, str) else overrides
    plan = plan_run(config, read_overrides(overrides, PATH_KEYS), out, resume)
    for metrics in _train_all([plan], terminal, profile).values():
        terminal.scores(metrics, plan.folder.evaluation)
    return plan.folder.path


def sweep(
    config: str | Path, grid: Iterable[str], *, out: str | Path, resume: bool = False
) -> list[Path]:
    """As `motorloop sweep`, with a `grid` such as ["seed=0,1,2"]. Returns the run folders."""
    terminal = Terminal()
    grid = [grid] if isinstance(grid, str) else grid
    points = plan_grid(
        config, [read_alternatives(axis, PATH_KEYS) for axis in grid], Path(out), resume
    )
    results = _train_all([point.plan for point in points], terminal)
    if results:
        rows = summarise_grid(points, results)
        (Path(out) / "sweep.json").write_text(json.dumps(rows, indent=2) + "\n", encoding="utf-8")
        terminal.spread(rows)
    return [point.plan.folder.path for point in points]
