"""Ridge regression, always scored on what it was not fitted to."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mjx_envs.core.errors import MotorloopError
from motorloop.analysis.arrays import (
    Activity,
    checked,
    finite,
    paired,
    require_positive,
    require_same_conditions,
    stacked,
    varies,
)
from motorloop.analysis.folds import Folds
from motorloop.evaluation.scores import r_squared

ALPHA = 0.05
MIN_TRIALS = 3


def held_out_predictions(folds: Folds, alpha: float = ALPHA) -> Iterator[tuple[Any, np.ndarray]]:
    """Each condition, from the W and b that minimise ‖Y − XW − b‖² + α‖W‖² on the other folds."""
    require_positive(alpha=alpha)
    x, y = slice(folds.channels), slice(folds.channels, None)
    for names, moments in folds:
        scatter, mean = moments.scatter, moments.mean
        weights = np.linalg.solve(scatter[x, x] + alpha * np.eye(folds.channels), scatter[x, y])
        for name in names:
            yield name, (folds.source[name] - mean[x]) @ weights + mean[y]


def ridge_of(folds: Folds, alpha: float = ALPHA) -> dict[Any, float]:
    found = {n: r_squared(folds.target[n], x) for n, x in held_out_predictions(folds, alpha)}
    return {name: found[name] for name in folds.target}


def ridge(model: Activity, recording: Activity, alpha: float = ALPHA) -> dict[Any, float]:
    """Variance-weighted R² of each condition, with the map fitted on the other conditions.

    Over 100 conditions are held out a tenth at a time.
    """
    return ridge_of(Folds(*paired(model, recording, conditions=2)), alpha)


def decode(
    activity: Activity,
    targets: Mapping[Any, ArrayLike],
    windows: Mapping[Any, slice] | None = None,
    alpha: float = ALPHA,
) -> float:
    """R² of each trial's target, from its mean activity in a window, leaving that trial out.

    Over 100 trials are left out a tenth at a time.
    """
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
    means = {n: x[windows[n]].mean(0, dtype=float, keepdims=True) for n, x in traces.items()}
    predicted = dict(held_out_predictions(Folds(means, goals), alpha))
    return r_squared(stacked(goals), stacked({name: predicted[name] for name in goals}))
