"""Trains `delayed_reach`: whether it waits, arrives, represents its goal, and answers a push."""

from pathlib import Path

import harness
import numpy as np

import motorloop


def response_ms(run: Path) -> tuple[float, float]:
    """From a push to the first change of any command, and to the first of 1% of its range."""
    calm, pushed = (np.load(run / "eval" / f"{name}.npz") for name in ("catch", "catch_pushed"))
    onset = dict(zip(pushed["event_names"], pushed["event_times"], strict=True))["push"]
    change = np.abs(pushed["ctrl"] - calm["ctrl"]).max(-1)
    first, clear = (1000 * (pushed["time"][change > level][0] - onset) for level in (1e-6, 0.01))
    return first, clear


def summary(trial: harness.Trial) -> dict[str, str]:
    scores, decoding = trial.conditions, motorloop.analyze(trial.folder)["goal_decoding"]
    reaches = [row for name, row in scores.items() if not name.startswith("catch")]
    return {
        "Run": f"{trial.seconds:.0f} s",
        "Furthest before go (mm)": f"{max(row['hold_mm'] for row in reaches):.2f}",
        "Furthest in the catch trial (mm)": f"{scores['catch']['hold_mm']:.2f}",
        "Worst distance at the end (mm)": f"{max(row['final_mm'] for row in reaches):.2f}",
        "Goal decoding R² (untrained)": "{controller:.3f} ({untrained:.3f})".format(**decoding),
        "First response to a push (1% response), ms": "{:.0f} ({:.0f})".format(
            *response_ms(trial.folder)
        ),
    }


def main() -> None:
    parser = harness.parser(__doc__, "delayed_reach")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    columns = [
        summary(
            harness.train(
                options.config, [*options.overrides, f"seed={seed}"], options.out / str(seed)
            )
        )
        for seed in options.seeds
    ]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    harness.print_table(["", *(f"Seed {seed}" for seed in options.seeds)], rows)


if __name__ == "__main__":
    main()
