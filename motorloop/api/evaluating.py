"""`motorloop evaluate`: a run's best checkpoint, as it is or under experiments."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mjx_envs.core.errors import MotorloopError
from motorloop.evaluation.experiments.reading import BASELINE, read_experiments
from motorloop.evaluation.experiments.schema import Intervention, Model, Silence
from motorloop.reports.terminal import Terminal
from motorloop.runs.folder import RunFolder


def destinations(
    run: RunFolder, out: str | Path | None, names: Sequence[str], lone_ablation: bool
) -> dict[str, Path]:
    root = run.experiments if out is None else Path(out)
    folders = {name: root / name for name in (BASELINE, *names)}
    if lone_ablation and out is not None:
        folders[names[0]] = root
    for path in (root, *(folders[name] for name in names)):
        place = path.resolve()
        owner = RunFolder(place.parent if place.name == "eval" else place.parent.parent)
        if owner.manifest.is_file() and place in (owner.evaluation, owner.experiments / BASELINE):
            raise MotorloopError(f"an experiment never goes into {path}; choose another --out")
    return folders


def _can_film(items: Sequence[Intervention]) -> bool:
    """A lesion sweep saves no rollouts, and the camera knows only the run's own geometry."""
    return not any(isinstance(i, Model) or (isinstance(i, Silence) and i.is_sweep) for i in items)


def evaluate(
    run: str | Path,
    *,
    out: str | Path | None = None,
    experiment: str | Path | None = None,
    ablate: str | Sequence[str] = (),
    video: bool = False,
) -> dict[str, Any]:
    """As `motorloop evaluate`. Returns the metrics or, under experiments, {name: metrics}."""
    folder = RunFolder(Path(run))
    folder.check_format()
    experiments = read_experiments(experiment, [ablate] if isinstance(ablate, str) else ablate)
    folders = {BASELINE: folder.evaluation if out is None else Path(out)}
    if experiments:
        folders = destinations(folder, out, list(experiments), lone_ablation=experiment is None)

    # Imported only now, so that a mistake above does not wait for JAX.
    from motorloop.builders.compilation import cache_on_disk
    from motorloop.evaluation.experiments.running import ExperimentRunner
    from motorloop.reports.video import Camera
    from motorloop.runs.run import open_best, open_run

    cache_on_disk()
    camera = Camera(open_run(folder)[1].setup) if video else None
    if experiments:
        config, inputs, params, step = open_run(folder)
        bench = ExperimentRunner(config, inputs, experiments)
        for notice in bench.notices():
            Terminal().say(notice)
        results = bench.run(params, step, folders)
    else:
        _, problem, actor, params, step = open_best(folder)
        results = problem.evaluator(actor).export(params, step, folders[BASELINE])
    if camera:
        camera.film(
            [path for name, path in folders.items() if _can_film(experiments.get(name, []))]
        )
    return results
