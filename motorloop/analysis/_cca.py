"""Canonical correlation analysis."""

from collections.abc import Callable

import numpy as np

from motorloop.analysis.arrays import Activity, Traces, paired, require_positive, stacked, without
from motorloop.analysis.components import principal


def _fit(
    source: Traces, target: Traces, components: int
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """A function that gives the correlations of the fitted pairs in any samples."""
    ours, theirs = principal(source, components), principal(target, components)
    x, y = stacked(ours.projections), stacked(theirs.projections)
    x_size, y_size = np.linalg.norm(x, axis=0), np.linalg.norm(y, axis=0)
    left, _, right = np.linalg.svd((x / x_size).T @ (y / y_size), full_matrices=False)

    def correlations(model: np.ndarray, recording: np.ndarray) -> np.ndarray:
        u = ours.project(model) / x_size @ left
        v = theirs.project(recording) / y_size @ right.T
        u, v = u - u.mean(0), v - v.mean(0)
        sizes = np.linalg.norm(u, axis=0) * np.linalg.norm(v, axis=0)
        found = (u * v).sum(0) / np.maximum(sizes, np.finfo(float).eps)
        return np.pad(found, (0, y.shape[1] - len(found)))

    return correlations


def cca(
    model: Activity, recording: Activity, components: int = 10, *, cross_validated: bool = False
) -> Traces:
    """Within each condition, the correlation of each canonical pair of principal components.

    The pairs are fitted on all conditions or, if `cross_validated`, on the others. There is one
    for each component of the recording: where the model has too few, the rest count as 0.
    """
    require_positive(components=components)
    source, target = paired(model, recording, conditions=2 if cross_validated else 1)
    if cross_validated:
        fits = {n: _fit(without(source, n), without(target, n), components) for n in target}
    else:
        fits = dict.fromkeys(target, _fit(source, target, components))
    return {name: fit(source[name], target[name]) for name, fit in fits.items()}
