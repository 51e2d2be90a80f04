"""Trains with this checkout and with an earlier one, side by side, and gives the ratio of times.

Both run at once, on one core each, and are timed in CPU seconds over the same steps of training.
With --whole, they take turns at whole runs on all cores, from a cold compilation cache.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import harness
import numpy as np
import psutil

DATA_FOLDERS = {"monkey": "musim", "arm26": "arm26", "mouse": "mouse"}
# These would otherwise spend the whole measurement in their warm-up.
SHORTER_START = {
    "reacher_pixels": ["learner.warmup_steps=800", "learner.warmup_updates=1"],
    "arm_pixels": ["learner.warmup_updates=1"],
    "maze_embedding": ["learner.adaptation_steps=1600", "learner.adaptation_epochs=1"],
    "maze_lifelong": ["learner.adaptation_epochs=1"],
    "arm_stimulation": ["learner.adaptation_steps=1600", "learner.adaptation_epochs=1"],
}
LOG_EVERY = {"maze": 16_000, "myo": 320, "reacher_pixels": 160, "arm_pixels": 160}


def words_for(config: str, data: Path) -> list[str]:
    folder = DATA_FOLDERS.get(config.partition("_")[0])
    return ["train", config, *[f"data.root={data / str(folder)}"] * bool(folder)]


def launch(checkout: Path, words: list[str], out: Path) -> subprocess.Popen:
    settings = {"JAX_COMPILATION_CACHE_DIR": f"{out}.cache", "PYTHONPATH": str(checkout)}
    command = [sys.executable, "-m", "motorloop", *words, "--out", str(out)]
    return subprocess.Popen(
        command, cwd=checkout, env=os.environ | settings, stdout=subprocess.DEVNULL
    )


def steps_per_second(checkouts: list[Path], words: list[str], seconds: float) -> list[float]:
    config = words[1]
    period = LOG_EVERY.get(config, LOG_EVERY.get(config.partition("_")[0], 2400))
    words = [*words, *SHORTER_START.get(config, []), f"train.log_every={period}", "train.devices=1"]
    words += [f"train.{key}=1000000000" for key in ("max_steps", "evaluate_every", "save_every")]
    with tempfile.TemporaryDirectory() as scratch:
        runs = [Path(scratch) / str(index) for index in range(2)]
        processes = [launch(c, words, run) for c, run in zip(checkouts, runs, strict=True)]
        for process, core in zip(processes, psutil.Process().cpu_affinity(), strict=False):
            psutil.Process(process.pid).cpu_affinity([core])
        clocks: list[dict[int, float]] = [{}, {}]  # CPU seconds by step
        try:
            while not all(
                len(c) > 4 and max(c.values()) - min(c.values()) > seconds for c in clocks
            ):
                for index, (process, run) in enumerate(zip(processes, runs, strict=True)):
                    if process.poll() is not None:
                        sys.exit(f"{config} stopped in {checkouts[index]}")
                    log = run / "metrics.jsonl"
                    if log.exists() and (rows := log.read_text().split("\n")[:-1]):
                        spent = sum(psutil.Process(process.pid).cpu_times()[:2])
                        clocks[index].setdefault(json.loads(rows[-1])["step"], spent)
                time.sleep(0.05)
        finally:
            for process in processes:
                process.kill()
                process.wait()
    steps = sorted(clocks[0].keys() & clocks[1].keys())
    steps = steps[len(steps) // 4 :]
    return [1 / np.polyfit(steps, [clock[step] for step in steps], 1)[0] for clock in clocks]


def whole_run(checkout: Path, words: list[str]) -> list[float]:
    """Seconds until every condition is within 1 mm, seconds in all, and the worst error in mm."""
    with tempfile.TemporaryDirectory() as scratch:
        began, run = time.monotonic(), Path(scratch) / "run"
        if launch(checkout, words, run).wait():
            sys.exit(f"{words[1]} failed in {checkout}")
        trial = harness.Trial(run, time.monotonic() - began, [], 0)
        reached = harness.first_within(trial.rows, 1) or {"seconds": np.inf}
        worst = max(scores["rmse_mm"] for scores in trial.conditions.values())
        return [reached["seconds"], trial.seconds, worst]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="a checkout of the earlier commit")
    parser.add_argument("configs", nargs="*", help="by default, all that it ships")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=10, help="of training, for each config")
    parser.add_argument("--whole", type=int, nargs="+", metavar="SEED")
    options = parser.parse_args()
    checkouts = [options.release.resolve(), harness.REPOSITORY]
    shipped = sorted(path.stem for path in (checkouts[0] / "configs").glob("*.yaml"))
    usable = [name for name in shipped if find_spec("myo_sim") or not name.startswith("myo")]
    rows = []
    for config in options.configs or usable:
        words = words_for(config, options.data.resolve())
        if options.whole:
            runs = [[whole_run(c, [*words, f"seed={s}"]) for c in checkouts] for s in options.whole]
            for column, name in enumerate(("Seconds to 1 mm", "Whole run (s)", "Worst (mm)")):
                before, now = np.array(runs)[..., column].T
                cells = (
                    harness.span(before),
                    harness.span(now),
                    f"{now.mean() / before.mean():.2f}",
                )
                rows.append([f"`{config}`: {name}", *cells])
        else:
            before, now = steps_per_second(checkouts, words, options.seconds)
            rows.append([f"`{config}`", f"{before:,.0f}", f"{now:,.0f}", f"{now / before:.2f}"])
        print(rows[-1], file=sys.stderr)
    title = "" if options.whole else "Control steps a CPU second"
    harness.print_table([title, "Release", "Now", "Ratio"], rows)


if __name__ == "__main__":
    main()
