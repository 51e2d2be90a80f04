"""Principal components."""

from typing import NamedTuple

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.analysis.arrays import Activity, Traces, checked, require_positive
from motorloop.analysis.moments import Moments, moments_of

# Below this share of the first component's variance lies only float32 rounding.
RANK_TOLERANCE = 1e-12


class Components(NamedTuple):
    mean: np.ndarray  # [channels]
    axes: np.ndarray  # [channels, components]
    variance: np.ndarray  # [components], as shares of the total
    projections: Traces

    def project(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) @ self.axes


def leading(moments: Moments, components: int | None) -> tuple[np.ndarray, np.ndarray, float]:
    """The sums of squares along the leading axes, those axes, and the sum along all."""
    power, axes = np.linalg.eigh(moments.scatter)
    least = max(RANK_TOLERANCE * power[-1], moments.rounding)
    kept = np.flatnonzero(power > least)[::-1][:components]
    axes = axes[:, kept]
    # The sign is arbitrary; fixing it keeps figures alike from one machine to the next.
    axes *= np.sign(axes[abs(axes).argmax(0), np.arange(len(kept))])
    return power[kept], axes, power.sum()


def principal(traces: Traces, components: int | None) -> Components:
    """As `pca`, on checked arrays; constant ones have no components."""
    moments = moments_of([traces], list(traces))
    power, axes, total = leading(moments, components)
    mean = moments.mean
    projections = {name: (values - mean) @ axes for name, values in traces.items()}
    return Components(mean, axes, power / total, projections)


def pca(activity: Activity, components: int | None = None) -> Components:
    """The leading components of all conditions together; fewer, if the rank is lower."""
    if components is not None:
        require_positive(components=components)
    found = principal(checked("activity", activity), components)
    if not found.variance.size:
        raise MotorloopError("the activity is constant, so it has no principal components")
    return found
