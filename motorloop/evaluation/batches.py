"""Groups trials of any lengths into a few fixed shapes, so that little is padding.

A shape does not follow the data closely, so that similar data find the same compiled program.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

WIDEST = 64  # trials side by side
LANES = 8  # wider batches are a multiple of this, which a CPU steps at once
STEPS = 64  # of one call
# Another shape costs a compilation, which is worth it only to save more padding than this.
FREE_PADDING, PADDING_PER_ROW = 100_000, 3


class Shape(NamedTuple):
    width: int
    steps: int  # of one call; longer trials take several


class Batch(NamedTuple):
    trials: list[int]  # rising, and no more than the shape is wide
    shape: Shape


def _like_lengths(lengths: np.ndarray) -> list[np.ndarray]:
    """The trials, longest first, cut wherever the next ones would be mostly padding."""
    left, groups = np.argsort(-lengths, kind="stable"), []
    while len(left):
        own = lengths[left[:WIDEST]]
        padding = np.cumsum(own[0] - own)
        is_wasteful = padding > FREE_PADDING + PADDING_PER_ROW * np.cumsum(own)
        # Cut at the steepest fall before that, so that no short trial waits for a long one.
        end = int(is_wasteful.argmax())
        cut = 1 + int(np.argmax(own[:end] / own[1 : end + 1])) if end else len(left)
        groups.append(left[:cut])
        left = left[cut:]
    return groups


def plan_batches(lengths: Sequence[int], only: Collection[int] | None = None) -> list[Batch]:
    """Of all trials or `only` some; either way in the same shapes, so they share programs."""
    batches = []
    for group in _like_lengths(np.array(lengths)):
        unit = min(LANES, 1 << (len(group) - 1).bit_length())
        width = min(-(-len(group) // unit) * unit, WIDEST)
        wanted = [trial for trial in group.tolist() if only is None or trial in only]
        batches += [
            Batch(sorted(wanted[first : first + width]), Shape(width, STEPS))
            for first in range(0, len(wanted), width)
        ]
    return batches
