"""Scores of a rollout, on plain arrays. NaN in a recording marks a gap, which is left out."""

import numpy as np


def _mean(values: np.ndarray, recorded: np.ndarray) -> float:
    """A NaN that comes from the simulation, and not from a gap, shows in the result."""
    return float(values[recorded].mean()) if recorded.any() else float("nan")


def rmse_mm(marker: np.ndarray, target: np.ndarray, recorded_axes: np.ndarray) -> float:
    """Root mean square error per recorded axis; the arrays are [time, markers, 3]."""
    return 1000 * _mean((marker - target) ** 2, ~np.isnan(target) & recorded_axes) ** 0.5


def distance_mm(marker: np.ndarray, target: np.ndarray) -> float:
    """Mean Euclidean distance from marker to target."""
    return 1000 * _mean(np.linalg.norm(marker - target, axis=-1), ~np.isnan(target).any(-1))


def neural_fit(hidden: np.ndarray, neurons: np.ndarray) -> float:
    """Variance-weighted R² of the first N units, as they are, against the N neurons."""
    rows = ~np.isnan(neurons).any(-1)
    recorded, units = neurons[rows], hidden[rows, : neurons.shape[-1]]
    return float(1 - np.mean((units - recorded) ** 2) / recorded.var(0).mean())
