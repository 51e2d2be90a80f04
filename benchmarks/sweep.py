"""The wall time of a sweep over seeds, beside that of one seed alone."""

import json
from pathlib import Path

import harness


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=8, help="how many")
    options = parser.parse_args()
    seeds = f"seed={','.join(map(str, range(options.seeds)))}"
    alone = harness.train(options.config, options.overrides, options.out / "alone")
    swept = harness.measure(
        ["sweep", options.config, *options.overrides, seeds], options.out / "sweep"
    )
    (spread,) = json.loads((swept.folder / "sweep.json").read_text())
    worst = max(spread[f"{split}_rmse_mm"]["max"] for split in ("train", "test"))
    harness.print_table(
        ["One seed", f"{options.seeds} seeds", "Ratio", "Worst RMSE of any seed (mm)"],
        [
            [
                f"{alone.seconds:.0f} s",
                f"{swept.seconds:.0f} s",
                f"{swept.seconds / alone.seconds:.1f}",
                f"{worst:.2f}",
            ]
        ],
    )


if __name__ == "__main__":
    main()
