"""Scores a run against a recording, beside the nulls."""

from collections.abc import Callable, Collection
from typing import Any

from mjx_envs.core.counting import counted
from motorloop.analysis._cca import cca_of
from motorloop.analysis._procrustes import disparity, scores_in_time
from motorloop.analysis.arrays import Traces, most_varied, paired
from motorloop.analysis.folds import Folds
from motorloop.analysis.nulls import clock_null, kinematics_null
from motorloop.analysis.regression import held_out_predictions, ridge_of
from motorloop.analysis.run_data import RunData
from motorloop.analysis.stand_ins import paths_of
from motorloop.analysis.summary import thinned
from motorloop.analysis.timeline import Signals, at_samples

SHOWN_CHANNELS = 6


def _means(correlations: Traces) -> dict[str, float]:
    return {name: float(values.mean()) for name, values in correlations.items()}


FITTED: dict[str, Callable[[Folds], dict[str, float]]] = {
    "ridge": ridge_of,
    "cca": lambda folds: _means(cca_of(folds)),
    "cca_cross_validated": lambda folds: _means(cca_of(folds, cross_validated=True)),
}
PROCRUSTES_COMPONENTS = {"procrustes": None, "procrustes_3": 3}
SCORES = (*FITTED, *PROCRUSTES_COMPONENTS)
HELD_OUT_SCORES = ("ridge", "cca_cross_validated")


def nulls(run_data: RunData, recording: Signals) -> dict[str, Traces]:
    markers = {name: run_data.conditions[name].markers for name in recording}
    positions = at_samples(paths_of(markers, run_data.playback.loop), recording)
    samples = {name: len(signal.values) for name, signal in recording.items()}
    return {
        "kinematics": kinematics_null(positions),
        "clock": clock_null(samples, loop=run_data.playback.loop, tapered=True),
        "untrained": run_data.at_samples(run_data.untrained, recording),
    }


def compare(
    models: dict[str, Traces],
    recording: Traces,
    wanted: Collection[str] = SCORES,
    say: Callable[[str], None] = lambda line: None,
) -> dict[str, Any]:
    """{score: {model: {condition: value}}}. One condition leaves none to hold out."""
    found: dict[str, Any] = {score: {} for score in SCORES if score in wanted}
    possible = [score for score in found if len(recording) > 1 or score not in HELD_OUT_SCORES]
    for label in counted(models, "Fitting the controller and its nulls", say):
        folds = Folds(*paired(models[label], recording))
        for score in FITTED.keys() & possible:
            found[score][label] = FITTED[score](folds)
    kept = {score: count for score, count in PROCRUSTES_COMPONENTS.items() if score in found}
    # Conditions come first, so that each is decomposed once for all models and both scores.
    for name in counted(recording if kept else (), "Procrustes of the conditions", say):
        theirs, channels = scores_in_time(recording[name]), recording[name].shape[1]
        for label, model in models.items():
            ours = scores_in_time(model[name])
            for score, count in kept.items():
                found[score].setdefault(label, {})[name] = disparity(
                    ours, theirs, count or channels
                )
    return found


def examples(model: Traces, recording: Traces) -> dict[str, Any]:
    """The channels that vary most, beside their held-out predictions where there are any."""
    channels = most_varied(recording, SHOWN_CHANNELS)
    shown = {name: values[:, channels] for name, values in recording.items()}
    found = dict(held_out_predictions(Folds(model, shown))) if len(shown) > 1 else {}
    predicted = {name: found[name] for name in shown if name in found}
    return {"channels": channels, "values": thinned(shown), "predicted": thinned(predicted)}
