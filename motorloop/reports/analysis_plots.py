"""Figures, drawn from nothing but what `analysis.json` holds."""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from motorloop.evaluation.scores import MOST_LISTED, over_conditions

Result = dict[str, Any]

TITLES = {
    "ridge": "Ridge R², held out",
    "cca": "CCA, in-sample",
    "cca_cross_validated": "CCA, held out",
    "procrustes": "Procrustes (lower is closer)",
    "procrustes_3": "Procrustes, 3 components",
}
MAX_LEGEND_ENTRIES = 10
MAX_EXAMPLE_CONDITIONS = 6


def _panels(columns: int, rows: int = 1, height: float = 3.4, **shared: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(max(6, min(3.6 * columns, 14)), height * rows), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False, **shared)
    for axes in panels.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _colours(result: Result) -> dict[str, str]:
    return {name: f"C{index}" for index, name in enumerate(result["conditions"])}


def _legend(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    if 0 < len(labels) <= MAX_LEGEND_ENTRIES:
        columns = max(1, int(10 * figure.get_figwidth()) // (max(map(len, labels)) + 8))
        figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)


def _draw_dots(axes: Axes, scores: Result, result: Result) -> None:
    """One for each condition, hollow if the neural penalty saw it."""
    for name, colour in _colours(result).items():
        about = result["conditions"][name]
        values = [row.get(name, np.nan) for row in scores.values()]
        if not np.isnan(values).all():
            seen = about["seen_by_neural_penalty"]
            style: Any = {"color": colour, "markerfacecolor": "none" if seen else colour}
            label = f"{name} (seen by the neural penalty)" if seen else name
            axes.plot(values, "o" if about["split"] == "train" else "D", label=label, **style)


def _draw_scores(axes: Axes, scores: Result, result: Result) -> None:
    """Dots or, for many conditions, a box of their quartiles; and a bar at the mean."""
    if len(result["conditions"]) <= MOST_LISTED:
        _draw_dots(axes, scores, result)
    else:
        columns = [list(row.values()) for row in scores.values()]
        axes.boxplot(columns, positions=range(len(scores)), whis=(0, 100), manage_ticks=False)
    means = [np.mean(list(row.values())) for row in scores.values()]
    axes.plot(means, "_", color="black", markersize=24, label="mean")
    axes.set_xticks(range(len(scores)), list(scores), rotation=30, ha="right")
    axes.set_xlim(-0.5, len(scores) - 0.5)


def _scores(scores: Result, result: Result, title: str, ceiling: Result | None = None) -> Figure:
    present = [key for key in TITLES if scores.get(key)]
    figure, (panels,) = _panels(len(present), height=4.4)
    for axes, key in zip(panels, present, strict=True):
        _draw_scores(axes, scores[key], result)
        axes.set_title(TITLES[key], fontsize="medium")
        if key == "ridge" and ceiling:
            axes.axhline(float(np.mean(list(ceiling.values()))), ls="--", label="noise ceiling")
    figure.suptitle(title)
    _legend(figure, panels[0])
    return figure


def _recorded_traces(traces: Result, result: Result, channel: str, source: str) -> Figure:
    figure, (panels,) = _panels(len(traces["channels"]), height=3.2)
    colours = _colours(result)
    for index, axes in enumerate(panels):
        for name in list(traces["values"])[:MAX_EXAMPLE_CONDITIONS]:
            values = np.array(traces["values"][name])[:, index]
            progress = np.linspace(0, 1, len(values))
            axes.plot(progress, values, colours[name], linewidth=1.2, label=name)
            if name in traces["predicted"]:
                predicted = np.array(traces["predicted"][name])[:, index]
                axes.plot(progress, predicted, colours[name], linestyle="--", linewidth=0.8)
        axes.set(title=f"{channel} {traces['channels'][index]}", xlabel="share of the movement")
    dashed = f"; dashed, predicted from the {source} with the condition held out"
    figure.suptitle(f"The {channel}s that vary most{dashed if traces['predicted'] else ''}")
    _legend(figure, panels[0])
    return figure


def _units(result: Result) -> Figure:
    traces, window = result["traces"]["units"], result["window"]
    figure, (panels,) = _panels(len(traces["channels"]), height=3.2)
    colours = _colours(result)
    for index, axes in enumerate(panels):
        for name, values in traces["values"].items():
            start, end = window["seconds"][name]
            time = np.linspace(start, end, len(values))
            axes.plot(time, np.array(values)[:, index], colours[name], linewidth=1.2, label=name)
        axes.set(title=f"unit {traces['channels'][index]}", xlabel="time (s)")
    figure.suptitle(f"The units that vary most ({window['kind']})")
    _legend(figure, panels[0])
    return figure


def _plane(points: Any) -> np.ndarray:
    """The first two coordinates, first; activity of rank 1 gets a flat second one."""
    return np.pad(np.atleast_2d(points), ((0, 0), (0, 1))).T[:2]


def _draw_paths(axes: Axes, paths: Result, result: Result, axis: str) -> None:
    colours = _colours(result)
    for name, path in paths.items():
        axes.plot(*_plane(path), color=colours[name], linewidth=1.2, label=name)
        axes.plot(*_plane(path[0]), ".", color=colours[name])
    axes.set(xlabel=f"{axis} 1", ylabel=f"{axis} 2")
    axes.set_aspect("equal", "datalim")


def _population(result: Result) -> Figure:
    figure, ((variance, paths, rotation, tangling),) = _panels(4, height=4.2)
    if "pca" in result:
        cumulative = np.cumsum(result["pca"]["variance"])
        variance.plot(np.arange(1, len(cumulative) + 1), cumulative, ".-", color="black")
        variance.set(title="Variance explained", xlabel="components", ylim=(0, 1.02))
        variance.locator_params("x", integer=True)
        _draw_paths(paths, result["pca"]["projections"], result, "PC")
        paths.set_title(f"PCA ({result['window']['kind']})")
    if fit := result.get("jpca"):
        _draw_paths(rotation, fit["projections"], result, "jPC")
        rotation.set_title(f"jPCA: {fit['frequencies_hz'][0]:.2f} Hz, R² {fit['rotation_r2']:.2f}")
    if "tangling" in result:
        _draw_scores(tangling, result["tangling"], result)
        tangling.set(title="Tangling, 90th percentile", ylabel="1/s²", ylim=0)
    variance.set_visible("pca" in result)
    paths.set_visible("pca" in result)
    rotation.set_visible("jpca" in result)
    tangling.set_visible("tangling" in result)
    _legend(figure, paths)
    return figure


def _fixed_points(result: Result) -> Figure:
    figure, ((places, spectrum),) = _panels(2, height=4.6)
    _draw_paths(places, result.get("pca", {}).get("projections", {}), result, "PC")
    circle = np.exp(np.linspace(0, 2j * np.pi, 200))
    spectrum.plot(circle.real, circle.imag, color="0.7", linewidth=1)
    colours = _colours(result)
    for name, points in result["fixed_points"].items():
        colour = colours.get(name, "black")
        for point in points:
            marker = "*" if point["stable"] else "X"
            places.plot(*_plane(point["projection"]), marker, color=colour, markersize=11)
            spectrum.plot(*_plane(point["eigenvalues"]), ".", color=colour, markersize=3)
    places.set_title("Fixed points: ★ stable, × unstable")
    spectrum.set(title="Their eigenvalues", xlabel="real", ylabel="imaginary")
    spectrum.set_aspect("equal", "datalim")
    _legend(figure, places)
    return figure


def _seeds(settings: list[Result]) -> Figure:
    figure, panels = _panels(3, len(settings), height=3, sharey="col")
    for row, setting in zip(panels, settings, strict=True):
        for axes, key in zip(row, ("ridge", "cca_cross_validated", "procrustes"), strict=True):
            models = {k: over_conditions(row) for k, row in setting.get(key, {}).items()}
            names = list(next(iter(models.values()), ()))
            for index, name in enumerate(names):
                mean, low, high = (
                    np.array([scores[name][part] for scores in models.values()])
                    for part in ("mean", "min", "max")
                )
                places = np.arange(len(models)) + 0.6 * ((index + 0.5) / len(names) - 0.5)
                seen = name in setting["seen_by_neural_penalty"]
                face = "none" if seen else f"C{index}"
                axes.vlines(places, low, high, f"C{index}")
                axes.plot(places, mean, f"oC{index}", markerfacecolor=face, ms=4, label=name)
            axes.set_xticks(range(len(models)), list(models), rotation=30, ha="right")
            axes.set_title(f"{setting['setting']}\n{TITLES[key]}".strip(), fontsize="medium")
    figure.suptitle("Mean and range over seeds; hollow where the neural penalty saw the condition")
    _legend(figure, panels[0, 0])
    return figure


def _drawn(result: Result) -> dict[str, Figure]:
    if "settings" in result:
        scored = [setting for setting in result["settings"] if setting.get("ridge")]
        return {"seeds": _seeds(scored[:MAX_LEGEND_ENTRIES])} if scored else {}
    drawn, traces = {}, result["traces"]
    if "neurons" in traces:
        title = "Units against recorded neurons, beside the nulls"
        drawn["scores"] = _scores(result, result, title, result.get("noise_ceiling"))
        drawn["neurons"] = _recorded_traces(traces["neurons"], result, "neuron", "units")
    if "emg" in traces:
        title = "Muscle activation against recorded EMG, beside the nulls"
        drawn["emg_scores"] = _scores(result["emg"], result, title)
        drawn["emg"] = _recorded_traces(traces["emg"], result, "EMG channel", "muscles")
    if "pca" in result:
        drawn["units"] = _units(result)
    if result.keys() & {"pca", "jpca", "tangling"}:
        drawn["population"] = _population(result)
    if "fixed_points" in result:
        drawn["fixed_points"] = _fixed_points(result)
    return drawn


def figures(result: Result) -> dict[str, Figure]:
    """Every figure that a result of `analyze`, or a loaded `analysis.json`, has the data for."""
    # Names come from users' files, where a dollar sign is not mathematics.
    with matplotlib.rc_context({"text.parse_math": False}):
        return _drawn(result)


def save_figures(result: Result, folder: Path) -> None:
    (folder / "analysis").mkdir(exist_ok=True)
    for outdated in (folder / "analysis").glob("*.png"):
        outdated.unlink()
    for name, figure in figures(result).items():
        figure.savefig(folder / "analysis" / f"{name}.png", dpi=90)
