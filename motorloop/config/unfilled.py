"""The mark that stands in a config for a value which its owner has yet to give."""

from collections.abc import Iterator
from typing import Any

from mjx_envs.core.errors import MotorloopError
from motorloop.config.parsing import Flat

UNFILLED = "???"


def unfilled(key: str, value: Any) -> Iterator[str]:
    """The keys, at or under this one, that hold the mark."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from unfilled(f"{key}.{name}", inner)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from unfilled(f"{key}[{index}]", inner)
    elif value == UNFILLED:
        yield key


def refuse_unfilled(flat: Flat) -> None:
    if keys := [found for key, value in flat.items() for found in unfilled(key, value)]:
        raise MotorloopError(f"give a value in place of {UNFILLED} for {', '.join(keys):.600}")
