"""Trains `myo_bptt` from a cold cache: its error, time, memory, replay, locks and report card."""

import json
from pathlib import Path

import harness
import mujoco
import numpy as np
import tracking
from harness import cpu_seconds

CARD = ("excess_activation", "ripple", "rest_speed_mm_s", "rest_activation")


def of_rollouts(run: Path) -> dict[str, str]:
    model = mujoco.MjModel.from_xml_path(str(run / "inputs" / "model" / "model.xml"))
    locked = model.jnt_qposadr[model.eq_obj1id[model.eq_obj2id < 0]]
    rollouts = [dict(np.load(path)) for path in (run / "eval").glob("*.npz")]
    qpos = np.concatenate([rollout["qpos"][:, locked] for rollout in rollouts])
    misses = np.concatenate([rollout["marker"] - rollout["target"] for rollout in rollouts])
    card = json.loads((run / "eval" / "metrics.json").read_text())["card"]
    return {
        "Furthest from the target (mm)": f"{1000 * np.linalg.norm(misses, axis=-1).max():.2f}",
        "Play in a lock (rad)": f"{np.ptp(qpos, axis=0).max(initial=0):.1e}",
        **{f"`{key}`": "" if card[key] is None else f"{card[key]:.3g}" for key in CARD},
        "Warnings on the card": str(len(card["warnings"])),
    }


def main() -> None:
    parser = harness.parser(__doc__, "myo_bptt")
    parser.add_argument("--out", type=Path, required=True, help="holds one run for each seed")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options, columns = parser.parse_args(), {}
    for seed in options.seeds:
        before, run = cpu_seconds(own=False), options.out / str(seed)
        trial = harness.train(options.config, [*options.overrides, f"seed={seed}"], run)
        used = {"CPU time": f"{cpu_seconds(own=False) - before:.0f} s"}
        columns[f"Seed {seed}"] = tracking.summary(trial, [1]) | used | of_rollouts(run)
    names = next(iter(columns.values()))
    rows = [[name, *(column[name] for column in columns.values())] for name in names]
    harness.print_table(["", *columns], [row for row in rows if any(row[1:])])


if __name__ == "__main__":
    main()
