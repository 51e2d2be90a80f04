"""Procrustes disparity."""

from typing import Any

import numpy as np

from motorloop.analysis.arrays import Activity, paired, require_positive
from motorloop.analysis.components import RANK_TOLERANCE


def scores_in_time(values: np.ndarray) -> np.ndarray:
    """[time, components]: one condition on its own principal components, largest first."""
    centred = values - values[0].astype(float)  # which leaves a constant exactly 0
    centred -= centred.mean(0)
    is_short = len(centred) < centred.shape[1]
    power, axes = np.linalg.eigh(centred @ centred.T if is_short else centred.T @ centred)
    kept = np.flatnonzero(power > RANK_TOLERANCE * power[-1])[::-1]
    return axes[:, kept] * np.sqrt(power[kept]) if is_short else centred @ axes[:, kept]


def disparity(ours: np.ndarray, theirs: np.ndarray, components: int) -> float:
    """Between two results of `scores_in_time`."""
    ours, theirs = ours[:, :components], theirs[:, :components]
    overlap = ours.T @ theirs / (np.linalg.norm(ours) * np.linalg.norm(theirs) or 1)
    return max(0.0, 1 - float(np.linalg.svd(overlap, compute_uv=False).sum()) ** 2)


def procrustes(
    model: Activity, recording: Activity, components: int | None = None
) -> dict[Any, float]:
    """What differs in each condition after shifting, scaling, rotating and reflecting: 0 to 1.

    Each side keeps `components` principal components; by default, one per recorded channel.
    """
    if components is not None:
        require_positive(components=components)
    source, target = paired(model, recording)
    return {
        name: disparity(scores_in_time(source[name]), scores_in_time(x), components or x.shape[1])
        for name, x in target.items()
    }
