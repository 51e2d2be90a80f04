"""What a check finds."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    topic: str
    level: Literal["ok", "warning", "error"]  # training stops at an error
    message: str
