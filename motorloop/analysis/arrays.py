"""Checks and resamples the arrays that every analysis takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mjx_envs.core.errors import MotorloopError, some

Activity = Mapping[Any, ArrayLike]  # {condition: [time, channels]}, as a user gives it
Traces = dict[Any, np.ndarray]  # the same, checked


def finite(subject: str, values: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError):
        raise MotorloopError(f"{subject} must be an array of real numbers") from None
    if not np.isfinite(array).all():
        first = np.argwhere(~np.isfinite(array))[0].tolist()
        raise MotorloopError(f"{subject} is NaN or infinite at {first}")
    return array


def _trace(subject: str, values: ArrayLike) -> np.ndarray:
    """Float32 stays as it is, since a copy of every trial would triple the memory."""
    is_single = isinstance(values, np.ndarray) and values.dtype == np.float32
    if is_single and np.isfinite(single := np.asarray(values)).all():
        return single
    return finite(subject, values)


def require_positive(**settings: float) -> None:
    for name, value in settings.items():
        if not 0 < value < np.inf:
            raise MotorloopError(f"{name} must be a positive number, not {value}")


def checked(subject: str, activity: Activity, conditions: int = 1) -> Traces:
    if not isinstance(activity, Mapping):
        raise MotorloopError(
            f"{subject} must be {{condition: [time, channels]}}, not a {type(activity).__name__}"
        )
    if len(activity) < conditions:
        raise MotorloopError(
            f"{subject} needs {conditions} or more conditions, but has {len(activity)}"
        )
    traces = {name: _trace(f"{subject}[{name!r}]", values) for name, values in activity.items()}
    first_name, first = next(iter(traces.items()))
    for name, values in traces.items():
        found = f"{subject}[{name!r}] has shape {values.shape}"
        if values.ndim != 2 or len(values) < 2 or not values.size:
            raise MotorloopError(f"{found}, but needs [time, channels], with 2 or more samples")
        if values.shape[1] != first.shape[1]:
            raise MotorloopError(f"{found}, but {first_name!r} has {first.shape[1]} channels")
    return traces


def _names(group: Mapping[Any, Any]) -> str:
    return f"[{some(list(map(repr, group)), 10)}]"


def require_same_conditions(**groups: Mapping[Any, Any]) -> None:
    (first_name, first), *others = groups.items()
    for name, group in others:
        if not isinstance(group, Mapping) or group.keys() != first.keys():
            found = _names(group) if isinstance(group, Mapping) else f"a {type(group).__name__}"
            raise MotorloopError(
                f"{name} must map the conditions of {first_name}, {_names(first)}, but got {found}"
            )


def paired(model: Activity, recording: Activity, conditions: int = 1) -> tuple[Traces, Traces]:
    """Both in the recording's order, with the same samples."""
    source = checked("model", model, conditions)
    target = checked("recording", recording, conditions)
    require_same_conditions(recording=target, model=source)
    for name, values in target.items():
        if len(source[name]) != len(values):
            raise MotorloopError(
                f"condition {name!r} has {len(source[name])} samples in the model, but "
                f"{len(values)} in the recording; resample one to the other"
            )
        if not varies(values):
            raise MotorloopError(f"recording[{name!r}] is constant, so there is nothing to explain")
    return {name: source[name] for name in target}, target


def varies(values: np.ndarray) -> bool:
    return bool((values != values[:1]).any())


def stacked(traces: Traces) -> np.ndarray:
    return np.concatenate(list(traces.values()), dtype=float)


def most_varied(traces: Traces, count: int) -> np.ndarray:
    """The channels with the largest variance over all conditions."""
    mean = sum(x.sum(0, dtype=float) for x in traces.values()) / sum(map(len, traces.values()))
    return np.argsort(-sum(np.sum((x - mean) ** 2, 0) for x in traces.values()))[:count]


def states_and_rates(values: np.ndarray, dt: float) -> tuple[np.ndarray, np.ndarray]:
    """Taken halfway between samples, so that a pure rotation shows no decay."""
    return (values[1:] + values[:-1]) / 2, np.diff(values, axis=0) / dt
