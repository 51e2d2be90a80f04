"""Canonical correlation analysis."""

from collections.abc import Callable

import numpy as np

from motorloop.analysis.arrays import Activity, Traces, paired, require_positive
from motorloop.analysis.components import leading
from motorloop.analysis.folds import Folds
from motorloop.analysis.moments import Moments

COMPONENTS = 10


def _fit(
    moments: Moments, channels: int, components: int
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """A function that gives the correlations of the fitted pairs in any samples."""
    model, recording = slice(channels), slice(channels, None)
    found = (leading(moments.of(side), components) for side in (model, recording))
    ours, theirs = (axes / np.sqrt(power) for power, axes, _ in found)
    overlap = ours.T @ moments.scatter[model, recording] @ theirs
    left, _, right = np.linalg.svd(overlap, full_matrices=False)
    to_u, to_v = ours @ left, theirs @ right.T

    def correlations(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        u, v = (x - x.mean(0, dtype=float)) @ to_u, (y - y.mean(0, dtype=float)) @ to_v
        sizes = np.linalg.norm(u, axis=0) * np.linalg.norm(v, axis=0)
        padded = np.zeros(theirs.shape[1])
        padded[: len(sizes)] = (u * v).sum(0) / np.maximum(sizes, np.finfo(float).eps)
        return padded

    return correlations


def cca_of(folds: Folds, components: int = COMPONENTS, cross_validated: bool = False) -> Traces:
    found: Traces = {}
    for names, moments in folds if cross_validated else [(list(folds.target), folds.total)]:
        fit = _fit(moments, folds.channels, components)
        found |= {name: fit(folds.source[name], folds.target[name]) for name in names}
    return {name: found[name] for name in folds.target}


def cca(
    model: Activity,
    recording: Activity,
    components: int = COMPONENTS,
    *,
    cross_validated: bool = False,
) -> Traces:
    """Within each condition, the correlation of each canonical pair of principal components.

    The pairs are fitted on all conditions or, if `cross_validated`, on the others. There is one
    for each component of the recording: where the model has too few, the rest count as 0.
    Over 100 conditions are held out a tenth at a time.
    """
    require_positive(components=components)
    source, target = paired(model, recording, conditions=2 if cross_validated else 1)
    return cca_of(Folds(source, target), components, cross_validated)
