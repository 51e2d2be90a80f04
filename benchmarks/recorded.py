"""Trains arm26_flexion and mouse_reaching, and compares the first with OpenSim's results."""

import argparse
import json
import tempfile
from pathlib import Path

import harness
import numpy as np

from motorloop.data.reading import read_recording

MOVEMENT = "arm26_elbow_flex"
JOINTS = ("r_shoulder_elev", "r_elbow_flex")


def opensim_at(path: Path, names: list[str], time: np.ndarray) -> np.ndarray:
    table = read_recording(path, "signals")
    columns = [table.values[:, table.names.index(name)] for name in names]
    return np.column_stack([np.interp(time, table.time, column) for column in columns])


def arm26(data: Path, seeds: list[int], out: Path) -> None:
    root = f"data.root={data}"
    checked = harness.measure(["check", "arm26_flexion", root], out / "arm26_check")
    fit = np.load(checked.folder / "ik" / f"{MOVEMENT}.npz")
    ours = np.degrees(fit["qpos"][:, [fit["joint_names"].tolist().index(j) for j in JOINTS]])
    theirs = opensim_at(data / "arm26_InverseKinematics.mot", list(JOINTS), fit["time"])
    apart = np.sqrt(np.mean((ours - theirs) ** 2, 0)).round(3)
    harness.print_table(
        ["check (s)", "IK residual (mm)", *(f"{joint}, RMS from OpenSim (°)" for joint in JOINTS)],
        [(f"{checked.seconds:.0f}", f"{1000 * fit['residual'].mean():.2f}", *apart)],
    )
    rows = []
    for seed in seeds:
        trial = harness.train("arm26_flexion", [root, f"seed={seed}"], out / f"arm26_{seed}")
        rollout = np.load(trial.folder / "eval" / f"{MOVEMENT}.npz")
        muscles, time = rollout["muscle_names"].tolist(), rollout["time"][rollout["scored"]]
        ours = rollout["activation"][rollout["scored"]]
        static = data / "arm26_StaticOptimization_activation.sto"
        theirs = opensim_at(static, muscles, time - time[0])
        pairs = [*zip(ours.T, theirs.T, strict=True), (ours.ravel(), theirs.ravel())]
        distance = trial.conditions[MOVEMENT]["distance_mm"]
        correlations = (f"{np.corrcoef(*pair)[0, 1]:.2f}" for pair in pairs)
        rows.append((seed, f"{trial.seconds:.0f}", f"{distance:.2f}", *correlations))
    headers = ["Seed", "Seconds", "Distance (mm)", *(f"r, {name}" for name in (*muscles, "pooled"))]
    harness.print_table(headers, rows)


def mouse(data: Path, seeds: list[int], out: Path) -> None:
    root, rows = f"data.root={data}", []
    checked = harness.measure(["check", "mouse_reaching", root], out / "mouse_check")
    for seed in seeds:
        trial = harness.train("mouse_reaching", [root, f"seed={seed}"], out / f"mouse_{seed}")
        metrics = json.loads((trial.folder / "eval" / "metrics.json").read_text())
        unseen = [name for name, row in trial.conditions.items() if row["split"] == "test"]
        wrist, elbow = (
            [metrics["marker_distance_mm"][name][marker] for name in unseen]
            for marker in ("Wrist", "Elbow")
        )
        distances = (f"{value:.2f}" for value in (np.mean(wrist), max(wrist), np.mean(elbow)))
        rows.append((seed, f"{checked.seconds:.0f}", f"{trial.seconds:.0f}", *distances))
    held_out = ["Held-out wrist, mean (mm)", "Worst reach (mm)", "Elbow, mean (mm)"]
    harness.print_table(["Seed", "check (s)", "Seconds", *held_out], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds arm26/ and mouse/")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--out", type=Path, help="keeps the runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for study in (arm26, mouse):
            study(arguments.data / study.__name__, arguments.seeds, arguments.out or Path(scratch))


if __name__ == "__main__":
    main()
