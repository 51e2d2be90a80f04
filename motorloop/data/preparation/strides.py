"""Finds one cycle in a recorded walk, and the speed of the ground under it."""

from typing import NamedTuple

import numpy as np

from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Signal

SHORTEST, LONGEST = 0.4, 2.5  # s, of a cycle
COMPARED = 0.05  # s; a cycle's ends must be alike for this long, so that their speeds agree too
# How unlike a cycle's ends may be, as a share of the difference between two moments at random.
WIDEST_SEAM = 0.35
FLAT = 0.2  # of a cycle; a foot stands flat for at least this long


class Cycle(NamedTuple):
    start: float  # s
    seconds: float

    def of(self, signal: Signal) -> Signal:
        from scipy.interpolate import make_interp_spline

        count = max(2, round(self.seconds * signal.rate))
        shares = np.arange(count) / count
        rows = np.minimum(
            (self.start + shares * self.seconds) * signal.rate, len(signal.values) - 1
        )
        line = make_interp_spline(
            np.arange(len(signal.values)), signal.values, 1, check_finite=False
        )
        return Signal(line(rows), count / self.seconds, signal.names, signal.peaks, signal.areas)


def find_cycle(name: str, angles: np.ndarray, rate: float) -> Cycle:
    """The stretch of `angles` [samples, joints] that has no gap, and ends most as it began."""
    from numpy.lib.stride_tricks import sliding_window_view

    width, gaps = max(1, round(COMPARED * rate)), np.cumsum(np.isnan(angles).any(1))
    at_random = 2 * np.nanvar(angles, 0).sum() + 1e-12
    found: list[tuple[float, int, int]] = []
    has_left = False
    for lag in range(1, min(round(LONGEST * rate), len(angles) - width) + 1):
        apart = np.sum((angles[lag:] - angles[:-lag]) ** 2, 1) / at_random
        apart[gaps[lag:] > gaps[:-lag]] = np.nan
        seams = np.nan_to_num(sliding_window_view(apart, width).mean(1), nan=np.inf) ** 0.5
        # A slow movement is like itself a moment later, and two cycles are as alike as one.
        if found and seams.min() > 2 * WIDEST_SEAM:
            break
        has_left |= bool(seams.min() > WIDEST_SEAM)
        if has_left and lag >= SHORTEST * rate and seams.min() <= WIDEST_SEAM:
            found.append((seams.min(), int(seams.argmin()) + width // 2, lag))
    if not found:
        raise MotorloopError(
            f"'{name}' holds no whole cycle of a gait: no stretch of {SHORTEST:g} to {LONGEST:g} s "
            f"without a gap ends as it began. It lasts {len(angles) / rate:.3g} s; it needs a "
            "little over one stride, so check data.crop."
        )
    _, start, lag = min(found)
    return Cycle(start / rate, lag / rate)


def flat_frames(velocity: np.ndarray) -> np.ndarray:
    """Those of one cycle in which a foot stands flat, which is when its `velocity` is steadiest."""
    apart = np.linalg.norm(velocity[:, None] - velocity, axis=-1)
    count = max(2, round(FLAT * len(velocity)))
    return np.argsort(apart[np.sort(apart)[:, count - 1].argmin()])[:count]
