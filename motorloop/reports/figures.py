"""The figure that every evaluation leaves: paths, and errors and muscle activity or returns."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imsave

from motorloop.evaluation.sampling import pick_from
from motorloop.reports.charts import MAX_LEGEND_ENTRIES
from motorloop.runs.folder import write_atomically
from motorloop.runs.rollouts import Evaluation

DRAWN_TRIALS = 30
MAX_MUSCLE_LABELS = 45
MAX_COLUMNS = 2000  # of a picture of activity; Matplotlib takes far more memory than the array
SHOWN_EPISODES = 40
PICTURE_WIDTH = 1100  # small pictures are enlarged to about this
Rollout = dict[str, Any]

Box = Sequence[Sequence[float]]  # its lowest and highest corners


def _draw_paths(axes: Axes, rollouts: Sequence[Rollout]) -> None:
    """Seen along the world axis in which the targets move least."""
    targets = np.concatenate([rollout["target"] for rollout in rollouts])
    across, up = np.sort(np.argsort(np.ma.masked_invalid(targets).var(0).sum(0))[1:])
    for index, rollout in enumerate(rollouts):
        target, marker = (1000 * rollout[name][rollout["scored"]] for name in ("target", "marker"))
        axes.plot(target[..., across], target[..., up], color="0.85", linewidth=5, zorder=1)
        axes.plot(marker[..., across], marker[..., up], color=f"C{index}", linewidth=1)
    markers = rollouts[0]["marker_names"]
    axes.set(xlabel=f"{'xyz'[across]} (mm)", ylabel=f"{'xyz'[up]} (mm)")
    axes.set_title(f"Path of {markers[0] if len(markers) == 1 else 'markers'}; target in grey")
    axes.set_aspect("equal", "datalim")


def _draw_errors(axes: Axes, evaluation: Evaluation) -> None:
    for index, (name, rollout) in enumerate(evaluation.rollouts.items()):
        miss = np.fmax.reduce(np.linalg.norm(rollout["marker"] - rollout["target"], axis=-1), -1)
        scores = evaluation.metrics["conditions"][name]
        label = f"{name} ({scores['split']}): {np.float64(scores['rmse_mm']):.2f} mm"
        axes.plot(rollout["time"], 1000 * miss, f"C{index}", linewidth=1, label=label)
    axes.set(xlabel="time (s)", ylabel="distance of the worst marker (mm)", title="Error", ylim=0)
    if (count := len(evaluation.metrics["conditions"])) > len(evaluation.rollouts):
        axes.set_title(f"Error in {len(evaluation.rollouts)} of {count:,} conditions")
    if len(evaluation.rollouts) <= MAX_LEGEND_ENTRIES:
        axes.legend(title="RMSE", fontsize="small")


def _draw_activity(axes: Axes, name: str, rollout: Rollout) -> None:
    muscles, time = rollout["muscle_names"], rollout["time"][rollout["scored"]]
    period = np.diff(rollout["time"]).max(initial=1e-6)
    span = (time[0], time[-1] + period, len(muscles) - 0.5, -0.5)
    activity = rollout["activation"][rollout["scored"]][:: -(-len(time) // MAX_COLUMNS)].T
    image = axes.imshow(activity, aspect="auto", extent=span, cmap="magma", interpolation="nearest")
    labelled = range(0, len(muscles), -(-len(muscles) // MAX_MUSCLE_LABELS))
    axes.set_yticks(labelled, [muscles[index] for index in labelled], fontsize="x-small")
    axes.set(xlabel="time (s)", title=f"Muscle activity in {name}")
    axes.figure.colorbar(image, label="activation")


def draw_tracking(evaluation: Evaluation, path: Path) -> None:
    evaluation = evaluation._replace(rollouts=pick_from(evaluation.rollouts, DRAWN_TRIALS))
    # Names come from users' files, where a dollar sign is not mathematics.
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(16, 5.5), layout="constrained")
        paths, errors, activity = figure.subplots(1, 3)
        _draw_paths(paths, list(evaluation.rollouts.values()))
        _draw_errors(errors, evaluation)
        _draw_activity(activity, *next(iter(evaluation.rollouts.items())))
        figure.savefig(path, dpi=100)


def draw_episodes(episodes: dict[str, np.ndarray], path: Path, walls: Sequence[Box] = ()) -> None:
    """Returns and, where the task describes a `position` in two or more dimensions, its paths."""
    position = episodes.get("position", np.zeros(()))
    has_paths = position.ndim == 3 and position.shape[-1] > 1
    figure = Figure(figsize=(11, 5), layout="constrained")
    panels = figure.subplots(1, 1 + has_paths, squeeze=False)[0]
    returns = episodes["reward"].sum(1)
    panels[-1].hist(returns[np.isfinite(returns)], bins=20)
    panels[-1].set(xlabel="return", ylabel="episodes")
    if has_paths:
        plane = np.sort(np.argsort(np.nanvar(position, (0, 1)))[-2:])
        for track, success in zip(position[:SHOWN_EPISODES], episodes["success"], strict=False):
            panels[0].plot(*track[:, plane].T, "C0" if success else "C3", linewidth=0.7, alpha=0.6)
        for (left, bottom), (right, top) in walls:
            panels[0].fill_between((left, right), bottom, top, color="0.6", linewidth=0)
        if "goal" in episodes:
            panels[0].plot(*episodes["goal"][:SHOWN_EPISODES, -1, plane].T, "k*")
        across, up = (f"world {'xyz'[axis]}" if axis < 3 else "" for axis in plane)
        panels[0].set(title="Paths; failures in red", xlabel=across, ylabel=up)
        panels[0].set_aspect("equal", "datalim")
    figure.savefig(path, dpi=100)


def draw_evaluation(evaluation: Evaluation, folder: Path, walls: Sequence[Box] = ()) -> None:
    """Its figure, and the learner's pictures with their captions in `pictures.json`."""
    if "marker_distance_mm" in evaluation.metrics:
        draw_tracking(evaluation, folder / "tracking.png")
    elif evaluation.rollouts:
        draw_episodes(evaluation.rollouts["test"], folder / "episodes.png", walls)
    captions = {}
    for name, (title, caption, pixels, _) in evaluation.pictures.items():
        zoom = max(1, PICTURE_WIDTH // pixels.shape[1])
        imsave(folder / f"{name}.png", pixels.repeat(zoom, 0).repeat(zoom, 1))
        captions[name] = {"title": title, "caption": caption}
    if captions:
        write_atomically(folder / "pictures.json", json.dumps(captions, indent=2) + "\n")
