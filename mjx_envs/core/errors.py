"""The one error raised for a mistake that the user can correct."""

import difflib
import traceback
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path

from pydantic import ValidationError

MAX_LISTED_NAMES = 80


class MotorloopError(Exception):
    """Bad input. The message names the cause, and is shown without a traceback."""


def some(items: Collection[str], most: int = 5, between: str = ", ") -> str:
    """The first few, and how many more there are."""
    rest = len(items) - most
    return between.join(islice(items, most)) + f"{between}and {rest:,} more" * (rest > 0)


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> str:
    """Words for a name that is not among `valid`: the nearest one, and the list."""
    names = list(valid)
    by_lower_case = {known.lower(): known for known in names}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    hint = f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
    listed = some(names, MAX_LISTED_NAMES)
    return f"unknown {kind} '{name}'.{hint} Choose from: {listed or '(none)'}."


def cause_of(error: Exception, file: str | Path | None) -> str:
    """One line about an error in a user's code, with the last place in `file` that it passed."""
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)]
    place = f" (line {frames[-1].lineno} of {frames[-1].filename})" if frames else ""
    # JAX explains at length after its first line; pydantic gives the cause on its third.
    lines = str(error).strip().splitlines()[: 3 if isinstance(error, ValidationError) else 1]
    return f"{type(error).__name__}: {' '.join(map(str.strip, lines)):.300}{place}"
