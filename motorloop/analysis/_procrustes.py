"""Procrustes disparity."""

from typing import Any

import numpy as np

from motorloop.analysis.arrays import Activity, paired, require_positive
from motorloop.analysis.components import principal


def _shape(values: np.ndarray, components: int) -> np.ndarray:
    """Centred, and of unit size unless it is constant."""
    projection = principal({0: values}, components).projections[0]
    return projection / (np.linalg.norm(projection) or 1)


def procrustes(
    model: Activity, recording: Activity, components: int | None = None
) -> dict[Any, float]:
    """What differs in each condition after shifting, scaling, rotating and reflecting: 0 to 1.

    Each side keeps `components` principal components; by default, one per recorded channel.
    """
    if components is not None:
        require_positive(components=components)
    source, target = paired(model, recording)
    disparities = {}
    for name, values in target.items():
        kept = components or values.shape[1]
        overlap = _shape(source[name], kept).T @ _shape(values, kept)
        disparities[name] = max(0.0, 1 - float(np.linalg.svd(overlap, compute_uv=False).sum()) ** 2)
    return disparities
