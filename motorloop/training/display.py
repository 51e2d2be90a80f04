"""How training tells of its progress. Imports no JAX."""

import logging
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from motorloop.evaluation.scores import headline

Row = dict[str, Any]


class Display(ABC):
    def __init__(self) -> None:
        self._started = time.monotonic()
        self.is_muted = False  # in all but one process of a distributed run
        self.is_sweep = False

    def seconds(self) -> float:
        """Since the command began, which is before JAX is imported."""
        return time.monotonic() - self._started

    @abstractmethod
    def say(self, text: str) -> None: ...

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            self.say(f"Warning: {warning}")

    def progress_of(self, row: Row) -> str:
        """Empty for a row without an evaluation. In a sweep it says which run the row is from."""
        if not (score := headline(row)) or not self.is_sweep:
            return score
        setting = re.sub(r",?\bseed=\d+", "", row["run"].name).strip(",")
        return f"{score}  seed {row['seed']}  {setting}".strip()

    def waiting(self, text: str) -> AbstractContextManager[None]:
        return nullcontext()

    @contextmanager
    def bar(self, first_step: int, last_step: int) -> Iterator[Callable[[int, Row | None], None]]:
        """Yields a function of the step and, at a log point, its row."""
        yield lambda step, row: None

    def profile(self, compiling: float, training: float, shares: dict[str, float]) -> None:
        parts = ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
        self.say(f"Compiling took {compiling:.1f} s and training {training:.1f} s: {parts}.")


class Callback(Display):
    """Hands each row of the log to a user's function, and notices to the `motorloop` logger."""

    def __init__(self, progress: Callable[[Row], Any]):
        super().__init__()
        self._progress = progress

    def say(self, text: str) -> None:
        level = logging.WARNING if text.startswith("Warning") else logging.INFO
        if not self.is_muted:
            logging.getLogger("motorloop").log(level, text)

    @contextmanager
    def bar(self, first_step: int, last_step: int) -> Iterator[Callable[[int, Row | None], None]]:
        def show(step: int, row: Row | None) -> None:
            if row is not None:
                self._progress(row | {"max_steps": last_step})

        yield show
