"""Chooses a model's lag behind a recording, without the conditions that it is scored on."""

from collections.abc import Callable

import numpy as np

from motorloop.analysis.stacks import Stack, centred, first_best, folds_of, in_rows, power, ratio

# Seconds by which the model is read later than the recording; the shortest wins a tie.
LAGS = np.array([0, 1, -1, 2, -2, 3, -3, 4, -4]) * 0.05

Model = Callable[[float], Stack]  # at a lag


def _singular_sum(cross: np.ndarray) -> float:
    """From the smaller of its two products, which is quicker than a decomposition of its own."""
    square = cross.T @ cross if len(cross) > cross.shape[1] else cross @ cross.T
    squared = np.linalg.eigvalsh(square)
    return float(np.sqrt(squared[squared > 1e-14 * squared[-1]]).sum())


def _without_each(model: Stack, recording: Stack, folds: list[np.ndarray]) -> list[float]:
    """The similarity of the other folds, but for the recording's size, which no lag changes."""
    x: Stack = centred(model).reshape(model.shape)
    own = [(in_rows(x[fold]), in_rows(recording[fold])) for fold in folds]
    crosses = [ours.T @ theirs for ours, theirs in own]
    total, size, found = sum(crosses), power(x), []
    for (ours, theirs), cross in zip(own, crosses, strict=True):
        # Both sides sum to 0, so the other folds' sums are minus this one's.
        samples, sums = len(in_rows(x)) - len(ours), ours.sum(0)
        rest = total - cross - np.outer(sums, theirs.sum(0)) / samples
        spread = max(size - power(ours) - power(sums) / samples, 0)
        found.append(float(ratio(_singular_sum(rest), np.sqrt(spread))))
    return found


def held_out_lags(model: Model, recording: Stack) -> np.ndarray:
    """[conditions]: for each, the lag at which the others are most similar to the recording."""
    y, folds = centred(recording).reshape(recording.shape), folds_of(len(recording))
    y /= np.sqrt(power(y)) or 1
    scores = np.array([_without_each(model(lag), y, folds) for lag in LAGS])
    lags = np.zeros(len(y))
    for fold, own in zip(folds, scores.T, strict=True):
        lags[fold] = LAGS[first_best(own)]
    return lags


def at_lags(model: Model, lags: np.ndarray) -> Stack:
    """Each condition at its own lag."""
    return np.sum([model(lag) * (lags == lag)[:, None, None] for lag in np.unique(lags)], 0)
