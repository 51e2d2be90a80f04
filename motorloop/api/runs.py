"""The public functions that act on a trained run."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from motorloop.evaluation.experiments.reading import BASELINE, destinations, read_experiments
from motorloop.evaluation.experiments.schema import can_film
from motorloop.reports.terminal import Terminal
from motorloop.runs.folder import RunFolder

if TYPE_CHECKING:
    from motorloop.evaluation.evaluator import Evaluator
    from motorloop.runs.rollouts import Evaluation
    from motorloop.runs.run import Run


def _save(evaluation: "Evaluation", folder: Path, walls: Sequence[Any] = ()) -> dict[str, Any]:
    from motorloop.reports.figures import draw_evaluation
    from motorloop.runs.rollouts import write_evaluation

    write_evaluation(evaluation, folder)
    draw_evaluation(evaluation, folder, walls)
    return evaluation.metrics


def save_best_evaluation(
    run: RunFolder, seed: int, evaluator: "Evaluator", out: Path | None = None
) -> dict[str, Any]:
    from motorloop.runs.checkpoints import Checkpoints

    checkpoints, actor = Checkpoints(run.checkpoints), evaluator.actor
    params, step = checkpoints.best_policy(actor.param_shapes()), checkpoints.best.step or 0
    out = out or run.evaluation
    evaluation = evaluator.evaluate(params, step, lambda: checkpoints.untrained(actor, seed), out)
    return _save(evaluation, out, evaluator.built.config.task.drawn_walls)


def evaluate(
    run: str | Path,
    *,
    out: str | Path | None = None,
    experiment: str | Path | None = None,
    ablate: str | Sequence[str] = (),
    video: bool = False,
) -> dict[str, Any]:
    """Roll out a run's best checkpoint on every condition, as `motorloop evaluate` does.

    Args:
        run: The run folder.
        out: Where to write; by default `RUN/eval` or, under experiments, `RUN/experiments`.
        experiment: A YAML file of interventions.
        ablate: Senses, groups of senses or areas to remove, or "recurrent".
        video: Whether to write `video.mp4` beside the rollouts.

    Returns:
        What `metrics.json` holds or, under experiments, `{name: metrics}` with a "baseline".
    """
    folder = RunFolder(Path(run))
    folder.check_format()
    experiments = read_experiments(experiment, [ablate] if isinstance(ablate, str) else ablate)
    folders = {BASELINE: folder.evaluation if out is None else Path(out)}
    if experiments:
        folders = destinations(folder, out, list(experiments), lone_ablation=experiment is None)

    # Imported only now, so that a mistake above does not wait for JAX.
    from motorloop.builders.compilation import cache_on_disk
    from motorloop.evaluation.choice import make_evaluator
    from motorloop.evaluation.experiments.running import ExperimentRunner
    from motorloop.reports.video import Camera
    from motorloop.runs.opening import OpenedRun

    cache_on_disk()
    opened = OpenedRun(run, stepping=not experiments)
    camera = Camera(opened.setup) if video else None
    if experiments:
        runner = ExperimentRunner(opened, experiments, Terminal(stderr=True).say)
        for notice in runner.notices():
            Terminal().say(notice)
        results = {name: _save(found, folders[name]) for name, found in runner.run(folders)}
    else:
        evaluator = make_evaluator(opened.task, Terminal(stderr=True).say)
        results = save_best_evaluation(folder, opened.config.seed, evaluator, folders[BASELINE])
    if camera:
        camera.film([path for name, path in folders.items() if can_film(experiments.get(name, []))])
    return results


def view(run: str | Path) -> None:
    """`motorloop evaluate --view`. Returns when the window is closed."""
    RunFolder(Path(run)).check_format()
    from motorloop.reports import viewer

    viewer.view(Path(run), Terminal().say)


def analyze(
    run: str | Path,
    *,
    emg: str | Path | None = None,
    trials: str | Path | None = None,
    obs: ArrayLike | None = None,
    area: str | None = None,
    only: str | Sequence[str] = (),
) -> dict[str, Any]:
    """Score a run's units against recordings and nulls, as `motorloop analyze` does.

    It writes `analysis.json` and figures into the folder or, for one area, into `areas/NAME`.

    Args:
        run: A run's or a sweep's folder.
        emg: A file to use in place of `data.emg`.
        trials: A file of the neurons' single trials, for the noise ceiling.
        obs: The observation under which to find fixed points.
        area: The name of one of the network's areas, to analyse its units alone.
        only: The analyses to do, by their keys in `analysis.json`, such as "ridge" or "pca". By
            default, all of them.

    Returns:
        What `analysis.json` holds.
    """
    from motorloop.analysis.run import analyze_folder
    from motorloop.reports.analysis_plots import save_figures

    return analyze_folder(
        Path(run), save_figures, emg, trials, obs, area, only, Terminal(stderr=True).say
    )


def report(run: str | Path) -> Path:
    """Write one self-contained page about a run or a sweep, as `motorloop report` does.

    It analyses the run first, unless that is up to date. It needs no plugin.

    Args:
        run: A run's or a sweep's folder.

    Returns:
        The path of `report.html`, in that folder.
    """
    from motorloop.reports.page import write_report

    return write_report(Path(run), analyze)


def export(run: str | Path, *, musim: str | Path, overwrite: bool = False) -> list[Path]:
    """Write a run's test data, statistics and weights in µSim's layout.

    Args:
        run: The run folder.
        musim: The folder to write into.
        overwrite: Whether to replace files that are there.

    Returns:
        The paths of the files.
    """
    from motorloop.musim.export import export_run

    return export_run(Path(run), Path(musim), overwrite, Terminal().say)


def load_run(path: str | Path) -> "Run":
    """Open a run folder on any device. It needs neither the training state nor the original data.

    Args:
        path: The run folder. If the run has a network or senses of your own, define them or call
            `load_plugin` first.

    Returns:
        A `Run`, whose `policy` is the best checkpoint.
    """
    from motorloop.runs.opening import OpenedRun
    from motorloop.runs.run import Run

    return Run(OpenedRun(path))
