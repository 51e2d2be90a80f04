"""Trains with this checkout and with an earlier one, side by side, and gives the ratio of times.

Both train at once on the same core, so that whatever else slows it slows them alike, and each is
timed by its own CPU seconds. Each core takes a config of its own.
With --whole, they take turns at whole runs on all cores, from a cold compilation cache.
With --start, those runs stop once every condition is within 1 mm.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from queue import SimpleQueue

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
WARM_UP = 1200  # steps


def words_for(config: str, data: Path) -> list[str]:
    folder = DATA_FOLDERS.get(config.partition("_")[0])
    return ["train", config, *[f"data.root={data / str(folder)}"] * bool(folder)]


def launch(
    checkout: Path, words: list[str], out: Path, cache: Path | None = None
) -> subprocess.Popen:
    settings = {
        "JAX_COMPILATION_CACHE_DIR": str(cache or f"{out}.cache"),
        "PYTHONPATH": harness.search_path(checkout),
    }
    command = [sys.executable, "-m", "motorloop", *words, "--out", str(out)]
    return subprocess.Popen(
        command, cwd=checkout, env=os.environ | settings, stdout=subprocess.DEVNULL
    )


def logged_step(run: Path) -> int:
    rows = harness.read_rows(run / harness.LOG)
    return rows[-1]["step"] if rows else 0


def steps_per_second(
    checkouts: list[Path], words: list[str], seconds: float, core: int, cache: Path | None
) -> list[float]:
    config = words[1]
    period = LOG_EVERY.get(config, LOG_EVERY.get(config.partition("_")[0], 2400))
    words = [*words, *SHORTER_START.get(config, []), f"train.log_every={period}", "train.devices=1"]
    words += [f"train.{key}=1000000000" for key in ("max_steps", "evaluate_every", "save_every")]
    with tempfile.TemporaryDirectory() as scratch:
        runs = [Path(scratch) / str(index) for index in range(2)]
        started = [launch(c, words, run, cache) for c, run in zip(checkouts, runs, strict=True)]
        processes = {run: psutil.Process(p.pid) for run, p in zip(runs, started, strict=True)}
        clocks: dict[Path, dict[int, float]] = {run: {} for run in runs}  # CPU seconds by step
        try:
            for process in processes.values():
                process.cpu_affinity([core])
            # The first to be past its warm-up waits for the other.
            waiting, end = set(runs), math.inf
            while time.monotonic() < end or min(map(len, clocks.values())) < 4:
                if any(process.poll() is not None for process in started):
                    sys.exit(f"{config} stopped")
                for run, process in processes.items():
                    step = logged_step(run)
                    if not waiting:
                        clocks[run].setdefault(step, sum(process.cpu_times()[:2]))
                    elif run in waiting and step >= max(2 * period, WARM_UP):
                        process.suspend()
                        waiting.remove(run)
                if not waiting and end == math.inf:
                    end = time.monotonic() + seconds
                    for process in processes.values():
                        process.resume()
                time.sleep(0.02)
        finally:
            for process in started:
                process.kill()
                process.wait()
    # Each first entry was read partway through a log period.
    return [np.polyfit([*c.values()][1:], [*c][1:], 1)[0] for c in clocks.values()]


def whole_run(checkout: Path, words: list[str], stops: bool) -> list[float]:
    """Seconds to 1 mm in every condition and, unless it `stops` there, in all; the worst mm."""
    with tempfile.TemporaryDirectory() as scratch:
        began, run = time.time(), Path(scratch) / "run"
        process, reached = launch(checkout, words, run), None
        while stops and not reached and process.poll() is None:
            time.sleep(harness.SAMPLE_SECONDS)
            reached = harness.first_within(harness.read_rows(run / harness.LOG), 1)
        if reached:
            process.kill()
        if process.wait() and not reached:
            sys.exit(f"{words[1]} failed in {checkout}")
        trial = harness.Trial(run, time.time() - began, [], 0, harness.lag_of(run, began))
        seconds = (harness.first_within(trial.rows, 1) or {"seconds": np.inf})["seconds"]
        if stops:
            return [seconds]
        return [seconds, trial.seconds, max(one["rmse_mm"] for one in trial.conditions.values())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="a checkout of the earlier commit")
    parser.add_argument("configs", nargs="*", help="by default, all that it ships")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=10, help="of training, for each config")
    parser.add_argument("--cache", type=Path, help="keeps the compiled programs for another time")
    parser.add_argument("--whole", type=int, nargs="+", metavar="SEED")
    parser.add_argument("--start", type=int, nargs="+", metavar="SEED")
    options = parser.parse_args()
    seeds = options.start or options.whole
    checkouts = [options.release.resolve(), harness.REPOSITORY]
    shipped = sorted(path.stem for path in (checkouts[0] / "configs").glob("*.yaml"))
    usable = [name for name in shipped if find_spec("myo_sim") or not name.startswith("myo")]
    configs, cores = options.configs or usable, SimpleQueue()
    for core in psutil.Process().cpu_affinity():
        cores.put(core)

    def throughput(config: str) -> list[str]:
        words, core = words_for(config, options.data.resolve()), cores.get()
        try:
            before, now = steps_per_second(checkouts, words, options.seconds, core, options.cache)
        finally:
            cores.put(core)
        print(config, f"{now / before:.2f}", file=sys.stderr)
        return [f"`{config}`", f"{before:,.0f}", f"{now:,.0f}", f"{now / before:.2f}"]

    def whole(config: str) -> Iterator[list[str]]:
        words = words_for(config, options.data.resolve())
        runs = [
            [whole_run(c, [*words, f"seed={s}"], bool(options.start)) for c in checkouts]
            for s in seeds
        ]
        names = ("Seconds to 1 mm", "Whole run (s)", "Worst (mm)")
        for name, (before, now) in zip(names, np.array(runs).T, strict=False):
            ratio = f"{now.mean() / before.mean():.2f}"
            yield [f"`{config}`: {name}", harness.span(before), harness.span(now), ratio]

    if seeds:
        rows = [row for config in configs for row in whole(config)]
    else:
        with ThreadPoolExecutor(cores.qsize()) as pool:
            rows = list(pool.map(throughput, configs))
    title = "" if seeds else "Control steps a CPU second"
    harness.print_table([title, "Release", "Now", "Ratio"], rows)


if __name__ == "__main__":
    main()
