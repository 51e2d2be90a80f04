"""Runs `train.py` as a user would, from a cold compilation cache, and measures it."""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np
import psutil

REPOSITORY = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(REPOSITORY))

Row = dict[str, Any]
SAMPLE_SECONDS = 0.25
TIMING, LOG = "seconds.json", "metrics.jsonl"


@dataclass(frozen=True)
class Trial:
    folder: Path
    seconds: float
    memory: list[tuple[float, int]]  # (seconds, resident bytes)
    peak_bytes: int
    lag: float = 0.0  # from the launch of Python until the log's own clock starts

    @property
    def rows(self) -> list[Row]:
        rows = read_rows(self.folder / LOG)
        return [row | {"seconds": row["seconds"] + self.lag} for row in rows]

    @property
    def conditions(self) -> dict[str, Row]:
        return json.loads((self.folder / "eval" / "metrics.json").read_text())["conditions"]


def read_rows(path: Path) -> list[Row]:
    """Without one that is still being written."""
    return list(map(json.loads, path.read_text().split("\n")[:-1])) if path.exists() else []


def lag_of(run: Path, launched: float) -> float:
    """`Trial.lag`, from the `time.time()` of the launch and that of the last row."""
    rows = read_rows(run / LOG)
    return (run / LOG).stat().st_mtime - launched - rows[-1]["seconds"] if rows else 0.0


def worst_error(row: Row) -> float:
    """Over training and test conditions. A rollout that diverged is logged as null."""
    errors = [row[name] for name in ("rmse_mm", "test_rmse_mm", "worst_rmse_mm") if name in row]
    return float("inf") if None in errors or not errors else max(errors)


def first_within(rows: Iterable[Row], mm: float) -> Row | None:
    return next((row for row in rows if worst_error(row) <= mm), None)


def search_path(checkout: Path) -> str:
    return os.pathsep.join(filter(None, [str(checkout), os.environ.get("PYTHONPATH")]))


def measure(words: Sequence[str], out: Path, core: int | None = None) -> Trial:
    """`motorloop WORDS --out OUT`, on all cores or on one. `analyze` and `report` read OUT."""
    print(f"motorloop {' '.join(words)}", file=sys.stderr)
    flag = [] if words[0] in ("analyze", "report") else ["--out"]
    command = [sys.executable, "-m", "motorloop", *words, *flag, str(out)]
    with tempfile.TemporaryDirectory() as cache:
        settings = {"JAX_COMPILATION_CACHE_DIR": cache, "PYTHONPATH": search_path(REPOSITORY)}
        began, launched, memory = time.monotonic(), time.time(), []
        process = subprocess.Popen(command, env=os.environ | settings, stdout=sys.stderr)
        watched = psutil.Process(process.pid)
        if core is not None:
            watched.cpu_affinity([core])
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            memory.append((time.monotonic() - began, watched.memory_info().rss))
            time.sleep(SAMPLE_SECONDS)
        seconds = time.monotonic() - began
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode:
        sys.exit(process.returncode)
    peak = ended[2].ru_maxrss * (1 if psutil.MACOS else 1024)
    return Trial(out, seconds, memory, peak, lag_of(out, launched) if words[0] == "train" else 0)


def train(config: str, overrides: Sequence[str], out: Path) -> Trial:
    return measure(["train", config, *overrides], out)


def measure_on_one_core_each(jobs: dict[Path, Sequence[str]]) -> None:
    """Keeps every core busy with a job of its own. Those that have finished are not run again."""
    free: SimpleQueue[int] = SimpleQueue()
    for core in (cores := psutil.Process().cpu_affinity()):
        free.put(core)

    def run(out: Path) -> None:
        core = free.get()
        try:
            (out / TIMING).write_text(json.dumps(measure(jobs[out], out, core).seconds))
        finally:
            free.put(core)

    with ThreadPoolExecutor(len(cores)) as pool:
        list(pool.map(run, [out for out in jobs if not (out / TIMING).exists()]))


class Seeds:
    """One setting's finished runs."""

    def __init__(self, folders: Iterable[Path]):
        self.trials = [Trial(folder, 0, [], 0) for folder in folders]
        self.logs = [trial.rows for trial in self.trials]

    def curve(self, key: str) -> tuple[np.ndarray, np.ndarray]:
        """Steps, and values [seeds, steps]."""
        steps = np.array([row["step"] for row in self.logs[0] if key in row])
        return steps, np.array([[row[key] for row in log if key in row] for log in self.logs])

    def scores(self, split: str, score: str = "success") -> np.ndarray:
        return np.array([trial.conditions[split][score] for trial in self.trials])


def cpu_seconds(own: bool = True) -> float:
    """Of the children that have ended and, if `own`, of this process."""
    return sum(os.times()[0 if own else 2 : 4])


def rms(values: np.ndarray, axis: int | None = None) -> np.ndarray:
    return np.sqrt(np.mean(np.square(values), axis))


def span(values: np.ndarray, digits: int = 2) -> str:
    return f"{values.mean():.{digits}f} ({values.min():.{digits}f}–{values.max():.{digits}f})"


def parser(description: str | None, config: str | None = None) -> argparse.ArgumentParser:
    """Without a `config`, the script takes one as its first argument."""
    made = argparse.ArgumentParser(description=description)
    if config is None:
        made.add_argument("config")
    else:
        made.add_argument("--config", default=config)
    made.add_argument("overrides", nargs="*", metavar="key=value")
    return made


def add_first_seed(made: argparse.ArgumentParser) -> None:
    made.add_argument("--first-seed", type=int, default=0, help="the seeds count up from this one")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, under a line that names the machine."""
    packages = ", ".join(f"{name} {version(name)}" for name in ("jax", "mujoco"))
    machine = f"{os.cpu_count()} × {platform.machine()}, Python {platform.python_version()}"
    print(f"\n{machine}, {packages}\n")
    for cells in (headers, ["---"] * len(headers), *rows):
        print(f"| {' | '.join(map(str, cells))} |")
