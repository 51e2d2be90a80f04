"""What drove a curious agent over training, and a map of where any agent went."""

import json

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import LogFormatter

from mjx_envs.tasks.exploration_settings import Territory
from motorloop.reports import charts
from motorloop.reports.markup import Html, image
from motorloop.runs.folder import RunFolder
from motorloop.runs.log import read_log

MOST_MAPS = 12
TERMS = {
    "term/reward": "Reward for a replayed step",
    "term/curiosity": "Curiosity bonus",
    "term/entropy": "Entropy bonus",
}
MODEL = {
    "model/error": "Prediction error",
    "model/information_gain": "Information gain",
    "model/weight_change": "KL of an update's Bayesian weights",
}


def visit_map(visits: np.ndarray, territory: Territory, title: str) -> Figure:
    figure = Figure(figsize=(7, 5.5), layout="constrained")
    axes, ((left, bottom), (right, top)) = figure.subplots(), territory.area
    extent, scale = (left, right, bottom, top), LogNorm(1, max(10, visits.max()))
    drawn = axes.imshow(
        np.ma.masked_equal(visits, 0), "YlOrRd", scale, origin="lower", extent=extent
    )
    bar = figure.colorbar(drawn, label="steps of training spent there", format="{x:g}")
    bar.ax.yaxis.set_minor_formatter(LogFormatter())
    for (left, bottom), (right, top) in territory.walls:
        axes.fill_between((left, right), bottom, top, color="0.7", linewidth=0)
    for name, place, radius in territory.landmarks:
        axes.add_patch(Circle(place, radius, fill=False, color="C0"))
        axes.text(*place, name, ha="center", va="center", fontsize="small", color="C0")
    axes.set(xlabel=f"x, {territory.units}", ylabel=f"y, {territory.units}")
    axes.set_title(title, parse_math=False)
    return figure


def _curves(runs: dict[str, RunFolder]) -> list[Html]:
    logs = {name: read_log(run) for name, run in runs.items()}
    if not any("term/curiosity" in row for log in logs.values() for row in log):
        return []
    return [
        image(charts.learning_curves(logs, titles=TERMS), "bonuses"),
        image(charts.learning_curves(logs, titles=MODEL), "forward model"),
    ]


def sections(runs: dict[str, RunFolder], settings: dict[str, list[str]]) -> list[Html]:
    """Each of the first `settings` has one map, summed over the runs that it names."""
    parts = _curves(runs)
    for setting, names in list(settings.items())[:MOST_MAPS]:
        mapped = [runs[name] for name in names if runs[name].visits.is_file()]
        if mapped and (territory := mapped[0].read_config().task.mapped_territory):
            visits = np.sum([json.loads(run.visits.read_bytes()) for run in mapped], 0)
            parts.append(image(visit_map(visits, territory, setting), "visits"))
    return parts
