"""A config in the making: its keys, the comment on each, and what is still to be given."""

import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

from motorloop.config.parsing import write_value
from motorloop.config.presets import PRESET
from motorloop.config.schema import SECTIONS
from motorloop.config.unfilled import UNFILLED, unfilled

WIDTH = 100


class Entry(NamedTuple):
    key: str
    value: Any
    comment: str
    is_on: bool  # or else commented out


def printable(text: str) -> str:
    """So that a line break in a file's name cannot end a comment, or a code steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _comment(text: str, indent: str = "") -> list[str]:
    lines = textwrap.wrap(
        printable(text), WIDTH - len(indent) - 2, break_long_words=False, break_on_hyphens=False
    )
    return [f"{indent}# {line}" for line in lines]


def _assignment(name: str, value: Any) -> list[str]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        return [f"{name}:", *(f"  - {write_value(item)}" for item in value)]
    return [f"{name}: {UNFILLED if value == UNFILLED else write_value(value)}"]


class Draft:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.notes: list[str] = []  # about files that no key speaks of

    def set(self, key: str, value: Any, comment: str = "") -> None:
        """In place of any offer of that key."""
        self.entries = [entry for entry in self.entries if entry.is_on or entry.key != key]
        self.entries.append(Entry(key, value, comment, True))

    def ask(self, key: str, comment: str) -> None:
        self.set(key, UNFILLED, comment)

    def offer(self, key: str, value: Any, comment: str) -> None:
        """Unless that key is set."""
        if not any(entry.is_on and entry.key == key for entry in self.entries):
            self.entries.append(Entry(key, value, comment, False))

    @property
    def questions(self) -> list[Entry]:
        return [e for e in self.entries if e.is_on and any(unfilled(e.key, e.value))]

    def text(self, schema_file: str) -> str:
        lines = [f"# yaml-language-server: $schema={schema_file}", "#"]
        asking = f"Give a value in place of each {UNFILLED}. " * bool(self.questions)
        lines += _comment(f"{asking}A key that is commented out is optional.")
        for note in self.notes:
            lines += ["#", *_comment(note)]
        return "\n".join([*lines, *self._keys(), ""])

    def _keys(self) -> Iterator[str]:
        order, opened = (PRESET, *SECTIONS), list[str]()
        for entry in sorted(self.entries, key=lambda e: order.index(e.key.partition(".")[0])):
            *groups, name = entry.key.split(".")
            if not groups or groups[:1] != opened[:1]:
                yield ""
            for depth, group in enumerate(groups):
                if groups[: depth + 1] != opened[: depth + 1]:
                    yield f"{'  ' * depth}{group}:"
            opened, indent = groups, "  " * len(groups)
            yield from _comment(entry.comment, indent)
            for line in _assignment(name, entry.value):
                yield indent + "# " * (not entry.is_on) + line
