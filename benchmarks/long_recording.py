"""Trains on ten minutes of a synthetic movement that never repeats, and tests on one more."""

import argparse
import sys
from pathlib import Path

import harness
import numpy as np
from scipy.ndimage import gaussian_filter1d

RATE = 100
CENTRE, RADIUS, SMOOTHING = np.array([0.0, 0.25, 0.0]), 0.07, 0.15  # m, m, s
MOST_RATIO = 1.25
CONFIG = """\
data: {source: markers, files: "*.npz", test: [unseen]}
learner: {name: bptt}
"""


def write_recordings(folder: Path, minutes: float) -> Path:
    """The hand wanders in a plane, along smoothed noise."""
    noise = np.random.default_rng(0).normal(size=(round(60 * (minutes + 1) * RATE), 2))
    smooth = gaussian_filter1d(noise, SMOOTHING * RATE, axis=0)
    path = CENTRE + np.pad(RADIUS * np.tanh(smooth / smooth.std() / 2), ((0, 0), (0, 1)))
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in zip(("own", "unseen"), np.split(path, [-60 * RATE]), strict=True):
        np.savez(folder / f"{name}.npz", markers=part[:, None], names=["hand"], unit="m", rate=RATE)
    (folder / "recording.yaml").write_text(CONFIG)
    return folder / "recording.yaml"


def errors_by_minute(run: Path) -> np.ndarray:
    with np.load(run / "eval" / "own.npz") as rollout:
        miss, time = rollout["marker"] - rollout["target"], rollout["time"][rollout["scored"]]
        miss, minute = miss[rollout["scored"]], (time - time[0]) // 60
    return np.array([1000 * np.sqrt(np.mean(miss[minute == m] ** 2)) for m in np.unique(minute)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    options = parser.parse_args()
    config, rows, ratios = str(write_recordings(options.out / "data", options.minutes)), [], []
    for seed in options.seeds:
        trial = harness.train(config, [*options.overrides, f"seed={seed}"], options.out / str(seed))
        own, unseen = (trial.conditions[name]["rmse_mm"] for name in ("own", "unseen"))
        ratios.append(unseen / own)
        errors = f"{own:.3f}", harness.span(errors_by_minute(trial.folder), 3), f"{unseen:.3f}"
        costs = f"{trial.seconds:.0f} s", f"{trial.peak_bytes / 1e9:.2f} GB"
        rows.append([seed, *errors, f"{ratios[-1]:.2f}", *costs])
    titles = ["Own RMSE (mm)", "By minute", "Unseen RMSE (mm)", "Ratio", "Run", "Memory"]
    harness.print_table(["Seed", *titles], rows)
    if max(ratios) > MOST_RATIO:
        sys.exit(f"Missed: the unseen minute's error is over {MOST_RATIO} times the recording's.")


if __name__ == "__main__":
    main()
