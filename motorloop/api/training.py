"""`train` and `sweep`. JAX is imported only once the request has been checked."""

import gc
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from mjx_envs.core.errors import MotorloopError, some
from motorloop.api.configs import Overrides, Source, as_flat, prepare, read_request
from motorloop.api.runs import save_best_evaluation
from motorloop.builders.memory import collecting_rarely
from motorloop.config.loading import PATH_KEYS
from motorloop.config.parsing import Flat, read_alternatives
from motorloop.reports.blocks import show_blocks
from motorloop.reports.terminal import Terminal
from motorloop.runs.locking import locked
from motorloop.training.display import Callback, Display
from motorloop.training.grid import plan_grid, settings_of, with_seeds_listed
from motorloop.training.plan import Plan, plan_run
from motorloop.training.spread import write_sweep

ProgressCallback = Callable[[dict[str, Any]], Any]


def _display(progress: ProgressCallback | None) -> Display:
    if progress is not None and not callable(progress):
        raise MotorloopError(f"progress= takes a function of one row of the log, not {progress!r}")
    return Terminal() if progress is None else Callback(progress)


def _manifests(plans: Sequence[Plan]) -> dict[Path, bytes]:
    files = (plan.folder.manifest for plan in plans)
    return {file.parent: file.read_bytes() for file in files if file.exists()}


@collecting_rarely()
def train_all(
    plans: Sequence[Plan],
    root: Path,
    display: Display,
    profile: bool = False,
    note: Callable[[], Any] = lambda: None,
) -> dict[Path, Any]:
    """The final metrics of each run folder. `root` is the run's folder, or the sweep's.

    `note` is called before any training, and after each group of runs.
    """
    from motorloop.checks.physics import vouch_for_physics
    from motorloop.runs.rollouts import read_metrics
    from motorloop.training import devices
    from motorloop.training.batch import RunBatch, RunSpec
    from motorloop.training.comparability import check_same_data
    from motorloop.training.origins import read_data
    from motorloop.training.resuming import find_resumption

    devices.cores_as_devices()
    leads, path = devices.is_leader(), plans[0].request.path
    display.is_muted = not leads
    with locked(root) if leads else ExitStack():
        for notice in dict.fromkeys(notice for plan in plans for notice in plan.request.notices):
            display.say(notice)
        found, runs = _manifests(plans), []
        results: dict[Path, Any] = {}
        alike: dict[str, list[RunSpec]] = {}
        for plan in plans:
            config = plan.config(devices.on_accelerator())
            member = RunSpec(config, plan.folder, find_resumption(plan.folder, plan.is_forced))
            if display.is_sweep and member.is_done:
                results |= {plan.folder.path: read_metrics(plan.folder.evaluation)} if leads else {}
            else:
                alike.setdefault(member.likeness, []).append(member)
            runs.append((config, plan.folder))
        check_same_data(runs, partial(read_data, say=lambda _: None, config_path=path))

        # All are checked before any is trained.
        batches = [
            RunBatch(group, partial(prepare, path=path), display) for group in alike.values()
        ]
        groups = deque((batch, group) for batch in batches for group in batch.groups)
        del batches  # so that each one's programs are freed once it has trained
        divergences: dict[Any, str] = {}
        while groups:
            batch, group = groups.popleft()
            if results and not group.start:
                gc.collect()  # the programs of the batch before
            paths = [batch.members[index].folder.path for index in group]
            display.say(f"Writing to {some(list(map(str, paths)), 10)}")
            with ExitStack() as stack:
                for place in paths if leads else ():
                    # A sweep's runs are locked in turn, since each lock is an open file.
                    if place != root:
                        stack.enter_context(locked(place))
                if leads:
                    now = _manifests([plan for plan in plans if plan.folder.path in paths])
                    if taken := [place for place in paths if now.get(place) != found.get(place)]:
                        raise MotorloopError(f"another process has trained into {taken[0]}")
                    note()
                    stack.callback(note)
                finished = batch.train(group, save_best_evaluation, vouch_for_physics, profile)
            results |= zip(paths, finished, strict=leads)
            divergences |= batch.divergences
    # In a sweep, a setting that diverges beside others that do not is a result.
    if len(divergences) == len(plans):
        raise MotorloopError(f"training diverged. {next(iter(divergences.values()))}")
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
        MotorloopError: For a mistake in the config, the files or a part, before compiling; and
            if training diverges.
    """
    display = _display(progress)
    plan = plan_run(config, as_flat(overrides, config), out, resume, read_request)
    for metrics in train_all([plan], plan.folder.path, display, profile).values():
        if isinstance(display, Terminal):
            display.scores(metrics, plan.folder.evaluation)
            show_blocks(display, metrics.get("paradigm"))
        else:
            display.warn(metrics["warnings"])
    return plan.folder.path


def _axes(grid: Iterable[str] | Mapping[str, Any], config: Source) -> list[list[Flat]]:
    if not isinstance(grid, Mapping):
        return [
            read_alternatives(with_seeds_listed(axis), PATH_KEYS)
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
        grid: Texts such as "seed=0,1,2" or "seed=0..99", or a mapping such as
            `{"seed": [0, 1, 2]}`. A key with one value is an ordinary override.
        out: The folder that holds one ordinary run folder for each combination.
        resume: Whether to continue the runs that are there.
        progress: As in `train`.

    Returns:
        The run folders.
    """
    display = _display(progress)
    points = plan_grid(config, _axes(grid, config), Path(out), resume, read_request)
    display.is_sweep = True
    note = partial(write_sweep, Path(out), settings_of(points))
    if train_all([point.plan for point in points], Path(out), display, note=note):
        rows = note()
        if isinstance(display, Terminal):
            display.spread(rows)
        else:
            display.warn(warning for row in rows for warning in row["warnings"])
    return [point.plan.folder.path for point in points]
