"""Turns each penalty off in turn, and shows what that does to every penalty's term."""

from pathlib import Path

import harness
import numpy as np

TERMS = ("dynamics", "rates", "weights", "neural")
# Too small to move a float32 weight, yet the term is still logged.
OFF = 1e-30


def final_terms(trial: harness.Trial) -> list[str]:
    """Averaged over the last quarter of the run, and then the best checkpoint's error."""
    rows = trial.rows[-(len(trial.rows) // 4) :]
    terms = [f"{np.mean([row[f'penalty/{term}'] for row in rows]):.3g}" for term in TERMS]
    return [*terms, f"{max(scores['rmse_mm'] for scores in trial.conditions.values()):.2f}"]


def main() -> None:
    parser = harness.parser(__doc__, "monkey_nusim")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    variants = {"All on": []} | {f"No {term}": [f"penalties.{term}={OFF}"] for term in TERMS}
    rows = [
        [
            name,
            *final_terms(
                harness.train(options.config, options.overrides + off, options.out / name)
            ),
        ]
        for name, off in variants.items()
    ]
    harness.print_table(["", *TERMS, "Worst RMSE (mm)"], rows)


if __name__ == "__main__":
    main()
