"""What each penalty, the effort cost and the learner do to tracking and to the neural scores."""

import argparse
from pathlib import Path

import harness
import numpy as np

import motorloop

TERMS = ("dynamics", "rates", "weights")
# Too small to move a float32 weight, yet the term is still logged.
OFF = 1e-30
VARIANTS = {
    "As shipped": ["monkey_cycling"],
    **{f"No {term} penalty": ["monkey_cycling", f"penalties.{term}={OFF}"] for term in TERMS},
    "With the neural penalty": ["monkey_nusim"],
    "No effort cost": ["monkey_cycling", "task.effort_cost=0"],
    "TD3": ["monkey_cycling", "learner.name=td3"],
    "DDPG": ["monkey_cycling", "learner.name=ddpg"],
    "bptt": ["monkey_cycling", "learner.name=bptt"],
}


def measures(run: Path, emg: Path) -> dict[str, float]:
    """Terms are averaged over the last quarter of training, and scores over the six speeds."""
    rows, analysis = harness.read_rows(run / "metrics.jsonl"), motorloop.analyze(run, emg=emg)
    late, conditions = rows[-(len(rows) // 4) :], analysis["conditions"].values()
    return {
        "Worst RMSE (mm)": max(scores["rmse_mm"] for scores in conditions),
        **{term: np.mean([row[f"penalty/{term}"] for row in late]) for term in TERMS},
        "Command": np.mean([row["task/excitation"] for row in late]),
        **{
            f"Neural fit, {split}": np.mean(
                [c["neural_fit"] for c in conditions if c["split"] == split]
            )
            for split in ("train", "test")
        },
        **{
            title: np.mean(list(scores.values()))
            for title, scores in {
                "Ridge": analysis["ridge"]["controller"],
                "CCA": analysis["cca_cross_validated"]["controller"],
                "Procrustes": analysis["procrustes"]["controller"],
                "EMG ridge": analysis["emg"]["ridge"]["muscles"],
            }.items()
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a µSim checkout")
    parser.add_argument("--emg", type=Path, required=True, help="µSim's emg_train.pkl")
    parser.add_argument("--out", type=Path, required=True, help="runs already in there are reused")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    options = parser.parse_args()
    results = {}
    for name, (config, *overrides) in VARIANTS.items():
        found = []
        for seed in options.seeds:
            run = options.out / name.lower().replace(" ", "_") / str(seed)
            if not (run / "eval" / "metrics.json").is_file():
                harness.train(
                    config, [*overrides, f"data.root={options.data}", f"seed={seed}"], run
                )
            found.append(measures(run, options.emg))
        results[name] = {key: np.mean([seed[key] for seed in found]) for key in found[0]}
    rows = [[name, *(f"{value:.3g}" for value in row.values())] for name, row in results.items()]
    harness.print_table(["", *found[0]], rows)


if __name__ == "__main__":
    main()
