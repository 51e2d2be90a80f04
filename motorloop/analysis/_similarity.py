"""How alike two populations are in shape, over all conditions at once."""

from typing import NamedTuple

import numpy as np

from motorloop.analysis.arrays import Activity
from motorloop.analysis.stacks import Stack, centred, parts, power, ratio, stacks_of


class Similarity(NamedTuple):
    """From 0 to 1. A part that the recording lacks is None."""

    all: float
    common: float | None
    specific: float | None


def resampled_similarity(x: np.ndarray, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Of centred [samples, channels], with y's channels counted as in each row of `counts`.

    The sum of the singular values of xᵀy is shared out among y's channels, and the shares are
    resampled. That is exact where each counts once, and right to first order elsewhere. It saves
    a decomposition for each row, and a channel that is drawn twice does not lower the rank.
    """
    _, sizes, axes = np.linalg.svd(x.T @ y, full_matrices=False)
    shares = sizes @ axes**2
    squared = ratio(shares.sum() * (counts @ shares), power(x) * (counts @ np.sum(y**2, 0)))
    return np.sqrt(np.minimum(squared, 1))


def similarities(model: Stack, recording: Stack, counts: np.ndarray) -> dict[str, np.ndarray]:
    """Of the whole, and of each part that the recording has."""
    sides = zip(
        Similarity._fields, (model, *parts(model)), (recording, *parts(recording)), strict=True
    )
    return {
        part: resampled_similarity(centred(x), centred(y), counts)
        for part, x, y in sides
        if y.any()
    }


def cka_of(model: Stack, recording: Stack) -> float:
    x, y = centred(model), centred(recording)
    sizes = (np.linalg.norm(z.T @ z if len(z) > z.shape[1] else z @ z.T) for z in (x, y))
    return float(ratio(power(x.T @ y), float(next(sizes) * next(sizes))))


def similarity(model: Activity, recording: Activity) -> Similarity:
    """Procrustes similarity: how well one rotation and one scale turn the model into the recording.

    With all conditions stacked in the rows of X and Y, and their columns centred, it is the sum
    of the singular values of XᵀY, over ‖X‖ ‖Y‖. Multiplying all units by one number changes
    nothing. Channels count by their size, so soft-normalise neurons first.

    Args:
        model: `{condition: [time, units]}`. Each is stretched to the recording's median length.
        recording: `{condition: [time, neurons]}`, stretched likewise.

    Returns:
        `all`, from 0 to 1 for the same shape; `common`, the same for the mean over conditions;
        and `specific`, for what that mean leaves, which is None if there is one condition.
    """
    x, y = stacks_of(model, recording)
    found = {part: s.item() for part, s in similarities(x, y, np.ones((1, y.shape[-1]))).items()}
    return Similarity(found["all"], found.get("common"), found.get("specific"))


def cka(model: Activity, recording: Activity) -> float:
    """Linear centred kernel alignment: whether the largest signals of the two are the same.

    With all conditions stacked and centred, it is ‖XᵀY‖² / (‖XᵀX‖ ‖YᵀY‖).

    Args:
        model: `{condition: [time, units]}`. Each is stretched to the recording's median length.
        recording: `{condition: [time, neurons]}`, stretched likewise.

    Returns:
        A number from 0 to 1, which multiplying all units by one number does not change.
    """
    return cka_of(*stacks_of(model, recording))
