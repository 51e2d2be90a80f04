"""Aligns trials to an event."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.analysis.arrays import (
    Activity,
    Traces,
    checked,
    require_positive,
    require_same_conditions,
)
from motorloop.evaluation.sampling import resample

ROUNDING = 1e-3  # of a sample; event times are often float32


class Aligned(NamedTuple):
    time: np.ndarray  # seconds from the event
    traces: Traces


def align(
    activity: Activity,
    events: Mapping[Any, float],
    dt: float,
    window: tuple[float, float] | None = None,
) -> Aligned:
    """Each trial around its event, which is in seconds from its first sample.

    Trials whose event is NaN are left out. `window` is (start, end) in seconds from the event;
    by default, the longest that all trials cover.
    """
    require_positive(dt=dt)
    traces = checked("activity", activity)
    require_same_conditions(activity=traces, events=events)
    rows = {name: events[name] / dt for name in traces if not np.isnan(events[name])}
    if not rows:
        raise MotorloopError("the event occurs in no trial")
    earliest = -min(rows.values())
    latest = min(len(traces[name]) - 1 - row for name, row in rows.items())
    start, end = (earliest, latest) if window is None else (window[0] / dt, window[1] / dt)
    if not earliest - ROUNDING <= start < end <= latest + ROUNDING:
        raise MotorloopError(
            f"cannot align from {start * dt:g} to {end * dt:g} s: the trials all cover only "
            f"{earliest * dt:g} to {latest * dt:g} s from the event"
        )
    offsets = np.arange(np.ceil(start - ROUNDING), np.floor(end + ROUNDING) + 1)
    aligned = {
        n: resample(traces[n], at + offsets).astype(traces[n].dtype) for n, at in rows.items()
    }
    return Aligned(offsets * dt, aligned)
