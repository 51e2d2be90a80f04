"""Scores of a rollout, on plain arrays. NaN in a recording marks a gap, which is left out."""

from collections.abc import Iterator
from typing import Any

import numpy as np

SCORE_TITLES = {
    "rmse_mm": "RMSE (mm)",
    "distance_mm": "distance (mm)",
    "rmse_deg": "RMSE (°)",
    "hold_mm": "before go (mm)",
    "final_mm": "at the end (mm)",
    "neural_fit": "neural fit R²",
    "return": "return",
    "success": "success",
}
SPREAD_TITLES = {
    "train_rmse_mm": "worst training RMSE (mm)",
    "test_rmse_mm": "worst test RMSE (mm)",
    "test_return": "return",
    "test_success": "success",
}


def headline(row: dict[str, float]) -> str:
    """Of a row of the log; empty if it has no evaluation."""
    if "rmse_mm" in row:
        error = row.get("robust_rmse_mm", row["rmse_mm"])
        aside = f" (worst condition {row['rmse_mm']:.2f} mm)" * (error != row["rmse_mm"])
        return f"error {error:.2f} mm{aside}" if np.isfinite(error) else "diverged"
    return f"return {row['return']:.1f}, success {row['success']:.0%}" if "return" in row else ""


def _mean(values: np.ndarray, recorded: np.ndarray) -> float:
    """A NaN that comes from the simulation, and not from a gap, shows in the result."""
    return float(values[recorded].mean()) if recorded.any() else float("nan")


def rmse_mm(marker: np.ndarray, target: np.ndarray, recorded_axes: np.ndarray) -> float:
    """Root mean square error per recorded axis; the arrays are [time, markers, 3]."""
    return 1000 * _mean((marker - target) ** 2, ~np.isnan(target) & recorded_axes) ** 0.5


def distance_mm(marker: np.ndarray, target: np.ndarray) -> float:
    """Mean Euclidean distance from marker to target."""
    return 1000 * _mean(np.linalg.norm(marker - target, axis=-1), ~np.isnan(target).any(-1))


def rmse_deg(angles: np.ndarray, target: np.ndarray) -> float:
    """Root mean square error of hinge joints, from radians."""
    return float(np.degrees(_mean((angles - target) ** 2, ~np.isnan(target)) ** 0.5))


def neural_fit(hidden: np.ndarray, neurons: np.ndarray) -> float:
    """Variance-weighted R² of the first N units, as they are, against the N neurons."""
    rows = ~np.isnan(neurons).any(-1)
    recorded, units = neurons[rows], hidden[rows, : neurons.shape[-1]]
    return float(1 - np.mean((units - recorded) ** 2) / recorded.var(0).mean())


def trial_scores(marker: np.ndarray, target: np.ndarray, go_row: int | None) -> dict[str, float]:
    """The furthest that a marker strays before the go cue, if any, and its distance at the end."""
    miss = 1000 * np.linalg.norm(marker - target, axis=-1).max(-1)
    return {"hold_mm": float(miss[:go_row].max(initial=0)), "final_mm": float(miss[-1])}


def mean_rmse_mm(conditions: dict[str, Any]) -> float:
    """Over the conditions of a `metrics.json`; NaN if one diverged."""
    return float(np.array([scores["rmse_mm"] for scores in conditions.values()], float).mean())


def largest_shift_mm(conditions: dict[str, Any]) -> float:
    """Over the conditions of an experiment's `metrics.json`; NaN if one diverged."""
    return float(np.array([scores["shift_mm"] for scores in conditions.values()], float).max())


def worst_first(lesions: dict[str, Any]) -> list[str]:
    return sorted(lesions, key=lambda name: -np.nan_to_num(mean_rmse_mm(lesions[name]), nan=np.inf))


def spread_tables(
    analysis: dict[str, Any], key: str, title: str
) -> Iterator[tuple[list[str], list[list[str]]]]:
    """Headers and rows of one score, as mean ± SD over seeds, for each setting of a sweep."""
    for setting in analysis.get("settings", []):
        if models := setting.get(key):
            rows = [
                [name + "*" * (name in setting["seen_by_neural_penalty"])]
                + [
                    f"{row[name]['mean']:.3f} ± {row[name]['sd'] or 0:.3f}"
                    for row in models.values()
                ]
                for name in next(iter(models.values()))
            ]
            yield [f"{title} {setting['setting']}".strip(), *models], rows
