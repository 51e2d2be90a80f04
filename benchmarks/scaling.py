"""Time and memory as the number of environments grows, and memory over a long run."""

from pathlib import Path

import harness
import numpy as np

from motorloop.api.configs import as_flat, read_request

ITERATIONS = 200


def widths(config: str, overrides: list[str], counts: list[int], out: Path) -> None:
    """An iteration steps every environment once, and makes the same updates at any width."""
    rows = []
    for envs in counts:
        steps = envs * ITERATIONS
        sizes = {"num_envs": envs, "max_steps": steps, "log_every": steps // 4}
        sizes |= {"evaluate_every": steps, "save_every": steps}
        settings = [f"train.{key}={value}" for key, value in sizes.items()]
        trial = harness.train(config, overrides + settings, out / str(envs))
        # The first quarter holds the warm-up, and the last an evaluation.
        early, late = trial.rows[1], trial.rows[3]
        per_step = (late["seconds"] - early["seconds"]) / (late["step"] - early["step"])
        cells = (f"{1e3 * per_step * envs:.1f}", f"{1e6 * per_step:.1f}")
        rows.append((f"{envs:,}", *cells, f"{trial.peak_bytes / 1e9:.2f}"))
    headers = ["Environments", "ms per iteration", "µs per control step", "Peak memory (GB)"]
    harness.print_table(headers, rows)


def long_run(config: str, overrides: list[str], times: int, out: Path) -> None:
    usual = read_request(config, as_flat(overrides, config)).resolve(False).train.max_steps
    trial = harness.train(config, [*overrides, f"train.max_steps={times * usual}"], out / "long")
    seconds, resident = np.array(trial.memory).T
    logged = np.array([(row["seconds"], row["step"]) for row in trial.rows]).T
    lengths = np.interp(seconds, *logged) / usual
    medians = [np.median(resident[(n < lengths) & (lengths < n + 1)]) for n in range(times)]
    harness.print_table(
        ["Usual run lengths", *map(str, range(1, times + 1))],
        [["Median memory (GB)", *(f"{median / 1e9:.2f}" for median in medians)]],
    )


def main() -> None:
    parser = harness.parser(__doc__, "monkey_cycling")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--envs", type=int, nargs="+", default=[32, 320, 4096])
    parser.add_argument("--long", type=int, metavar="N", help="instead, run N times as long")
    options = parser.parse_args()
    if options.long:
        long_run(options.config, options.overrides, options.long, options.out)
    else:
        widths(options.config, options.overrides, options.envs, options.out)


if __name__ == "__main__":
    main()
