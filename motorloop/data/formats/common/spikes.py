"""Turns spike times into rates."""

from collections.abc import Sequence

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.checks import check_size

SAMPLES_PER_DEVIATION = 2
KERNEL_DEVIATIONS = 5


def firing_rates(
    trains: Sequence[np.ndarray], start: float, stop: float, deviation: float
) -> tuple[np.ndarray, np.ndarray]:
    """Times, and [times, trains] in Hz: a Gaussian of unit area at each spike's exact time."""
    if not 0 < deviation < np.inf:
        raise MotorloopError(f"spikes need a smoothing above 0 s, not {deviation:g}.")
    step = deviation / SAMPLES_PER_DEVIATION
    frames = int(np.ceil((stop - start) / step)) + 1
    check_size("its firing rates", frames * len(trains), " More smoothing needs fewer.")
    rates = np.zeros((len(trains), frames))
    reach = KERNEL_DEVIATIONS * SAMPLES_PER_DEVIATION
    for rate, spikes in zip(rates, trains, strict=True):
        position = (spikes - start) / step
        nearest = position.round().astype(int)
        for offset in range(-reach, reach + 1):
            frame = nearest + offset
            inside = (frame >= 0) & (frame < frames)
            distance = (frame - position)[inside] / SAMPLES_PER_DEVIATION
            np.add.at(rate, frame[inside], np.exp(-0.5 * distance**2))
    rates /= deviation * np.sqrt(2 * np.pi)
    return start + step * np.arange(frames), rates.T
