"""The public functions that act on a trained run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.part import code_of, parts_in
from motorloop.evaluation.experiments.reading import BASELINE, destinations, read_experiments
from motorloop.evaluation.experiments.schema import can_film
from motorloop.evaluation.paradigm.reading import with_paradigm_of
from motorloop.reports.terminal import Terminal
from motorloop.runs.blocks import BlockFolder, of_paradigm_file
from motorloop.runs.folder import CHECKPOINTS, RunFolder, is_sweep, read_sweep
from motorloop.training.spread import write_sweep

if TYPE_CHECKING:
    from motorloop.builders.task import BuiltTask
    from motorloop.evaluation.evaluator import Evaluator
    from motorloop.runs.rollouts import Evaluation
    from motorloop.runs.run import Run

COMPARISON = "comparison.html"


def _save(
    evaluation: "Evaluation", folder: Path, built: "BuiltTask", checkpoint: str, run: RunFolder
) -> dict[str, Any]:
    from motorloop.evaluation.caveats import tracking_warnings
    from motorloop.reports.figures import draw_evaluation
    from motorloop.runs.integrity import edit_warnings
    from motorloop.runs.rollouts import write_evaluation

    warnings = tracking_warnings(built.config, built.prepared, evaluation.metrics)
    warnings += edit_warnings(run, run.read_config())
    evaluation.metrics.update(checkpoint=checkpoint, warnings=warnings)
    write_evaluation(evaluation, folder)
    draw_evaluation(evaluation, folder, built.config.task.drawn_walls)
    return evaluation.metrics


def _card(
    evaluation: "Evaluation", folder: Path, built: "BuiltTask", run: RunFolder
) -> dict[str, Any]:
    from motorloop.analysis._tangling import typical_tangling
    from motorloop.evaluation.card.gathering import report_card
    from motorloop.runs.rollouts import SavedRollouts

    rollouts = SavedRollouts(folder, evaluation.rollouts)
    # The runs of a sweep share `built`, but the advice must quote each one's own weights.
    return report_card(run.read_config(), built.rig.setup, rollouts, typical_tangling)


def save_best_evaluation(
    run: RunFolder,
    seed: int,
    evaluator: "Evaluator",
    out: Path | None = None,
    checkpoint: str = "best",
) -> dict[str, Any]:
    from motorloop.runs.checkpoints import Checkpoints

    checkpoints, actor = Checkpoints(run.checkpoints), evaluator.actor
    step = checkpoints.step_of(checkpoint) or 0
    params, out = checkpoints.policy(checkpoint, evaluator.built), out or run.evaluation
    # So that a kill cannot leave the old scores beside new rollouts.
    (out / "metrics.json").unlink(missing_ok=True)
    evaluation = evaluator.evaluate(params, step, lambda: checkpoints.untrained(actor, seed), out)
    if evaluator.built.config.task.is_scored_in_mm:
        evaluation.metrics["card"] = _card(evaluation, out, evaluator.built, run)
    metrics = _save(evaluation, out, evaluator.built, checkpoint, run)
    if not evaluator.built.config.paradigm.blocks:
        return metrics
    from motorloop.evaluation.paradigm.running import BlockRunner

    folder = BlockFolder(run.path if out.resolve() == run.evaluation.resolve() else out)
    # The runs of a sweep share `built`, but each learns under its own weights of the loss.
    runner = BlockRunner(evaluator.built, run.read_config())
    return metrics | {"paradigm": runner.run(params, step, folder, evaluator.say)}


def _run_paradigm(
    run: RunFolder, file: Path, out: str | Path | None, checkpoint: str
) -> dict[str, Any]:
    config = with_paradigm_of(file, run.read_config())
    folder = of_paradigm_file(run, file) if out is None else BlockFolder(Path(out))
    if RunFolder(folder.path).manifest.is_file():
        raise MotorloopError(
            f"{folder.path} is a run, with trials of its own; choose another --out"
        )

    from motorloop.builders.compilation import cache_on_disk
    from motorloop.evaluation.paradigm.running import BlockRunner
    from motorloop.runs.opening import OpenedRun

    cache_on_disk()
    opened = OpenedRun(run.path, stepping=True, checkpoint=checkpoint, config=config)
    say = Terminal(stderr=True).say
    runner = BlockRunner(opened.task, config)
    for notice in opened.setup.body_index.notices:
        say(notice)
    return runner.run(opened.params, opened.step, folder, say)


def _bring_up_to_date(path: Path) -> None:
    """Evaluates a run again if training has moved on since, or each such run of a sweep."""
    from motorloop.runs.checkpoints import Checkpoints
    from motorloop.runs.rollouts import read_metrics

    if is_sweep(path):
        settings = read_sweep(path)
        for run in (run for runs in settings.values() for run in runs):
            with suppress(MotorloopError):  # the sweep's table names those that have no scores
                _bring_up_to_date(run)
        write_sweep(path, settings)
        return
    folder, metrics = RunFolder(path), {}
    config = folder.read_config()
    with suppress(MotorloopError):
        metrics = read_metrics(folder.evaluation)
    checkpoint = metrics.get("checkpoint", "best")
    step = Checkpoints(folder.checkpoints).step_of(checkpoint)
    if step in (None, metrics.get("step")):
        return
    try:
        evaluate(path, checkpoint=checkpoint)
    except MotorloopError:
        # Without a plugin the old results stay, and are shown with a warning.
        if all(map(code_of, parts_in(config))) or not metrics:
            raise


def evaluate(
    run: str | Path,
    *,
    out: str | Path | None = None,
    experiment: str | Path | None = None,
    ablate: str | Sequence[str] = (),
    video: bool = False,
    checkpoint: str = "best",
    paradigm: str | Path | None = None,
) -> dict[str, Any]:
    """Roll out a run's controller on every condition, as `motorloop evaluate` does.

    Args:
        run: The run folder.
        out: Where to write; by default `RUN/eval`, `RUN/experiments` or `RUN/paradigms/NAME`.
        experiment: A YAML file of interventions.
        ablate: Senses, groups of senses or areas to remove, or "recurrent".
        video: Whether to write `video.mp4` beside the rollouts.
        checkpoint: "best", or "latest" for the controller as training last saved it.
        paradigm: A YAML file of blocks of trials, to run in place of the conditions.

    Returns:
        What `metrics.json` holds or, under experiments, `{name: metrics}` with a "baseline".
        The summary of a run's own blocks of trials is added under "paradigm". For a `paradigm`
        file, that summary is given alone.
    """
    folder = RunFolder(Path(run))
    folder.check_format()
    if checkpoint not in CHECKPOINTS:
        raise MotorloopError(unknown_name("checkpoint", str(checkpoint), CHECKPOINTS))
    if paradigm is not None:
        if experiment or ablate or video:
            raise MotorloopError("a paradigm runs alone, without experiments, ablations or video")
        return _run_paradigm(folder, Path(paradigm).expanduser(), out, checkpoint)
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
    opened = OpenedRun(run, stepping=not experiments, checkpoint=checkpoint)
    camera = Camera(opened.setup) if video else None
    if experiments:
        runner = ExperimentRunner(opened, experiments, Terminal(stderr=True).say)
        for notice in runner.notices():
            Terminal().say(notice)
        results = {
            name: _save(found, folders[name], opened.task, checkpoint, folder)
            for name, found in runner.run(folders)
        }
    else:
        evaluator = make_evaluator(opened.task, Terminal(stderr=True).say)
        results = save_best_evaluation(
            folder, opened.config.seed, evaluator, folders[BASELINE], checkpoint
        )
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
    reference: str | Path | None = None,
    pair: Mapping[Any, str | Sequence[str]] | None = None,
) -> dict[str, Any]:
    """Score a run's units against recordings and nulls, as `motorloop analyze` does.

    It writes `analysis.json` and figures into the folder or, for one area, into `areas/NAME`.
    It evaluates the run first, unless that is up to date.

    Args:
        run: A run's or a sweep's folder.
        emg: A file to use in place of `data.emg`.
        trials: A file of the neurons' single trials, for the noise ceiling and split halves.
        obs: The observation under which to find fixed points.
        area: The name of one of the network's areas, to analyse its units alone.
        only: The analyses to do, by their keys in `analysis.json`, such as "similarity" or "pca".
            By default, all of them.
        reference: A file of another recording of the same conditions, to score as a model is.
        pair: The muscle or muscles under each EMG channel, by the channel's name or its number
            from 0. A channel that has a muscle's name needs no entry.

    Returns:
        What `analysis.json` holds.
    """
    from motorloop.analysis.run import Given, analyze_folder, wanted_analyses
    from motorloop.reports.analysis_plots import save_figures

    wanted = wanted_analyses(only)
    _bring_up_to_date(Path(run))
    given = Given(emg, trials, obs, reference, pair)
    return analyze_folder(Path(run), save_figures, given, area, wanted, Terminal(stderr=True).say)


def report(run: str | Path, *others: str | Path, out: str | Path | None = None) -> Path:
    """Write one self-contained page about a run or a sweep, or one that compares several runs.

    It evaluates each run first, unless that is up to date, and analyses a lone run or sweep too. It
    needs no plugin; if evaluating would, the page shows the last evaluation, and says which step
    that is from.

    Args:
        run: A run's or a sweep's folder.
        others: More folders, to compare with it side by side. A sweep then stands for its runs, and
            there may be 10 runs in all.
        out: The `.html` file to write; by default `report.html` in the folder or, for a
            comparison, `comparison.html` in the working folder.

    Returns:
        The path of the page.
    """
    page = Path(COMPARISON if others else Path(run, "report.html")) if out is None else Path(out)
    is_page = page.suffix.lower() in (".html", ".htm") and not page.is_dir()
    if out is not None and not (is_page and page.parent.is_dir()):
        raise MotorloopError(f"--out takes an .html file in a folder that exists, not {page}")
    if others:
        from motorloop.reports.comparison import named_runs, write_comparison

        runs = named_runs([Path(folder) for folder in (run, *others)])
        for folder in runs.values():
            _bring_up_to_date(folder)
        write_comparison(runs, page)
    else:
        from motorloop.reports.page import write_report

        _bring_up_to_date(Path(run))
        write_report(Path(run), analyze, page)
    return page


def export(
    run: str | Path,
    *,
    musim: str | Path | None = None,
    opensim: str | Path | None = None,
    overwrite: bool = False,
    experiment: str | None = None,
) -> list[Path]:
    """Write a run's results as files for µSim's scripts, for OpenSim, or for both.

    Args:
        run: The run folder.
        musim: The folder for its test data, statistics and weights, in µSim's layout.
        opensim: The folder for each condition's motion, activations, forces and loads, and for the
            model if `model.scale` made it. The run is evaluated first, unless that is up to date.
        overwrite: Whether to replace files that are there.
        experiment: The name of an experiment that `evaluate` has saved in the run. Its rollouts are
            then written for OpenSim, in place of the evaluation's.

    Returns:
        The paths of the files.
    """
    if musim is None and opensim is None:
        raise MotorloopError("export needs a folder to write into: --opensim DIR or --musim DIR")
    if experiment is not None and musim is not None:
        raise MotorloopError("an experiment can be exported only with --opensim")
    from motorloop.runs.rollouts import read_metrics

    written = []
    if opensim is not None:
        from motorloop.osim import export as for_opensim

        RunFolder(Path(run)).check_format()
        if experiment is not None:
            return for_opensim.export_experiment(
                Path(run), experiment, Path(opensim), overwrite, Terminal().warn
            )
        _bring_up_to_date(Path(run))
        written += for_opensim.export_run(Path(run), Path(opensim), overwrite)
    if musim is not None:
        from motorloop.musim.export import export_run

        written += export_run(Path(run), Path(musim), overwrite, Terminal().say)
    Terminal().warn(read_metrics(RunFolder(Path(run)).evaluation).get("warnings", ()))
    return written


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
