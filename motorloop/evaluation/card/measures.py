"""The card's measures of one rollout, on plain arrays with time first."""

import numpy as np

HARMONICS = 6
LOWEST_RIPPLE_HZ = 10.0  # about the sixth harmonic of a monkey's fastest cycling
STEADY = 1e-4  # commands that deviate by less have no variance to share out
# Below this mean activation, a ratio would compare rounding errors.
NO_ACTIVATION = 1e-3
SETTLING_SECONDS = 0.25
LEAD_SECONDS = 0.15  # muscles start before the movement that they cause
NEAR_BOUND = 0.05


def excess(used: float, least: float) -> float:
    return max(used, NO_ACTIVATION) / max(least, NO_ACTIVATION)


def speeds(points: np.ndarray, dt: float) -> np.ndarray:
    """[time, markers], over the step that led to each row; 0 at the first."""
    return np.linalg.norm(np.diff(points, axis=0, prepend=points[:1]), axis=-1) / dt


def at_rest(moving: np.ndarray, dt: float, go: float = np.nan) -> np.ndarray:
    """The rows at which the body has had time to settle, and has no reason to start.

    `moving` says where the target moves. `go` is the time of a go cue, if there is one.
    """
    rows = np.arange(len(moving))
    # The body starts with no activation, so it must settle at the first row too.
    last = np.maximum.accumulate(np.where(moving, rows, 0))
    coming = np.minimum.accumulate(np.where(moving, rows, np.inf)[::-1])[::-1]
    is_cued = (last * dt <= go) & (go <= rows * dt)
    is_settled = rows - last >= round(SETTLING_SECONDS / dt)
    return is_settled & (coming - rows > round(LEAD_SECONDS / dt)) & ~moving & ~is_cued


def median_frequency(target: np.ndarray) -> float:
    """In cycles a row: half of the power of the target's velocity lies at or below it."""
    velocity = np.nan_to_num(np.diff(target, axis=0)).reshape(len(target) - 1, -1)
    power = np.cumsum(np.sum(abs(np.fft.rfft(velocity, axis=0)) ** 2, 1))
    return float(np.searchsorted(power, power[-1] / 2) / len(velocity))


def _share(part: float, ctrl: np.ndarray) -> float | None:
    """Of the commands' sum of squares about their means."""
    whole = np.sum((ctrl - ctrl.mean(0)) ** 2)
    return float(part / whole) if whole > ctrl.size * STEADY**2 else None


def cycle_ripple(ctrl: np.ndarray, target: np.ndarray, period: float) -> float | None:
    """The share of one cycle's variance above its sixth harmonic. `period` is in rows.

    A loop that repeats its movement, as three strides do, counts harmonics of that movement.
    """
    if len(ctrl) <= 2 * HARMONICS + 1:
        return None
    highest = HARMONICS * max(1, round(median_frequency(target) * period))
    if len(ctrl) <= 2 * highest + 1:
        return None
    # A fit, since a cycle is seldom a whole number of rows, and a Fourier transform would leak.
    phases = np.outer(2 * np.pi * np.arange(len(ctrl)) / period, np.arange(highest + 1))
    waves, ctrl = np.c_[np.cos(phases), np.sin(phases[:, 1:])], ctrl.astype(float)
    return _share(np.sum((ctrl - waves @ np.linalg.lstsq(waves, ctrl)[0]) ** 2), ctrl)


def open_ripple(ctrl: np.ndarray, target: np.ndarray, moving_rows: int, dt: float) -> float | None:
    """As `cycle_ripple`, for a movement whose end does not meet its start.

    A reach speeds up and slows down once, so the rows in which the target moves are its cycle.
    """
    from scipy.fft import dct

    if len(ctrl) < 2:
        return None
    fundamental = max(1 / moving_rows, median_frequency(target))
    cutoff = max(HARMONICS * fundamental, LOWEST_RIPPLE_HZ * dt)
    # Cosines mirror the ends, where a Fourier transform would join them with a jump.
    ctrl = ctrl.astype(float)
    above = dct(ctrl, axis=0, norm="ortho")[int(2 * len(ctrl) * cutoff) + 1 :]
    return _share(np.sum(above**2), ctrl) if len(above) else None


def command_saturation(ctrl: np.ndarray, ctrl_range: np.ndarray) -> float:
    """The share at full effort, which for a motor may be in reverse. Being off does not count."""
    low, high = ctrl_range.T
    margin = NEAR_BOUND * np.maximum(abs(low), abs(high))
    return float(np.mean((ctrl > high - margin) & (high > 0) | (ctrl < low + margin) & (low < 0)))


def unit_saturation(hidden: np.ndarray, bound: float) -> float:
    """The share near ±`bound`; NaN if some pass it, since it is then no bound of theirs."""
    size = abs(hidden)
    return float(
        np.mean(size > (1 - NEAR_BOUND) * bound) if size.max() <= bound * 1.001 else np.nan
    )
