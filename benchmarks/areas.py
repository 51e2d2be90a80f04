"""Trains `examples/three_areas.py`: how well it reaches, its signs, and each area's lesion."""

import argparse
import runpy
import time
from pathlib import Path

import harness
import numpy as np

import motorloop


def worst_end_mm(conditions: dict) -> float:
    return max(row["final_mm"] for name, row in conditions.items() if name.startswith("reach"))


def wrong_signs(run: motorloop.Run) -> str:
    network = run.network
    sent = [(name.partition("->")[0], w) for name, w in network.weights(run.params).items()]
    sent += [(name, run.read_out[units]) for name, units in network.regions.items()]
    signed = np.concatenate([np.ravel(w * network.signs(name)[:, None]) for name, w in sent])
    return f"{(signed < 0).sum()} of {np.count_nonzero(signed):,}"


def summary(settings: dict, seed: int, out: Path) -> dict[str, str]:
    began = time.monotonic()
    motorloop.train("delayed_reach", settings | {"seed": seed}, out=out, progress=lambda row: None)
    trial, run = harness.Trial(out, time.monotonic() - began, [], 0), motorloop.load_run(out)
    plan = out / "lesions.yaml"
    plan.write_text("".join(f"{area}: {{eliminate: {area}}}\n" for area in run.network.regions))
    lesions = motorloop.evaluate(out, experiment=plan)
    rollouts = [np.load(out / "eval" / f"{name}.npz") for name in trial.conditions]
    return {
        "Run (s)": f"{trial.seconds:.0f}",
        "Worst distance at the end (mm)": f"{worst_end_mm(trial.conditions):.2f}",
        "Untrained: worst RMSE (mm)": f"{trial.rows[0]['rmse_mm']:.0f}",
        "Weights of the wrong sign": wrong_signs(run),
        **{
            f"Best reach without {area} ends this far off (mm)": "{:.0f}".format(
                min(r["final_mm"] for n, r in lesions[area]["conditions"].items() if "reach" in n)
            )
            for area in run.network.regions
        },
        "Mean activation": f"{np.mean([r['activation'].mean() for r in rollouts]):.2f}",
        "Largest rate": f"{max(r['hidden'].max() for r in rollouts):.2f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    settings = runpy.run_path(str(harness.REPOSITORY / "examples" / "three_areas.py"))["settings"]
    columns = [summary(settings, seed, options.out / str(seed)) for seed in options.seeds]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    harness.print_table(["", *(f"Seed {seed}" for seed in options.seeds)], rows)


if __name__ == "__main__":
    main()
