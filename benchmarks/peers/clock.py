"""A contender's clock and log. It starts with the process, and stops while the race's code runs."""

import argparse
import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import psutil


def parser(description: str | None, goal_mm: float) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--out", required=True, type=Path, help="JSON lines are written here")
    made.add_argument("--seed", type=int, default=0)
    made.add_argument("--max-seconds", type=float, default=1800)
    made.add_argument("--goal-mm", type=float, default=goal_mm)
    return made


class Clock:
    def __init__(self, arguments: argparse.Namespace, packages: Sequence[str], period: float):
        """An evaluation is due after each `period` of seconds."""
        self.arguments, self._period, self._next_evaluation = arguments, period, period
        self._origin = time.perf_counter() - (time.time() - psutil.Process().create_time())
        with self.stopped():
            self._header = {"versions": {name: version(name) for name in packages}}
            arguments.out.parent.mkdir(parents=True, exist_ok=True)
            arguments.out.write_text("")

    def goes_on(self, step: int, score: Callable[[], dict[str, float]]) -> bool:
        """Call this often: it evaluates and logs when due, and says whether to keep training."""
        seconds = time.perf_counter() - self._origin
        if seconds < min(self._next_evaluation, self.arguments.max_seconds):
            return True
        self._next_evaluation = seconds + self._period
        with self.stopped():
            errors = {name: float(x) if math.isfinite(x) else None for name, x in score().items()}
            line = {"seconds": round(seconds, 2), "step": step} | errors | self._header
            with self.arguments.out.open("a") as log:
                print(json.dumps(line), file=log)
            self._header = {}
        is_there = all(x is not None and x <= self.arguments.goal_mm for x in errors.values())
        return seconds < self.arguments.max_seconds and not is_there

    @contextmanager
    def stopped(self) -> Iterator[None]:
        stopped_at = time.perf_counter()
        yield
        self._origin += time.perf_counter() - stopped_at
