"""Analyses a run, or every run of a sweep, from its stored rollouts."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from mjx_envs.core.counting import counted
from mjx_envs.core.errors import MotorloopError, some, unknown_name
from mjx_envs.core.movements import Signal
from mjx_envs.core.settings import spelled
from motorloop.analysis.against_neurons import LEADING, against_neurons
from motorloop.analysis.arrays import Traces, finite, varies
from motorloop.analysis.comparison import SCORES, compare, examples, nulls
from motorloop.analysis.emg_pairs import Pairing, against_emg
from motorloop.analysis.nulls import noise_ceiling
from motorloop.analysis.population import Population
from motorloop.analysis.receptors import against_receptors
from motorloop.analysis.references import read_by_condition
from motorloop.analysis.run_data import RunData
from motorloop.analysis.seeds import over_seeds
from motorloop.analysis.summary import save
from motorloop.analysis.timeline import Signals, at_samples, played
from motorloop.analysis.wording import verdict
from motorloop.builders.compilation import cache_on_disk
from motorloop.config.data import TrialData
from motorloop.data.musim import read_emg
from motorloop.evaluation.scores import MOST_LISTED
from motorloop.runs.folder import RunFolder, is_sweep

Skipped = dict[str, str]  # what was left out, and why
OF_POPULATION = ("pca", "jpca", "tangling", "fixed_points", "goal_decoding")
ANALYSES = (*LEADING, "receptors", "emg_pairs", *SCORES, *OF_POPULATION)


class Given(NamedTuple):
    """What a user may give beside the run, as `analyze` takes it."""

    emg: str | Path | None = None
    trials: str | Path | None = None
    obs: ArrayLike | None = None
    reference: str | Path | None = None
    pair: Pairing | None = None


def _path(file: str | Path | None) -> Path | None:
    return None if file is None else Path(file).expanduser()


def wanted_analyses(only: str | Sequence[str]) -> Collection[str]:
    names = [spelled(name, ANALYSES) for name in ([only] if isinstance(only, str) else only or ())]
    if unknown := [name for name in names if name not in ANALYSES]:
        raise MotorloopError(unknown_name("analysis", str(unknown[0]), ANALYSES))
    return names or ANALYSES


def _usable(run_data: RunData, recording: Signals, kind: str, skipped: Skipped) -> Signals:
    usable = {n: signal for n, signal in recording.items() if n in run_data.rollouts}
    if constant := [name for name, signal in usable.items() if not varies(signal.values)]:
        skipped[f"{kind} of {some(constant, 10)}"] = "the recording is constant"
    for name in constant:
        del usable[name]
    if not usable:
        skipped[f"scores against {kind}"] = f"no condition has data.{kind}"
    elif len(usable) == 1:
        skipped[f"ridge and cross-validated CCA against {kind}"] = "they need 2 or more conditions"
    return usable


def _values(signals: Signals) -> Traces:
    return {name: signal.values for name, signal in signals.items()}


def _against_recordings(
    run_data: RunData, emg: Signals, wanted: Collection[str], skipped: Skipped
) -> dict[str, Any]:
    result: dict[str, Any] = {score: {} for score in SCORES if score in wanted}
    traces: dict[str, Any] = {}
    if not result:
        return {"traces": traces}
    if neurons := _usable(run_data, run_data.signals("neurons"), "neurons", skipped):
        units = run_data.at_samples(run_data.traces("hidden"), neurons)
        models = {"controller": units} | nulls(run_data, neurons)
        if emg.keys() >= neurons.keys():
            models["emg"] = at_samples(played(emg, run_data.playback.loop), neurons)
        elif emg:
            skipped["the emg null"] = "some conditions have neurons but no EMG"
        result |= compare(models, _values(neurons), wanted, run_data.say)
        traces["neurons"] = examples(units, _values(neurons))
    if emg := _usable(run_data, emg, "emg", skipped):
        muscles = run_data.at_samples(run_data.traces("activation"), emg)
        models = {"muscles": muscles} | nulls(run_data, emg)
        result["emg"] = compare(models, _values(emg), wanted, run_data.say)
        traces["emg"] = examples(muscles, _values(emg))
    return result | {"traces": traces}


def _emg(run_data: RunData, path: Path | None) -> Signals:
    if path is None:
        return run_data.signals("emg")
    markers = run_data.signals("markers")
    found = read_emg(path, {name: len(signal.values) for name, signal in markers.items()})
    return {name: Signal(values, markers[name].rate) for name, values in found.items()}


def _emg_pairs(run_data: RunData, emg: Signals, pair: Pairing, skipped: Skipped) -> dict[str, Any]:
    if not (usable := _usable(run_data, emg, "emg", {})):
        if pair:
            raise MotorloopError("pair needs EMG, from data.emg or --emg, and this run has none")
        return {}
    if not (found := against_emg(run_data, usable, pair)):
        skipped["emg_pairs"] = "no channel is named as a muscle; give --pair CHANNEL=MUSCLE"
    return found


def _read_trials(run_data: RunData, path: Path) -> Traces:
    neurons = run_data.recorded("neurons")
    trials = read_by_condition(path, neurons)
    for name, values in trials.items():
        if name not in neurons:
            raise MotorloopError(f"{path}: {unknown_name('condition with neurons', name, neurons)}")
        if values.shape[1:] != neurons[name].shape:
            raise MotorloopError(
                f"{path}: condition {name} has shape {values.shape}, but needs [trials, time, "
                f"neurons], each trial shaped like the run's neurons, {neurons[name].shape}"
            )
    return trials


def _analyze_run(run_data: RunData, given: Given, wanted: Collection[str]) -> dict[str, Any]:
    obs = None if given.obs is None else finite("obs", given.obs)
    if obs is not None and obs.shape != (run_data.obs_size,):
        raise MotorloopError(f"obs has shape {obs.shape}, but the run observes {run_data.obs_size}")
    skipped = {f"condition {name}": "its rollout diverged" for name in run_data.diverged}
    if len(skipped) > MOST_LISTED:
        skipped = {f"conditions {some(run_data.diverged, 10)}": "their rollouts diverged"}
    if others := [name for name in ANALYSES if name not in wanted]:
        skipped[", ".join(others)] = "only other analyses were asked for"
    emg = _emg(run_data, _path(given.emg))
    is_session = isinstance(run_data.run.config.data, TrialData)
    trials = _read_trials(run_data, file) if (file := _path(given.trials)) else run_data.repeats
    result: dict[str, Any] = {
        "verdict": [],
        "step": run_data.step,
        "warnings": run_data.warnings,
        "conditions": {
            name: row | {"seen_by_neural_penalty": name in run_data.seen_by_neural_penalty}
            for name, row in run_data.metrics.items()
        },
        "skipped": skipped,
    }
    if trials:
        result["noise_ceiling"] = noise_ceiling(trials)
    elif run_data.signals("neurons"):
        skipped["noise_ceiling"] = "no repeated trials were given"
        skipped["noise_ceiling"] += "; data.group_by would make some" * is_session
    if "emg_pairs" in wanted:
        result["emg_pairs"] = _emg_pairs(run_data, emg, given.pair or {}, skipped)
    reference = _path(given.reference)
    result |= against_neurons(run_data, wanted, reference=reference, trials=trials, skipped=skipped)
    # Other runs get this only by asking, as their neurons are seldom sensory and it takes time.
    if "receptors" in wanted and (is_session or wanted is not ANALYSES):
        try:
            result["receptors"] = against_receptors(run_data)
        except MotorloopError as error:
            skipped["receptors"] = str(error)
    result["verdict"] = verdict(result)
    result |= _against_recordings(run_data, emg, wanted, skipped)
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
    given: Given,
    area: str | None,
    wanted: Collection[str] = ANALYSES,
    say: Callable[[str], None] = lambda line: None,
) -> dict[str, Any]:
    """Of a run or a sweep. `draw` is given each result, and the folder that it was saved in."""
    cache_on_disk()

    def saved(result: dict[str, Any], path: Path) -> dict[str, Any]:
        place = path if area is None else RunFolder(path).areas / area
        plain = save(result if area is None else {"area": area} | result, place)
        draw(plain, place)
        return plain

    def analyze_run(path: Path) -> dict[str, Any]:
        nonlocal area
        run_data = RunData(path, area, say)
        area = run_data.area  # as the network spells it
        return saved(_analyze_run(run_data, given, wanted), path)

    if is_sweep(folder):
        return saved(over_seeds(folder, analyze_run), folder)
    return analyze_run(folder)
