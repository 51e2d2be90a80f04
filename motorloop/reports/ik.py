"""The figure and the poses that `check` leaves."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.tasks.tracking.motion import Motion
from mjx_envs.tasks.tracking.setup import TrackingSetup
from motorloop.checks.ik import mean_residual, seconds_of
from motorloop.reports.charts import MAX_LEGEND_ENTRIES

MAX_LABELS, MAX_POINTS = 40, 2000
MAX_SAVED = 200


def save_ik(setup: TrackingSetup, motions: Sequence[Motion], folder: Path) -> None:
    """`ik.png`, and `ik/NAME.npz` for each condition or, of hundreds, for the worst."""
    body_index, linkage = setup.body_index, Linkage(setup.model, setup.body_index.marker_points)
    (folder / "ik").mkdir(parents=True, exist_ok=True)
    means = np.array([mean_residual(motion) for motion in motions])
    for index in np.argsort(-means.max(1), kind="stable")[:MAX_SAVED]:
        motion = motions[index]
        np.savez(
            folder / "ik" / f"{setup.movements.conditions[index].name}.npz",
            allow_pickle=False,
            time=seconds_of(setup, motion),
            qpos=body_index.shown.of(motion.qpos),
            marker=np.array([linkage.positions(pose) for pose in motion.qpos]),
            residual=motion.residual,
            joint_names=np.array(body_index.shown.names),
            marker_names=np.array(body_index.markers),
        )
    # Names come from users' files, where a dollar sign is not mathematics.
    with matplotlib.rc_context({"text.parse_math": False}):
        _draw(setup, linkage, motions, means).savefig(folder / "ik.png", dpi=100)


def _thinned(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Rows from all the parts, picked at random so that no stride falls in step with the trials."""
    starts = np.cumsum([0, *map(len, parts)])
    rows = np.random.default_rng(0).choice(starts[-1], min(MAX_POINTS, starts[-1]), replace=False)
    owners = np.searchsorted(starts, rows, "right") - 1
    return np.array([parts[o][row - starts[o]] for o, row in zip(owners, rows, strict=True)])


def _draw(
    setup: TrackingSetup, linkage: Linkage, motions: Sequence[Motion], means: np.ndarray
) -> Figure:
    markers, conditions = setup.body_index.markers, setup.movements.conditions
    figure = Figure(figsize=(15, 9), layout="constrained")
    panels = figure.subplot_mosaic("abc;dde")
    targets = 1000 * _thinned([condition.markers.values for condition in conditions])
    poses = _thinned([motion.qpos for motion in motions])
    reached = 1000 * np.array([linkage.positions(pose) for pose in poses])
    for panel, (across, up) in zip("abc", ((0, 1), (0, 2), (1, 2)), strict=True):
        axes = panels[panel]
        axes.plot(targets[..., across], targets[..., up], "o", color="0.8", markersize=5)
        axes.plot(reached[..., across], reached[..., up], ".", markersize=2)
        axes.set(xlabel=f"{'xyz'[across]} (mm)", ylabel=f"{'xyz'[up]} (mm)")
        axes.set_aspect("equal", "datalim")
    panels["b"].set_title("Recorded markers in grey; the model's, at its best poses, in colour")

    labelled = range(0, len(motions), -(-len(motions) // MAX_LABELS))
    lines = panels["d"].plot(1000 * means, "o")
    panels["d"].set_xticks(labelled, [conditions[index].name for index in labelled], rotation=90)
    panels["d"].set(ylabel="mean IK residual (mm)", ylim=0)
    if len(markers) <= MAX_LEGEND_ENTRIES:
        panels["d"].legend(lines, markers, fontsize="small")
    worst = int(means.max(1).argmax())
    panels["e"].plot(seconds_of(setup, motions[worst]), 1000 * motions[worst].residual)
    title = f"Worst: {conditions[worst].name}"
    panels["e"].set(xlabel="time (s)", ylabel="IK residual (mm)", ylim=0, title=title)
    return figure
