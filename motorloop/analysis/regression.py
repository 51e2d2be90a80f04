"""Ridge regression, always scored on what it was not fitted to."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mjx_envs.core.errors import MotorloopError
from motorloop.analysis.arrays import (
    Activity,
    Traces,
    checked,
    finite,
    paired,
    require_positive,
    require_same_conditions,
    stacked,
    varies,
)

ALPHA = 0.05
MIN_TRIALS = 3


def r_squared(actual: np.ndarray, predicted: np.ndarray) -> float:
    """Each channel's R², weighted by its variance."""
    return float(1 - np.sum((actual - predicted) ** 2) / np.sum((actual - actual.mean(0)) ** 2))


def held_out_predictions(source: Traces, target: Traces, alpha: float = ALPHA) -> Traces:
    """Each condition, from the W and b that minimise ‖Y − XW − b‖² + α‖W‖² on the others."""
    require_positive(alpha=alpha)
    centre = stacked(source).mean(0)
    designs = {name: np.c_[x - centre, np.ones(len(x))] for name, x in source.items()}
    # A fold's normal equations are those of all conditions, less its own.
    everything = stacked(designs)
    gram = everything.T @ everything + np.diag(np.r_[np.full(len(centre), alpha), 0])
    moments = everything.T @ stacked(target)
    return {
        name: x @ np.linalg.solve(gram - x.T @ x, moments - x.T @ target[name])
        for name, x in designs.items()
    }


def ridge(model: Activity, recording: Activity, alpha: float = ALPHA) -> dict[Any, float]:
    """Variance-weighted R² of each condition, with the map fitted on the other conditions."""
    source, target = paired(model, recording, conditions=2)
    predicted = held_out_predictions(source, target, alpha)
    return {name: r_squared(target[name], predicted[name]) for name in target}


def decode(
    activity: Activity,
    targets: Mapping[Any, ArrayLike],
    windows: Mapping[Any, slice] | None = None,
    alpha: float = ALPHA,
) -> float:
    """R² of each trial's target, from its mean activity in a window, leaving that trial out."""
    traces = checked("activity", activity, MIN_TRIALS)
    if windows is None:
        windows = dict.fromkeys(traces, slice(None))
    require_same_conditions(activity=traces, targets=targets, windows=windows)
    goals = {name: finite(f"targets[{name!r}]", targets[name]).reshape(1, -1) for name in traces}
    if len(sizes := {goal.size for goal in goals.values()}) > 1:
        raise MotorloopError(f"the targets must all be one size, but have sizes {sorted(sizes)}")
    if not varies(stacked(goals)):
        raise MotorloopError("every trial has the same target, so there is nothing to decode")
    for name, values in traces.items():
        if not len(values[windows[name]]):
            raise MotorloopError(f"windows[{name!r}] holds none of its {len(values)} samples")
    means = {name: values[windows[name]].mean(0, keepdims=True) for name, values in traces.items()}
    return r_squared(stacked(goals), stacked(held_out_predictions(means, goals, alpha)))
