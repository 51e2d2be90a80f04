"""Analyses a run, or every run of a sweep, from its stored rollouts."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mjx_envs.core.errors import MotorloopError, unknown_name
from motorloop.analysis.arrays import Traces, finite, varies
from motorloop.analysis.comparison import SCORES, compare, examples, nulls
from motorloop.analysis.nulls import noise_ceiling
from motorloop.analysis.population import Population
from motorloop.analysis.run_data import Subject
from motorloop.analysis.seeds import over_seeds
from motorloop.analysis.summary import save
from motorloop.builders.compilation import cache_on_disk
from motorloop.data.musim import read_conditions, read_emg
from motorloop.runs.folder import RunFolder

Skipped = dict[str, str]  # what was left out, and why


def _usable(subject: Subject, recording: Traces, kind: str, skipped: Skipped) -> Traces:
    usable = {n: values for n, values in recording.items() if n in subject.rollouts}
    if constant := [name for name, values in usable.items() if not varies(values)]:
        skipped[f"{kind} of {', '.join(constant)}"] = "the recording is constant"
    usable = {name: values for name, values in usable.items() if name not in constant}
    if not usable:
        skipped[f"scores against {kind}"] = f"no condition has data.{kind}"
    elif len(usable) == 1:
        skipped[f"ridge and cross-validated CCA against {kind}"] = "they need 2 or more conditions"
    return usable


def _against_recordings(subject: Subject, emg: Traces, skipped: Skipped) -> dict[str, Any]:
    result: dict[str, Any] = {score: {} for score in SCORES}
    traces = {}
    if neurons := _usable(subject, subject.recorded("neurons"), "neurons", skipped):
        units = subject.at_samples(subject.traces("hidden"), neurons)
        models = {"controller": units} | nulls(subject, neurons)
        if emg.keys() >= neurons.keys():
            models["emg"] = {name: emg[name] for name in neurons}
        elif emg:
            skipped["the emg null"] = "some conditions have neurons but no EMG"
        result |= compare(models, neurons)
        traces["neurons"] = examples(units, neurons)
    if emg := _usable(subject, emg, "emg", skipped):
        muscles = subject.at_samples(subject.traces("activation"), emg)
        result["emg"] = compare({"muscles": muscles} | nulls(subject, emg), emg)
        traces["emg"] = examples(muscles, emg)
    return result | {"traces": traces}


def _ceiling(subject: Subject, path: Path) -> dict[str, float]:
    trials, neurons = read_conditions(path), subject.recorded("neurons")
    for name, values in trials.items():
        if name not in neurons:
            raise MotorloopError(f"{path}: {unknown_name('condition with neurons', name, neurons)}")
        if values.shape[1:] != neurons[name].shape:
            raise MotorloopError(
                f"{path}: condition {name} has shape {values.shape}, but needs [trials, time, "
                f"neurons], each trial shaped like the run's neurons, {neurons[name].shape}"
            )
    return noise_ceiling(trials)


def _analyze_run(
    folder: Path, emg: Path | None, trials: Path | None, obs: np.ndarray | None
) -> dict[str, Any]:
    subject = Subject(RunFolder(folder))
    if obs is not None and obs.shape != (subject.obs_size,):
        raise MotorloopError(f"obs has shape {obs.shape}, but the run observes {subject.obs_size}")
    skipped = {f"condition {name}": "its rollout diverged" for name in subject.diverged}
    samples = {name: len(values) for name, values in subject.recorded("markers").items()}
    recorded_emg = read_emg(emg, samples) if emg else subject.recorded("emg")
    neurons = subject.recorded("neurons")
    result: dict[str, Any] = {
        "step": subject.step,
        "conditions": {
            name: row | {"seen_by_neural_penalty": name in subject.seen_by_neural_penalty}
            for name, row in subject.metrics.items()
        },
        "skipped": skipped,
    }
    if trials:
        result["noise_ceiling"] = _ceiling(subject, trials)
    elif neurons:
        skipped["noise_ceiling"] = "no repeated trials were given"
    result |= _against_recordings(subject, recorded_emg, skipped)

    population = Population(subject)
    result["window"] = population.window()
    analyses: dict[str, Callable[[], Any]] = {
        "pca": population.pca,
        "jpca": population.jpca,
        "tangling": population.tangling,
        "fixed_points": lambda: population.fixed_points(obs),
    }
    if subject.event("go"):
        analyses["goal_decoding"] = population.goal_decoding
    for name, analysis in analyses.items():
        try:
            result[name] = analysis()
        except MotorloopError as error:
            skipped[name] = str(error)
    traces = result.pop("traces")
    if "pca" in result:
        traces["units"] = population.examples()
    return save(result | {"traces": traces}, folder)


def analyze(
    run: str | Path,
    *,
    emg: str | Path | None = None,
    trials: str | Path | None = None,
    obs: ArrayLike | None = None,
) -> dict[str, Any]:
    """Write `analysis.json` and figures into a run's or a sweep's folder; return the former.

    `emg` is a file to use in place of `data.emg`. `trials` is a file of the neurons' single
    trials, for the noise ceiling. `obs` is the observation under which to find fixed points.
    """
    cache_on_disk()
    folder = Path(run)
    emg_file, trials_file = (None if f is None else Path(f).expanduser() for f in (emg, trials))
    held = None if obs is None else finite("obs", obs)

    def analyze_run(path: Path) -> dict[str, Any]:
        return _analyze_run(path, emg_file, trials_file, held)

    if (folder / "sweep.json").is_file():
        return save(over_seeds(folder, analyze_run), folder)
    return analyze_run(folder)
