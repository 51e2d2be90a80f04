"""The figure that every evaluation leaves: paths, and errors and muscle activity or returns."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mjx_envs.senses.channels import BodyIndex

if TYPE_CHECKING:
    from motorloop.evaluation.tracking import Outcome

MAX_LEGEND_ENTRIES = 12
MAX_MUSCLE_LABELS = 45
SHOWN_EPISODES = 40

Box = Sequence[Sequence[float]]  # its lowest and highest corners


def _draw_paths(axes: Axes, outcomes: Sequence["Outcome"], markers: Sequence[str]) -> None:
    """Seen along the world axis in which the targets move least."""
    targets = np.concatenate([outcome.arrays["target"] for outcome in outcomes])
    across, up = np.sort(np.argsort(np.nanvar(targets, 0).sum(0))[1:])
    for index, outcome in enumerate(outcomes):
        target, marker = (
            1000 * outcome.arrays[name][outcome.scored] for name in ("target", "marker")
        )
        axes.plot(target[..., across], target[..., up], color="0.85", linewidth=5, zorder=1)
        axes.plot(marker[..., across], marker[..., up], color=f"C{index}", linewidth=1)
    shown = markers[0] if len(markers) == 1 else "markers"
    axes.set(xlabel=f"{'xyz'[across]} (mm)", ylabel=f"{'xyz'[up]} (mm)")
    axes.set_title(f"Path of {shown}; target in grey")
    axes.set_aspect("equal", "datalim")


def _draw_errors(axes: Axes, outcomes: Sequence["Outcome"], period: float) -> None:
    for index, outcome in enumerate(outcomes):
        miss = np.linalg.norm(outcome.arrays["marker"] - outcome.arrays["target"], axis=-1).max(-1)
        label = f"{outcome.name} ({outcome.split}): {outcome.scores['rmse_mm']:.2f} mm"
        axes.plot(np.arange(len(miss)) * period, 1000 * miss, f"C{index}", linewidth=1, label=label)
    axes.set(xlabel="time (s)", ylabel="distance from target (mm)", title="Error", ylim=0)
    if len(outcomes) <= MAX_LEGEND_ENTRIES:
        axes.legend(title="RMSE", fontsize="small")


def _draw_activity(axes: Axes, outcome: "Outcome", muscles: Sequence[str], period: float) -> None:
    span = (outcome.scored.start * period, outcome.scored.stop * period, len(muscles) - 0.5, -0.5)
    activity = outcome.arrays["activation"][outcome.scored].T
    image = axes.imshow(activity, aspect="auto", extent=span, cmap="magma", interpolation="nearest")
    labelled = range(0, len(muscles), -(-len(muscles) // MAX_MUSCLE_LABELS))
    axes.set_yticks(labelled, [muscles[index] for index in labelled], fontsize="x-small")
    axes.set(xlabel="time (s)", title=f"Muscle activity in {outcome.name}")
    axes.figure.colorbar(image, label="activation")


def draw_tracking(
    outcomes: Sequence["Outcome"], body_index: BodyIndex, period: float, path: Path
) -> None:
    # Names come from users' files, where a dollar sign is not mathematics.
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(16, 5.5), layout="constrained")
        paths, errors, activity = figure.subplots(1, 3)
        _draw_paths(paths, outcomes, body_index.markers)
        _draw_errors(errors, outcomes, period)
        _draw_activity(activity, outcomes[0], body_index.muscles, period)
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
