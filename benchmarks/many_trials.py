"""Takes 500 and then 5,000 synthetic trials through `check`, `train`, `analyze` and `report`.

Each is a one-second reach with 200 neurons. Training is cut short, since its time does not count.
"""

import argparse
import sys
from pathlib import Path

import harness
import numpy as np

RATE, NEURONS = 100, 200
CENTRE = np.array([0.0, 0.25, 0.0])
MOST_BYTES, MOST_RATIO_PER_TENFOLD = 4e9, 12
CONFIG = """\
data: {{source: markers, files: trials/*.npz, test: [{test}], neurons: {{select: signals}}}}
learner: {{name: bptt}}
train: {{max_steps: 20480, evaluate_every: 20480}}
"""


def write_session(folder: Path, count: int) -> Path:
    """Reaches in any direction, and noisy neurons that are tuned to position and velocity."""
    random, time = np.random.default_rng(0), np.arange(RATE + 1) / RATE
    tuning = random.normal(size=(4, NEURONS)) * np.c_[[20, 20, 5, 5]]
    (folder / "trials").mkdir(parents=True)
    for trial in range(count):
        turn, distance, onset = random.uniform([0, 0.03, 0.1], [2 * np.pi, 0.06, 0.3])
        share = np.clip((time - onset) / 0.6, 0, 1)
        covered = distance * share**3 * (10 - 15 * share + 6 * share**2)
        path = np.outer(covered, [np.cos(turn), np.sin(turn), 0])
        drive = np.c_[path[:, :2], np.gradient(path[:, :2], time, axis=0)] @ tuning
        rates = 20 * np.logaddexp(0, drive + random.normal(0, 0.3, drive.shape))
        np.savez(
            folder / "trials" / f"trial{trial}.npz",
            markers=(CENTRE + path)[:, None], marker_names=["hand"], marker_unit="m",
            signals=rates.astype(np.float32), signal_names=np.arange(NEURONS), rate=RATE,
        )  # fmt: skip
    (folder / "session.yaml").write_text(CONFIG.format(test=f"0-{count // 10}"))
    return folder / "session.yaml"


def measure(folder: Path, count: int, overrides: list[str]) -> dict[str, tuple[float, int]]:
    """Each command's seconds outside training, and its peak memory."""
    config, run = str(write_session(folder, count)), folder / "run"
    commands = {
        "check": harness.measure(["check", config, *overrides], folder / "check"),
        "train": harness.train(config, overrides, run),
        "analyze": harness.measure(["analyze"], run),
        "report": harness.measure(["report"], run),
    }
    rows = commands["train"].rows
    training = rows[-1]["seconds"] - rows[0]["seconds"]
    return {
        name: (trial.seconds - training * (name == "train"), trial.peak_bytes)
        for name, trial in commands.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--out", type=Path, required=True, help="needs 4 GB of disk")
    parser.add_argument("--trials", type=int, nargs=2, default=[500, 5000])
    options = parser.parse_args()
    found = [measure(options.out / str(n), n, options.overrides) for n in options.trials]
    for own in found:
        own["all"] = sum(x[0] for x in own.values()), max(x[1] for x in own.values())
    few, many = found
    harness.print_table(
        ["Outside training", *(f"{count:,} trials" for count in options.trials), "Ratio of times"],
        [
            [name]
            + [f"{own[name][0]:.0f} s, {own[name][1] / 1e9:.2f} GB" for own in found]
            + [f"{many[name][0] / few[name][0]:.1f}"]
            for name in few
        ],
    )
    limit = MOST_RATIO_PER_TENFOLD / 10 * options.trials[1] / options.trials[0]
    if many["all"][1] >= MOST_BYTES or many["all"][0] > limit * few["all"][0]:
        sys.exit(f"Missed: the limits are {MOST_BYTES / 1e9:g} GB and a ratio of {limit:g}.")


if __name__ == "__main__":
    main()
