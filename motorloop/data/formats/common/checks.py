"""What must hold in every format. A `place` words an index as the user would look for it."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from mjx_envs.core.errors import MotorloopError, unknown_name

MAX_VALUES = 2**27  # 1 GiB of float64

Place = Callable[[int], str]


def _frame(index: int) -> str:
    return f"frame {index + 1}"


def check_size(what: str, values: float, advice: str = "") -> None:
    if values > MAX_VALUES:
        raise MotorloopError(
            f"{what} would take {values:,.0f} numbers, and the limit is {MAX_VALUES:,}.{advice}"
        )


def repeats_last_time(time: np.ndarray) -> bool:
    return len(time) > 2 and bool(time[-1] == time[-2])


def check_time(time: np.ndarray, place: Place = _frame) -> None:
    """A repeated last time passes, as its row is dropped once the file is read."""
    for index in np.flatnonzero(~np.isfinite(time))[:1]:
        raise MotorloopError(f"{place(index)}: the time is missing.")
    steps = np.diff(time[:-1] if repeats_last_time(time) else time)
    for index in np.flatnonzero(steps <= 0)[:1] + 1:
        before, after = time[index - 1 : index + 1]
        motion = "stands still" if before == after else "runs backwards"
        raise MotorloopError(f"{place(index)}: time {motion}, from {before:.9g} to {after:.9g} s.")


def check_one_clock(times: Sequence[np.ndarray], columns: Sequence[int], place: Place) -> None:
    """Tables that were joined side by side repeat their column of times."""
    for time, column in zip(times[1:], columns[1:], strict=True):
        if not np.allclose(time, times[0], rtol=1e-12, atol=1e-9):
            raise MotorloopError(
                f"{place(column)}: a second column of times, which differs from the first. "
                "Save each clock's columns in a file of their own."
            )


def check_frame_numbers(numbers: np.ndarray, place: Place = _frame) -> None:
    """Without times, rows are taken to be evenly spaced."""
    for index in np.flatnonzero(np.isnan(numbers))[:1]:
        raise MotorloopError(f"{place(index)}: the frame number is missing.")
    for index in np.flatnonzero(np.diff(numbers) != 1)[:1] + 1:
        raise MotorloopError(
            f"{place(index)}: the frame number goes from {numbers[index - 1]:.9g} to "
            f"{numbers[index]:.9g}. A file without times needs every frame, in order."
        )


def times_at(rate: float, frames: int, start: float = 0.0) -> np.ndarray:
    if not 0 < rate < np.inf:
        raise MotorloopError(f"states a rate of {rate:g} Hz, which is not a positive number.")
    return start + np.arange(frames) / rate


def reconcile(time: np.ndarray, rate: float) -> tuple[np.ndarray, tuple[str, ...]]:
    """Exact times if `time` is only `rate`'s, rounded; otherwise `time`, and a notice."""
    if repeats_last_time(time) and time[-2] != time[-3]:
        time, notices = reconcile(time[:-1], rate)
        return np.append(time, time[-1]), notices
    decimals = next((n for n in range(9) if np.array_equal(time.round(n), time)), 9)
    nearest_frame = np.round(time[0] * rate) / rate
    start = nearest_frame if nearest_frame.round(decimals) == time[0] else time[0]
    exact = times_at(rate, len(time), start)
    rounding = 10.0**-decimals + 1e-6 * abs(exact[-1])  # the rate is rounded too
    if np.ptp(time - exact) < min(rounding, 0.5 / rate):
        return exact, ()
    return time, (f"The times do not follow the stated rate of {rate:g} Hz; the times are used.",)


def count_notices(what: str, stated: float | None, found: int) -> tuple[str, ...]:
    if stated is None or not np.isfinite(stated) or stated == found:
        return ()
    notice = f"The header states {stated:.0f} {what}, but the file has {found}, which are used."
    return (f"{notice} It may be cut short." if found < stated else notice,)


def choose(what: str, choices: Collection[str], select: str | None) -> str:
    if select is None and len(choices) == 1:
        return next(iter(choices))
    if select is None and not choices:
        raise MotorloopError(f"holds no {what}.")
    if select is None:
        raise MotorloopError(f"holds more than one {what}. Select one of: {', '.join(choices)}.")
    if select not in choices:
        raise MotorloopError(unknown_name(what, select, choices))
    return select
