"""Scores of a rollout, on plain arrays. NaN in a recording marks a gap, which is left out."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

UPRIGHT = "upright_seconds"
SCORE_TITLES = {
    "rmse_mm": "RMSE (mm)",
    "distance_mm": "distance (mm)",
    "rmse_deg": "RMSE (°)",
    UPRIGHT: "upright (s)",
    "speed": "speed (m/s)",
    "vertical_force_error": "force error (weights)",
    "cost_of_transport": "cost (J/kg/m)",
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
MOST_LISTED = 30  # conditions; a table of more shows only their quartiles
QUARTILES = {"lowest": 0, "lower quartile": 25, "median": 50, "upper quartile": 75, "highest": 100}
WORST_LISTED = 5


def quartiles(values: Sequence[float | None]) -> dict[str, float]:
    """Of those that are numbers."""
    numbers = np.array(values, float)
    numbers = numbers[np.isfinite(numbers)]
    found = np.percentile(numbers if numbers.size else [np.nan], list(QUARTILES.values()))
    return dict(zip(QUARTILES, found.tolist(), strict=True))


def condensed(scores: Mapping[str, Any]) -> Mapping[str, Any]:
    """`{condition: score}` or, if there are too many to list, their quartiles."""
    return scores if len(scores) <= MOST_LISTED else quartiles(list(scores.values()))


def condensed_conditions(conditions: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Those of a `metrics.json` or, if they are many, each split's median and its worst few."""
    if len(conditions) <= MOST_LISTED:
        return list(conditions.items())
    rows = []
    for split in dict.fromkeys(row["split"] for row in conditions.values()):
        own = {name: row for name, row in conditions.items() if row["split"] == split}
        keys = [key for key in SCORE_TITLES if any(key in row for row in own.values())]
        medians = {k: quartiles([row.get(k) for row in own.values()])["median"] for k in keys}
        errors = np.array([row["rmse_mm"] for row in own.values()], float)
        order, names = np.argsort(-np.nan_to_num(errors, nan=np.inf), kind="stable"), list(own)
        rows.append((f"median of {len(own):,}", {"split": split, **medians}))
        rows += [(f"worst: {names[index]}", own[names[index]]) for index in order[:WORST_LISTED]]
    return rows


def over_conditions(spreads: dict[str, Any]) -> dict[str, Any]:
    """Each condition's spread over seeds or, if they are many, the median of each statistic."""
    if len(spreads) <= MOST_LISTED:
        return spreads
    parts = next(iter(spreads.values()))
    medians = {part: quartiles([row[part] for row in spreads.values()])["median"] for part in parts}
    return {f"median of {len(spreads):,}": medians | {"sd": np.nan_to_num(medians["sd"])}}


def headline(row: dict[str, float]) -> str:
    """Of a row of the log; empty if it has no evaluation."""
    if "rmse_mm" in row:
        error = row.get("robust_rmse_mm", row["rmse_mm"])
        aside = f" (worst condition {row['rmse_mm']:.2f} mm)" * (error != row["rmse_mm"])
        diverged = "diverged" + " before training" * (row.get("step") == 0)
        return f"error {error:.2f} mm{aside}" if np.isfinite(error) else diverged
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


def r_squared(actual: np.ndarray, predicted: np.ndarray) -> float:
    """Each channel's R², weighted by its variance."""
    spread = actual - actual.mean(0, dtype=float)
    return float(1 - np.sum((actual - predicted) ** 2) / np.sum(spread**2))


def neural_fit(hidden: np.ndarray, neurons: np.ndarray) -> float:
    """Variance-weighted R² of the first N units, as they are, against the N neurons."""
    rows = ~np.isnan(neurons).any(-1)
    return r_squared(neurons[rows], hidden[rows, : neurons.shape[-1]])


def trial_scores(marker: np.ndarray, target: np.ndarray, go_row: int | None) -> dict[str, float]:
    """The furthest that a marker strays before the go cue, if any, and its distance at the end."""
    miss = 1000 * np.fmax.reduce(np.linalg.norm(marker - target, axis=-1), -1)
    return {"hold_mm": float(miss[:go_row].max(initial=0)), "final_mm": float(miss[-1])}


def mean_rmse_mm(conditions: dict[str, Any]) -> float:
    """Over the conditions of a `metrics.json`; NaN if one diverged."""
    return float(np.array([scores["rmse_mm"] for scores in conditions.values()], float).mean())


def largest_shift_mm(conditions: dict[str, Any]) -> float:
    """Over the conditions of an experiment's `metrics.json`; NaN if one diverged."""
    return float(np.array([scores["shift_mm"] for scores in conditions.values()], float).max())


def worst_first(lesions: dict[str, Any]) -> list[str]:
    return sorted(lesions, key=lambda name: -np.nan_to_num(mean_rmse_mm(lesions[name]), nan=np.inf))


def spread(values: list[Any]) -> dict[str, Any]:
    """Nested dicts of numbers, merged into one with the statistics of each number."""
    if isinstance(values[0], dict):
        keys = dict.fromkeys(key for value in values for key in value)
        found = {key: [v[key] for v in values if v.get(key) is not None] for key in keys}
        return {key: spread(present) for key, present in found.items() if present}
    return {
        "mean": statistics.mean(values),
        "sd": statistics.stdev(values) if len(values) > 1 else None,
        "min": min(values),
        "max": max(values),
        "n": len(values),
    }


def mean_and_sd(spread: dict[str, Any], digits: int) -> str:
    """One seed has no deviation, which `sweep.json` stores as 0 and `analysis.json` as null."""
    mean, has_seeds = f"{spread['mean']:.{digits}f}", spread["sd"] or spread.get("n", 1) > 1
    return f"{mean} ± {spread['sd']:.{digits}f}" if has_seeds else mean


def spread_tables(
    analysis: dict[str, Any], key: str, title: str
) -> Iterator[tuple[list[str], list[list[str]]]]:
    """Headers and rows of one score, as mean ± SD over seeds, for each setting of a sweep."""
    for setting in analysis.get("settings", []):
        if models := {k: over_conditions(row) for k, row in (setting.get(key) or {}).items()}:
            rows = [
                [name + "*" * (name in setting["seen_by_neural_penalty"])]
                + [mean_and_sd(row[name], 3) for row in models.values()]
                for name in next(iter(models.values()))
            ]
            yield [f"{title} {setting['setting']}".strip(), *models], rows
