"""The figure and the poses that `check` leaves."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.tasks.tracking.motion import Motion
from mjx_envs.tasks.tracking.setup import TrackingSetup

MAX_LEGEND_ENTRIES, MAX_LABELS = 12, 40


def save_ik(setup: TrackingSetup, motions: Sequence[Motion], folder: Path) -> None:
    """`ik/NAME.npz` for each condition, and `ik.png`."""
    body_index, linkage = setup.body_index, Linkage(setup.model, setup.body_index.marker_points)
    seconds_per_step = setup.model.opt.timestep * body_index.task.playback
    (folder / "ik").mkdir(parents=True, exist_ok=True)
    fits = {}
    for condition, motion in zip(setup.movements.conditions, motions, strict=True):
        fits[condition.name] = fit = {
            "time": motion.steps * seconds_per_step,
            "qpos": motion.qpos,
            "marker": np.array([linkage.positions(pose) for pose in motion.qpos]),
            "residual": motion.residual,
            "joint_names": np.array(body_index.joints),
            "marker_names": np.array(body_index.markers),
        }
        np.savez(folder / "ik" / f"{condition.name}.npz", allow_pickle=False, **fit)
    # Names come from users' files, where a dollar sign is not mathematics.
    with matplotlib.rc_context({"text.parse_math": False}):
        _draw(setup, fits).savefig(folder / "ik.png", dpi=100)


def _draw(setup: TrackingSetup, fits: dict[str, dict[str, np.ndarray]]) -> Figure:
    markers, conditions = setup.body_index.markers, setup.movements.conditions
    figure = Figure(figsize=(15, 9), layout="constrained")
    panels = figure.subplot_mosaic("abc;dde")
    targets = 1000 * np.concatenate([condition.markers.values for condition in conditions])
    targets = targets[:: -(-len(targets) // 2000)]
    reached = 1000 * np.concatenate([fit["marker"] for fit in fits.values()])
    for panel, (across, up) in zip("abc", ((0, 1), (0, 2), (1, 2)), strict=True):
        axes = panels[panel]
        axes.plot(targets[..., across], targets[..., up], "o", color="0.8", markersize=5)
        axes.plot(reached[..., across], reached[..., up], ".", markersize=2)
        axes.set(xlabel=f"{'xyz'[across]} (mm)", ylabel=f"{'xyz'[up]} (mm)")
        axes.set_aspect("equal", "datalim")
    panels["b"].set_title("Recorded markers in grey; the model's, at its best poses, in colour")

    means = np.ma.array([np.ma.masked_invalid(fit["residual"]).mean(0) for fit in fits.values()])
    labelled = range(0, len(fits), -(-len(fits) // MAX_LABELS))
    lines = panels["d"].plot(1000 * means, "o")
    panels["d"].set_xticks(labelled, [conditions[index].name for index in labelled], rotation=90)
    panels["d"].set(ylabel="mean IK residual (mm)", ylim=0)
    if len(markers) <= MAX_LEGEND_ENTRIES:
        panels["d"].legend(lines, markers, fontsize="small")
    worst = conditions[means.max(1).argmax()].name
    panels["e"].plot(fits[worst]["time"], 1000 * fits[worst]["residual"])
    panels["e"].set(xlabel="time (s)", ylabel="IK residual (mm)", ylim=0, title=f"Worst: {worst}")
    return figure
