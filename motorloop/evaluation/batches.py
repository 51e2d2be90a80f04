"""Groups trials of any lengths into a few fixed shapes, so that little is padding."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

WIDEST = 64  # trials side by side
MOST_ROWS, MOST_STEPS = 8192, 2048  # in one call, which is what bounds its memory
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
    batches, rows = [], np.array(lengths)
    for group in _like_lengths(rows):
        width, usual = min(len(group), WIDEST), int(rows[group[len(group) // 2]])
        usual = usual if len(group) > width else int(rows[group[0]])
        calls = -(-usual // min(MOST_STEPS, MOST_ROWS // width))
        shape = Shape(width, -(-usual // calls))
        wanted = [trial for trial in group.tolist() if only is None or trial in only]
        batches += [
            Batch(sorted(wanted[first : first + width]), shape)
            for first in range(0, len(wanted), width)
        ]
    return batches
