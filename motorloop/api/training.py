"""`train` and `sweep`. JAX is imported only once the request has been checked."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mjx_envs.core.errors import MotorloopError
from motorloop.api.configs import Overrides, Source, as_flat, prepare, read_request
from motorloop.api.runs import save_best_evaluation
from motorloop.config.loading import PATH_KEYS
from motorloop.config.parsing import Flat, read_alternatives
from motorloop.reports.terminal import Terminal
from motorloop.training.display import Callback, Display
from motorloop.training.grid import plan_grid, summarise_grid
from motorloop.training.plan import Plan, plan_run

ProgressCallback = Callable[[dict[str, Any]], Any]


def _display(progress: ProgressCallback | None) -> Display:
    if progress is not None and not callable(progress):
        raise MotorloopError(f"progress= takes a function of one row of the log, not {progress!r}")
    return Terminal() if progress is None else Callback(progress)


def _train_all(plans: Sequence[Plan], display: Display, profile: bool = False) -> dict[Path, Any]:
    """The final metrics of each run folder."""
    from motorloop.training import devices
    from motorloop.training.batch import RunBatch, RunSpec

    devices.cores_as_devices()
    display.is_muted = not devices.is_leader()
    for notice in dict.fromkeys(notice for plan in plans for notice in plan.request.notices):
        display.say(notice)
    alike: dict[str, list[RunSpec]] = {}
    for plan in plans:
        member = RunSpec(plan.config(devices.on_accelerator()), plan.folder)
        alike.setdefault(member.likeness, []).append(member)

    # All are checked before any is trained.
    batches = [RunBatch(members, prepare, display) for members in alike.values()]
    results: dict[Path, Any] = {}
    while batches:
        batch = batches.pop(0)
        paths = [member.folder.path for member in batch.members]
        display.say(f"Writing to {', '.join(map(str, paths))}")
        finished = batch.train(save_best_evaluation, profile)
        results |= zip(paths, finished, strict=devices.is_leader())
    return results


def train(
    config: Source | None = None,
    overrides: Overrides = (),
    *,
    out: str | Path | None = None,
    resume: bool = False,
    profile: bool = False,
    progress: ProgressCallback | None = None,
) -> Path:
    """Train a controller, and evaluate its best checkpoint, as `motorloop train` does.

    Args:
        config: A YAML file, the name of a shipped config, a µSim `configs.txt`, or a mapping with
            the YAML's keys, nested or dotted. A mapping may hold parts, such as a `Network` under
            "controller". By default it is `arm_cycling` or, when resuming, the run's own.
        overrides: Texts such as "seed=1", or another mapping, laid over the config.
        out: The run folder; by default a new one in `runs/`.
        resume: Whether to continue from the folder's latest checkpoint.
        profile: Whether to write a trace, and show where the time goes.
        progress: Replaces all printing. It is called with each row of the log, which has `step`,
            `max_steps`, `seconds`, `run`, `seed` and, at evaluations, scores such as `rmse_mm`.
            Notices then go to the `motorloop` logger.

    Returns:
        The run folder.

    Raises:
        MotorloopError: For a mistake in the config, the files or a part, before compiling.
    """
    display = _display(progress)
    plan = plan_run(config, as_flat(overrides, config), out, resume, read_request)
    for metrics in _train_all([plan], display, profile).values():
        if isinstance(display, Terminal):
            display.scores(metrics, plan.folder.evaluation)
    return plan.folder.path


def _axes(grid: Iterable[str] | Mapping[str, Any], config: Source) -> list[list[Flat]]:
    if not isinstance(grid, Mapping):
        return [
            read_alternatives(axis, PATH_KEYS)
            for axis in ([grid] if isinstance(grid, str) else grid)
        ]
    lists = {key: v if isinstance(v, list) else [v] for key, v in as_flat(grid, config).items()}
    if empty := [key for key, values in lists.items() if not values]:
        raise MotorloopError(f"'{empty[0]}' lists no values")
    return [[{key: value} for value in values] for key, values in lists.items()]


def sweep(
    config: Source,
    grid: Iterable[str] | Mapping[str, Any],
    *,
    out: str | Path,
    resume: bool = False,
    progress: ProgressCallback | None = None,
) -> list[Path]:
    """Train every combination of some seeds or settings, as `motorloop sweep` does.

    Args:
        config: As in `train`.
        grid: Texts such as "seed=0,1,2", or a mapping such as `{"seed": [0, 1, 2]}`. A key with
            one value is an ordinary override.
        out: The folder that holds one ordinary run folder for each combination.
        resume: Whether to continue the runs that are there.
        progress: As in `train`.

    Returns:
        The run folders.
    """
    display = _display(progress)
    points = plan_grid(config, _axes(grid, config), Path(out), resume, read_request)
    results = _train_all([point.plan for point in points], display)
    if results:
        rows = summarise_grid(points, results)
        (Path(out) / "sweep.json").write_text(json.dumps(rows, indent=2) + "\n", encoding="utf-8")
        if isinstance(display, Terminal):
            display.spread(rows)
    return [point.plan.folder.path for point in points]
