"""Principal components."""

from typing import NamedTuple

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.analysis.arrays import Activity, Traces, checked, require_positive, stacked, varies

# Below this share of the first component's variance lies only float32 rounding.
RANK_TOLERANCE = 1e-12


class Components(NamedTuple):
    mean: np.ndarray  # [channels]
    axes: np.ndarray  # [channels, components]
    variance: np.ndarray  # [components], as shares of the total
    projections: Traces

    def project(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) @ self.axes


def principal(traces: Traces, components: int | None) -> Components:
    """As `pca`, on checked arrays; constant ones have no components."""
    samples = stacked(traces)
    mean = samples.mean(0)
    samples -= mean
    power, axes = np.linalg.eigh(samples.T @ samples)
    kept = np.flatnonzero((power > RANK_TOLERANCE * power[-1]) & varies(samples))[::-1][:components]
    axes = axes[:, kept]
    # The sign is arbitrary; fixing it keeps figures alike from one machine to the next.
    axes *= np.sign(axes[abs(axes).argmax(0), np.arange(len(kept))])
    projections = {name: (values - mean) @ axes for name, values in traces.items()}
    return Components(mean, axes, power[kept] / power.sum(), projections)


def pca(activity: Activity, components: int | None = None) -> Components:
    """The leading components of all conditions together; fewer, if the rank is lower."""
    if components is not None:
        require_positive(components=components)
    found = principal(checked("activity", activity), components)
    if not found.variance.size:
        raise MotorloopError("the activity is constant, so it has no principal components")
    return found
