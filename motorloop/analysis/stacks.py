"""Conditions on a common number of bins, as one array, and the ways to divide it."""

import math

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.analysis.arrays import (
    Activity,
    Traces,
    checked,
    require_same_conditions,
    varies,
)
from motorloop.analysis.components import RANK_TOLERANCE
from motorloop.evaluation.sampling import resample

Stack = np.ndarray  # [conditions, bins, channels]

MOST_FOLDS = 8
TIE = 1e-6  # scores this close are equal, so that rounding never decides between them


def _median_length(traces: Traces) -> int:
    return int(np.median([len(values) for values in traces.values()]))


def _on_bins(traces: Traces, bins: int) -> Stack:
    return np.array(
        [resample(values, np.linspace(0, len(values) - 1, bins)) for values in traces.values()]
    )


def stack_of(subject: str, activity: Activity, conditions: int = 1) -> Stack:
    """A user's arrays, each stretched to their median length."""
    traces = checked(subject, activity, conditions)
    stack = _on_bins(traces, _median_length(traces))
    if not centred(stack).any():
        raise MotorloopError(f"{subject} is constant")
    return stack


def stacks_of(model: Activity, recording: Activity, conditions: int = 1) -> tuple[Stack, Stack]:
    """Both in the recording's order, and stretched to its median length."""
    ours, theirs = checked("model", model, conditions), checked("recording", recording, conditions)
    require_same_conditions(recording=theirs, model=ours)
    for name, values in theirs.items():
        if not varies(values):
            raise MotorloopError(f"recording[{name!r}] is constant, so there is nothing to explain")
    bins = _median_length(theirs)
    return _on_bins({name: ours[name] for name in theirs}, bins), _on_bins(theirs, bins)


def in_rows(stack: Stack) -> np.ndarray:
    return stack.reshape(math.prod(stack.shape[:-1]), stack.shape[-1])


def centred(stack: Stack) -> np.ndarray:
    """[samples, channels]: all conditions in rows, about their one mean."""
    rows = in_rows(stack)
    rows = rows - rows[0].astype(float)  # which leaves a constant exactly 0
    rows -= rows.mean(0)
    return rows


def power(values: np.ndarray) -> float:
    return float(np.vdot(values, values))


def parts(stack: Stack) -> tuple[Stack, Stack]:
    """The mean over conditions, [1, bins, channels], and what it leaves of each; both centred."""
    whole = centred(stack).reshape(stack.shape)
    common = whole.mean(0, keepdims=True)
    specific, least = whole - common, RANK_TOLERANCE * power(whole)
    # A part that is only rounding would be scored as if it were a signal.
    return common * (len(stack) * power(common) > least), specific * (power(specific) > least)


def folds_of(conditions: int) -> list[np.ndarray]:
    """Each condition alone or, if there are many, random groups that are always the same."""
    order = np.random.default_rng(0).permutation(conditions)
    return [order[first::MOST_FOLDS] for first in range(min(conditions, MOST_FOLDS))]


def first_best(scores: np.ndarray) -> int:
    return int(np.argmax(scores >= scores.max() - TIE))


def ratio(above: np.ndarray | float, below: np.ndarray | float) -> np.ndarray:
    """0 where there is nothing to divide by."""
    return np.where(np.greater(below, 0), above / np.where(np.greater(below, 0), below, 1), 0)
