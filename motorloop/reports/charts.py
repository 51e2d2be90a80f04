"""The figures that only the report has: learning curves, settings, muscles and experiments."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from motorloop.evaluation.scores import mean_rmse_mm, worst_first
from motorloop.reports.posing import Rollout, flattest_axis

Log = list[dict[str, Any]]
CURVES = {
    "rmse_mm": "Worst training RMSE (mm)",
    "test_rmse_mm": "Worst test RMSE (mm)",
    "return": "Return",
    "success": "Success",
    "embedding_r2": "R² of displacements on embeddings",
    "task/distance_mm": "Distance while training (mm)",
    "task/excitation": "Mean command",
}
SHOWN_MUSCLES, SHOWN_CONDITIONS, SHOWN_LESIONS, MAX_LEGEND_ENTRIES = 6, 6, 40, 12
SHOWN_SETTINGS, MAX_TICKS = 5, 8
LEGEND_LETTERS, ROOMY_PANELS = 160, 5  # as many as fit across a figure


def names_as_text() -> AbstractContextManager[None]:
    """Names come from users' files, where a dollar sign is not mathematics."""
    return matplotlib.rc_context({"text.parse_math": False})


def _panels(count: int, height: float = 3.2) -> tuple[Figure, Any]:
    figure = Figure(figsize=(13, height), layout="constrained")
    panels = figure.subplots(1, count, squeeze=False)[0]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def learning_curves(
    logs: dict[str, Log], changes: Sequence[int] = (), titles: dict[str, str] = CURVES
) -> Figure:
    """`changes` are the steps at which the action set changed."""
    logged = [key for key in titles if any(key in row for log in logs.values() for row in log)]
    figure, panels = _panels(max(1, len(logged)))
    for axes, key in zip(panels, logged, strict=False):
        for name, log in logs.items():
            points = np.array([(row["step"], row[key]) for row in log if key in row], float)
            axes.plot(*points.reshape(-1, 2).T, ".-", markersize=3, linewidth=1, label=name)
        for step in changes:
            axes.axvline(step, color="0.5", linestyle="--", linewidth=1)
        axes.set(
            title=titles[key], xlabel="control steps", yscale="log" if "mm" in key else "linear"
        )
        if len(logged) > ROOMY_PANELS:
            axes.title.set_fontsize("small")
        axes.ticklabel_format(axis="x", scilimits=(0, 3))
        # The usual labels of a logarithmic axis are mathematics, which is turned off.
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(LogFormatter() if "mm" in key else "")
    if changes:
        figure.supxlabel("Dashed lines mark changes of the action set", fontsize="medium")
    if 1 < len(logs) <= MAX_LEGEND_ENTRIES:
        # Given outright, since a legend would skip any name that starts with an underscore.
        lines = panels[0].lines[: len(logs)]
        names, columns = (
            list(logs)[: len(lines)],
            max(1, LEGEND_LETTERS // (8 + max(map(len, logs)))),
        )
        figure.legend(lines, names, loc="outside upper center", ncols=columns, fontsize="small")
    return figure


def against_settings(rows: Sequence[dict[str, Any]], score: str, title: str) -> Figure:
    """A panel for each swept key, with a line for each combination of the others.

    `rows` are those of `sweep.json`. Bars span the seeds.
    """
    keys = list(rows[0]["values"])[:SHOWN_SETTINGS]
    figure, panels = _panels(len(keys))
    for axes, key in zip(panels, keys, strict=True):
        values = list(dict.fromkeys(row["values"][key] for row in rows))
        # Evenly spaced, since swept values are often a zero and then powers of ten.
        values = sorted(values) if all(isinstance(x, float) for x in values) else values
        lines: dict[str, list[tuple[float, ...]]] = {}
        for row in (row for row in rows if row.get(score)):
            others = (f"{k}={_label(x)}" for k, x in row["values"].items() if k != key)
            point = values.index(row["values"][key]), *map(row[score].get, ("mean", "min", "max"))
            lines.setdefault(" ".join(others), []).append(point)
        for label, points in lines.items():
            place, mean, low, high = np.array(sorted(points)).T
            bars = np.abs([mean - low, high - mean])
            axes.errorbar(place, mean, bars, fmt=".-", linewidth=1, capsize=2, label=label)
        ticks = range(0, len(values), -(-len(values) // MAX_TICKS))
        axes.set_xticks(ticks, [_label(values[tick]) for tick in ticks], fontsize="small")
        axes.set_xlabel(key)
        if 1 < len(lines) <= MAX_LEGEND_ENTRIES:
            axes.legend(fontsize="x-small")
    panels[0].set_ylabel(title)
    return figure


def _label(value: float | str) -> str:
    return f"{value:g}" if isinstance(value, float) else f"{value:.20}"


def muscle_traces(rollouts: dict[str, Rollout]) -> Figure:
    shown = dict(list(rollouts.items())[:: -(-len(rollouts) // SHOWN_CONDITIONS)])
    activity = {name: rollout["activation"][rollout["scored"]] for name, rollout in shown.items()}
    muscles = np.argsort(-np.nan_to_num(np.vstack(list(activity.values()))).var(0))[:SHOWN_MUSCLES]
    figure, panels = _panels(len(muscles))
    for axes, muscle in zip(panels, muscles, strict=True):
        for name, rollout in shown.items():
            time = rollout["time"][rollout["scored"]]
            axes.plot(time - time[0], activity[name][:, muscle], linewidth=1, label=name)
        axes.set(title=str(rollout["muscle_names"][muscle]), xlabel="time (s)")
    figure.suptitle("Activation of the muscles that vary most")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return figure


def against_baseline(changed: Sequence[Rollout], baseline: Sequence[Rollout]) -> Figure:
    figure, (paths, errors) = _panels(2, height=3.6)
    across, up = (axis for axis in range(3) if axis != flattest_axis(baseline))
    for rollouts, grey in ((baseline, "0.75"), (changed, None)):
        for index, rollout in enumerate(rollouts):
            marker, style = 1000 * rollout["marker"], {"color": grey or f"C{index}", "linewidth": 1}
            paths.plot(marker[..., across], marker[..., up], **style)
            miss = np.fmax.reduce(np.linalg.norm(marker - 1000 * rollout["target"], axis=-1), -1)
            errors.plot(rollout["time"], miss, **style)
    paths.set(
        title="Paths; baseline in grey", xlabel=f"{'xyz'[across]} (mm)", ylabel=f"{'xyz'[up]} (mm)"
    )
    paths.set_aspect("equal", "datalim")
    errors.set(title="Distance from target (mm)", xlabel="time (s)", ylim=0)
    return figure


def lesion_effects(lesions: dict[str, Any], baseline: float) -> Figure:
    worst = worst_first(lesions)[:SHOWN_LESIONS]
    errors = {name: mean_rmse_mm(conditions) for name, conditions in lesions.items()}
    figure, (axes,) = _panels(1, height=3.6)
    axes.bar(range(len(worst)), [errors[name] for name in worst])
    axes.axhline(baseline, color="0.3", linestyle="--", label="baseline")
    labels = [name + " (diverged)" * bool(np.isnan(errors[name])) for name in worst]
    axes.set_xticks(range(len(worst)), labels, rotation=90)
    axes.set(title=f"The {len(worst)} worst of {len(errors)} lesions", ylabel="mean RMSE (mm)")
    axes.legend()
    return figure
