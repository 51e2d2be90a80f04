"""Pieces of Markdown."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from motorloop.config.parsing import write_value
from motorloop.reports.differences import as_written


class Page(NamedTuple):
    file: str
    title: str
    about: str
    parts: Sequence[str]


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (headers, ["---"] * len(headers), *rows)
    return "\n".join(f"| {' | '.join(map(_cell, cells))} |" for cells in lines)


def _cell(text: str) -> str:
    return text.replace("|", "\\|")


def quoted(names: Iterable[Any]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _without_idle_decimals(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_idle_decimals, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def literal(value: Any) -> str:
    """As a config would give it."""
    plain = _without_idle_decimals(as_written(to_jsonable_python(value)))
    return "unset" if value is None else f"`{write_value(plain)}`"
