"""Keeps a notice that holds for every file of a session from filling the screen."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

MOST_ALIKE = 3
_ABOUT_A_FILE = re.compile(r"[^:]+\.\w+: (?P<text>.*)", re.DOTALL)


@contextmanager
def without_repeats(say: Callable[[str], None]) -> Iterator[Callable[[str], None]]:
    """Says each notice once. Of those that differ only in file and numbers, it says only a few."""
    said: set[str] = set()
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}

    def filtered(notice: str) -> None:
        if notice in said:
            return
        said.add(notice)
        if found := _ABOUT_A_FILE.fullmatch(notice):
            kind = re.sub(r"\d[\d.,]*", "", found["text"])
            counts[kind] += 1
            if counts[kind] > MOST_ALIKE:
                examples.setdefault(kind, notice)
                return
        say(notice)

    yield filtered
    for kind, notice in examples.items():
        others = counts[kind] - MOST_ALIKE - 1
        say(notice + f" The like holds for {others:,} more files." * bool(others))
