"""Limits for a compiled parser, which runs in another process."""

from collections.abc import Callable
from pathlib import Path

from mjx_envs.core.isolation import Arrays, in_another_process
from motorloop.data.formats.common.checks import check_size

BASE_SECONDS = 60
SECONDS_PER_BYTE = 2e-6


def isolated(parse: Callable[[Path], Arrays], path: Path) -> Arrays:
    """`parse(path)`, for a function at the top level of its module."""
    seconds = BASE_SECONDS + SECONDS_PER_BYTE * path.stat().st_size
    functions = (f"{function.__module__}:{function.__name__}" for function in (parse, _bounded))
    return in_another_process(path, seconds, *functions)


def _bounded(arrays: Arrays) -> Arrays:
    check_size("its arrays", sum(array.size for array in arrays.values()))
    return arrays
