"""Trains several seeds: how soon they track, how well, and whether plain MuJoCo agrees."""

from pathlib import Path

import harness
import mujoco
import numpy as np

import motorloop
from mjx_envs.bodies.points import find_point


def replay_miss_mm(run: Path) -> float:
    """The furthest that a marker strays when plain MuJoCo replays the exported commands."""
    config = motorloop.load_run(run).config
    original = Path(config["data"]["root"]) / config["model"]["path"]
    untouched = original.is_file() and config["model"]["contacts"]
    model = mujoco.MjModel.from_xml_path(
        str(original if untouched else run / "inputs" / "model" / "model.xml")
    )
    misses = []
    for path in (run / "eval").glob("*.npz"):
        rollout, data = dict(np.load(path)), mujoco.MjData(model)
        points = [find_point(model, name) for name in rollout["marker_names"]]
        data.qpos, data.qvel = rollout["qpos"][0], rollout["qvel"][0]
        for data.ctrl, exported in zip(rollout["ctrl"], rollout["marker"], strict=True):
            mujoco.mj_kinematics(model, data)
            found = [data.xpos[body] + data.xmat[body].reshape(3, 3) @ at for body, at in points]
            misses.append(np.linalg.norm(found - exported, axis=-1).max())
            mujoco.mj_step(model, data, config["task"]["action_repeat"])
    return 1000 * float(np.max(misses))


def arrival(trial: harness.Trial, mm: float) -> str:
    row = harness.first_within(trial.rows, mm)
    return f"{row['step']:,} steps, {row['seconds']:.0f} s" if row else "never"


def span(trial: harness.Trial, split: str, score: str) -> str:
    found = [c[score] for c in trial.conditions.values() if c["split"] == split and score in c]
    return f"{min(found):.2f} to {max(found):.2f}" if found else ""


def summary(trial: harness.Trial, within: list[float]) -> dict[str, str]:
    commands = [np.load(path)["ctrl"] for path in (trial.folder / "eval").glob("*.npz")]
    return {
        **{f"All within {mm:g} mm": arrival(trial, mm) for mm in within},
        "Whole run": f"{trial.rows[-1]['step']:,} steps, {trial.seconds:.0f} s",
        "Peak memory": f"{trial.peak_bytes / 1e9:.2f} GB",
        "RMSE, train (mm)": span(trial, "train", "rmse_mm"),
        "RMSE, test (mm)": span(trial, "test", "rmse_mm"),
        "Neural fit, train": span(trial, "train", "neural_fit"),
        "Neural fit, test": span(trial, "test", "neural_fit"),
        "Mean command": f"{np.concatenate(commands).mean():.2f}",
        "Replay miss (mm)": f"{replay_miss_mm(trial.folder):.4f}",
    }


def print_summaries(trials: dict[str, harness.Trial], within: list[float]) -> None:
    columns = [summary(trial, within) for trial in trials.values()]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    harness.print_table(["", *trials], [row for row in rows if any(row[1:])])


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--out", type=Path, required=True, help="holds one run for each seed")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--within", type=float, nargs="+", default=[2, 1], metavar="MM")
    options = parser.parse_args()
    trials = {
        f"Seed {seed}": harness.train(
            options.config, [*options.overrides, f"seed={seed}"], options.out / str(seed)
        )
        for seed in options.seeds
    }
    print_summaries(trials, options.within)


if __name__ == "__main__":
    main()
