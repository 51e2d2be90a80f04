"""What a format provides, and what its reader is given."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from motorloop.data.recording import Kind, Recording

MAX_FILE_BYTES = 2**29
HEAD_BYTES = 2**16
TEXT_SUFFIXES = (".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class Request:
    path: Path
    kind: Kind | None
    select: str | None
    smoothing: float

    @cached_property
    def head(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(HEAD_BYTES)

    def is_text_with(self, pattern: bytes) -> bool:
        return b"\0" not in self.head and bool(re.search(pattern, self.head, re.IGNORECASE))


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[Request], bool]  # by content, so that a wrong extension is explained
    read: Callable[[Request], Recording]
    selects: bool = False  # whether one file can hold several recordings
    max_bytes: float = MAX_FILE_BYTES
