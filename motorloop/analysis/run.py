"""Analyses a run, or every run of a sweep, from its stored rollouts."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mjx_envs.core.counting import counted
from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.settings import spelled
from motorloop.analysis.arrays import Traces, finite, varies
from motorloop.analysis.comparison import SCORES, compare, examples, nulls
from motorloop.analysis.nulls import noise_ceiling
from motorloop.analysis.population import Population
from motorloop.analysis.run_data import RunData
from motorloop.analysis.seeds import over_seeds
from motorloop.analysis.summary import save
from motorloop.builders.compilation import cache_on_disk
from motorloop.data.musim import read_conditions, read_emg
from motorloop.evaluation.scores import MOST_LISTED, listed
from motorloop.runs.folder import RunFolder

Skipped = dict[str, str]  # what was left out, and why
OF_POPULATION = ("pca", "jpca", "tangling", "fixed_points", "goal_decoding")
ANALYSES = (*SCORES, *OF_POPULATION)


def wanted_analyses(only: str | Sequence[str]) -> Collection[str]:
    names = [spelled(name, ANALYSES) for name in ([only] if isinstance(only, str) else only or ())]
    if unknown := [name for name in names if name not in ANALYSES]:
        raise MotorloopError(unknown_name("analysis", str(unknown[0]), ANALYSES))
    return names or ANALYSES


def _usable(run_data: RunData, recording: Traces, kind: str, skipped: Skipped) -> Traces:
    usable = {n: values for n, values in recording.items() if n in run_data.rollouts}
    if constant := [name for name, values in usable.items() if not varies(values)]:
        skipped[f"{kind} of {listed(constant)}"] = "the recording is constant"
    for name in constant:
        del usable[name]
    if not usable:
        skipped[f"scores against {kind}"] = f"no condition has data.{kind}"
    elif len(usable) == 1:
        skipped[f"ridge and cross-validated CCA against {kind}"] = "they need 2 or more conditions"
    return usable


def _against_recordings(
    run_data: RunData, emg: Traces, wanted: Collection[str], skipped: Skipped
) -> dict[str, Any]:
    result: dict[str, Any] = {score: {} for score in SCORES if score in wanted}
    traces: dict[str, Any] = {}
    if not result:
        return {"traces": traces}
    if neurons := _usable(run_data, run_data.recorded("neurons"), "neurons", skipped):
        units = run_data.at_samples(run_data.traces("hidden"), neurons)
        models = {"controller": units} | nulls(run_data, neurons)
        if emg.keys() >= neurons.keys():
            models["emg"] = {name: emg[name] for name in neurons}
        elif emg:
            skipped["the emg null"] = "some conditions have neurons but no EMG"
        result |= compare(models, neurons, wanted, run_data.say)
        traces["neurons"] = examples(units, neurons)
    if emg := _usable(run_data, emg, "emg", skipped):
        muscles = run_data.at_samples(run_data.traces("activation"), emg)
        result["emg"] = compare(
            {"muscles": muscles} | nulls(run_data, emg), emg, wanted, run_data.say
        )
        traces["emg"] = examples(muscles, emg)
    return result | {"traces": traces}


def _ceiling(run_data: RunData, path: Path) -> dict[str, float]:
    trials, neurons = read_conditions(path), run_data.recorded("neurons")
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
    run_data: RunData,
    emg: Path | None,
    trials: Path | None,
    obs: np.ndarray | None,
    wanted: Collection[str],
) -> dict[str, Any]:
    if obs is not None and obs.shape != (run_data.obs_size,):
        raise MotorloopError(f"obs has shape {obs.shape}, but the run observes {run_data.obs_size}")
    skipped = {f"condition {name}": "its rollout diverged" for name in run_data.diverged}
    if len(skipped) > MOST_LISTED:
        skipped = {f"conditions {listed(run_data.diverged)}": "their rollouts diverged"}
    if others := [name for name in ANALYSES if name not in wanted]:
        skipped[", ".join(others)] = "only other analyses were asked for"
    samples = {name: len(values) for name, values in run_data.recorded("markers").items()}
    recorded_emg = read_emg(emg, samples) if emg else run_data.recorded("emg")
    neurons = run_data.recorded("neurons")
    result: dict[str, Any] = {
        "step": run_data.step,
        "warnings": run_data.warnings,
        "conditions": {
            name: row | {"seen_by_neural_penalty": name in run_data.seen_by_neural_penalty}
            for name, row in run_data.metrics.items()
        },
        "skipped": skipped,
    }
    if trials:
        result["noise_ceiling"] = _ceiling(run_data, trials)
    elif neurons:
        skipped["noise_ceiling"] = "no repeated trials were given"
    result |= _against_recordings(run_data, recorded_emg, wanted, skipped)
    if not any(name in wanted for name in OF_POPULATION):
        return result

    population = Population(run_data)
    result["window"] = population.window()
    analyses: dict[str, Callable[[], Any]] = {
        "pca": population.pca,
        "jpca": population.jpca,
        "tangling": population.tangling,
        "fixed_points": lambda: population.fixed_points(obs),
    }
    if run_data.event("go"):
        analyses["goal_decoding"] = population.goal_decoding
    names = [name for name in analyses if name in wanted]
    for name in counted(names, "Analyses of the population", run_data.say):
        try:
            result[name] = analyses[name]()
        except MotorloopError as error:
            skipped[name] = str(error)
    traces = result.pop("traces")
    if "pca" in result:
        traces["units"] = population.examples()
    return result | {"traces": traces}


def analyze_folder(
    folder: Path,
    draw: Callable[[dict[str, Any], Path], None],
    emg: str | Path | None,
    trials: str | Path | None,
    obs: ArrayLike | None,
    area: str | None,
    wanted: Collection[str] = ANALYSES,
    say: Callable[[str], None] = lambda line: None,
) -> dict[str, Any]:
    """Of a run or a sweep. `draw` is given each result, and the folder that it was saved in."""
    cache_on_disk()
    emg_file, trials_file = (None if f is None else Path(f).expanduser() for f in (emg, trials))
    held = None if obs is None else finite("obs", obs)

    def saved(result: dict[str, Any], path: Path) -> dict[str, Any]:
        place = path if area is None else RunFolder(path).areas / area
        plain = save(result if area is None else {"area": area} | result, place)
        draw(plain, place)
        return plain

    def analyze_run(path: Path) -> dict[str, Any]:
        nonlocal area
        run_data = RunData(path, area, say)
        area = run_data.area  # as the network spells it
        return saved(_analyze_run(run_data, emg_file, trials_file, held, wanted), path)

    if (folder / "sweep.json").is_file():
        return saved(over_seeds(folder, analyze_run), folder)
    return analyze_run(folder)
