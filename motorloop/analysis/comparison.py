"""Scores a run against a recording, beside the nulls."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mjx_envs.tasks.tracking.playback import bridge_gaps
from motorloop.analysis._cca import cca
from motorloop.analysis._procrustes import procrustes
from motorloop.analysis.arrays import Traces, stacked
from motorloop.analysis.nulls import clock_null, kinematics_null
from motorloop.analysis.regression import held_out_predictions, ridge
from motorloop.analysis.run_data import RunData
from motorloop.analysis.summary import thinned

SHOWN_CHANNELS = 6


def _means(correlations: Traces) -> dict[str, float]:
    return {name: float(values.mean()) for name, values in correlations.items()}


SCORES: dict[str, Callable[[Traces, Traces], dict[str, float]]] = {
    "ridge": ridge,
    "cca": lambda model, recording: _means(cca(model, recording)),
    "cca_cross_validated": lambda *pair: _means(cca(*pair, cross_validated=True)),
    "procrustes": procrustes,
    "procrustes_3": lambda model, recording: procrustes(model, recording, 3),
}
HELD_OUT_SCORES = ("ridge", "cca_cross_validated")


def nulls(run_data: RunData, recording: Traces) -> dict[str, Traces]:
    markers = run_data.recorded("markers")
    positions = {n: bridge_gaps(markers[n]).reshape(len(markers[n]), -1) for n in recording}
    samples = {name: len(values) for name, values in recording.items()}
    return {
        "kinematics": kinematics_null(positions),
        "clock": clock_null(samples, loop=run_data.playback.loop, tapered=True),
        "untrained": run_data.at_samples(run_data.untrained, recording),
    }


def compare(models: dict[str, Traces], recording: Traces) -> dict[str, Any]:
    """{score: {model: {condition: value}}}. One condition leaves none to hold out."""
    return {
        name: {label: score(model, recording) for label, model in models.items()}
        if len(recording) > 1 or name not in HELD_OUT_SCORES
        else {}
        for name, score in SCORES.items()
    }


def examples(model: Traces, recording: Traces) -> dict[str, Any]:
    """The channels that vary most, beside their held-out predictions where there are any."""
    channels = np.argsort(-stacked(recording).var(0))[:SHOWN_CHANNELS]
    shown = {name: values[:, channels] for name, values in recording.items()}
    predicted = held_out_predictions(model, shown) if len(shown) > 1 else {}
    return {"channels": channels, "values": thinned(shown), "predicted": thinned(predicted)}
