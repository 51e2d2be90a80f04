"""jPCA: the planes in which activity rotates (Churchland et al., 2012)."""

from typing import NamedTuple

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.analysis.arrays import (
    Activity,
    Traces,
    checked,
    require_positive,
    stacked,
    states_and_rates,
)
from motorloop.analysis.components import pca


class Rotations(NamedTuple):
    frequencies: np.ndarray  # [planes] in Hz, fastest first
    planes: np.ndarray  # [planes, channels, 2]
    variance: np.ndarray  # [planes], as shares of the total
    rotation_r2: float  # of the rate of change, by a skew-symmetric matrix
    linear_r2: float  # by any matrix
    projections: Traces  # [time, 2] in the first plane, turning anticlockwise


def _less_condition_mean(traces: Traces) -> Traces:
    if len(traces) < 2 or len({len(values) for values in traces.values()}) > 1:
        raise MotorloopError("subtract_mean needs 2 or more conditions, all of one length")
    mean = sum(values.astype(float) for values in traces.values()) / len(traces)
    return {name: (values - mean).astype(values.dtype) for name, values in traces.items()}


def jpca(
    activity: Activity, dt: float, components: int = 6, *, subtract_mean: bool = False
) -> Rotations:
    """Fits ẋ = x M with M skew-symmetric, in the leading components; samples are `dt` s apart.

    `subtract_mean` first removes the mean over conditions at each time.
    """
    require_positive(dt=dt)
    traces = checked("activity", activity)
    reduced = pca(_less_condition_mean(traces) if subtract_mean else traces, components)
    pairs = [states_and_rates(values, dt) for values in reduced.projections.values()]
    states, rates = map(np.concatenate, zip(*pairs, strict=True))
    if states.shape[1] < 2 or np.linalg.matrix_rank(states) < states.shape[1] or not rates.any():
        raise MotorloopError("jPCA needs activity that moves in 2 or more dimensions")

    # The best M solves C M + M C = XᵀẊ − ẊᵀX, which is diagonal in the eigenvectors of C = XᵀX.
    power, basis = np.linalg.eigh(states.T @ states)
    flow = basis.T @ states.T @ rates @ basis
    skew = basis @ ((flow - flow.T) / (power[:, None] + power)) @ basis.T
    linear = np.linalg.lstsq(states, rates)[0]

    speeds, vectors = np.linalg.eigh(1j * skew)
    fastest = np.arange(len(speeds))[::-1][: len(speeds) // 2]
    planes = np.sqrt(2) * np.stack([vectors.imag.T[fastest], vectors.real.T[fastest]], -1)
    samples = stacked(reduced.projections)
    share = np.sum((samples @ planes) ** 2, (1, 2)) / np.sum(samples**2) * reduced.variance.sum()

    def explained(matrix: np.ndarray) -> float:
        return float(1 - np.sum((rates - states @ matrix) ** 2) / np.sum(rates**2))

    return Rotations(
        speeds[fastest] / (2 * np.pi),
        reduced.axes @ planes,
        share,
        explained(skew),
        explained(linear),
        {name: values @ planes[0] for name, values in reduced.projections.items()},
    )
