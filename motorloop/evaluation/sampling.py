"""Picks trials, cycles and rows from rollouts, the same ones each time."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

import numpy as np

Key = TypeVar("Key")
Value = TypeVar("Value")
COMPARED_CYCLE = 2  # the third, as in µSim


def pick(items: Iterable[Key], most: int) -> list[Key]:
    """In their order, and with the first. Not at even steps, which may all hit one condition."""
    listed = list(items)
    if len(listed) <= most:
        return listed
    others = 1 + np.random.default_rng(0).permutation(len(listed) - 1)[: most - 1]
    return [listed[index] for index in (0, *np.sort(others))]


def pick_from(mapping: Mapping[Key, Value], most: int) -> dict[Key, Value]:
    return {key: mapping[key] for key in pick(mapping, most)}


def resample(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Linear interpolation at fractional `rows`; the ends are held."""
    rows = np.clip(rows, 0, len(values) - 1)
    before = rows.astype(int)
    after = np.minimum(before + 1, len(values) - 1)
    return values[before] + (rows - before)[:, None] * (values[after] - values[before])
