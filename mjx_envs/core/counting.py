"""Progress lines for a loop that may turn out to be long."""

import time
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

QUIET_SECONDS = 5.0

Item = TypeVar("Item")


def counted(items: Collection[Item], doing: str, say: Callable[[str], None]) -> Iterator[Item]:
    """The items, with a line every few seconds. A short loop says nothing."""
    said = time.monotonic()
    for done, item in enumerate(items):
        if done and time.monotonic() - said >= QUIET_SECONDS:
            say(f"{doing}: {done:,} of {len(items):,}…")
            said = time.monotonic()
        yield item


def is_progress(line: str) -> bool:
    """Such a line is of use only at once, where a notice is worth keeping."""
    return line.endswith("…")
