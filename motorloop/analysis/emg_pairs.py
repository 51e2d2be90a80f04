"""Scores each EMG channel against its own muscles, beside their least-effort activations."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mjx_envs.bodies.effort import Effort
from mjx_envs.core.counting import counted
from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.movements import Signal
from mjx_envs.core.settings import spelled
from motorloop.analysis.arrays import Traces
from motorloop.analysis.lags import LAGS
from motorloop.analysis.run_data import RunData
from motorloop.analysis.stacks import Stack, centred, first_best, folds_of, power, ratio
from motorloop.analysis.timeline import Signals, Source, played, window_over
from motorloop.evaluation.sampling import pick, resample

Pairing = Mapping[Any, str | Sequence[str]]  # {channel's name or number: muscles}

# Of the recording. Each frame needs a solve for the least effort, which takes milliseconds.
FRAME_SECONDS, MOST_SECONDS = 0.01, 20


def _place(kind: str, given: Any, names: Sequence[str]) -> int:
    if (name := spelled(str(given), names)) not in names:
        raise MotorloopError(f"pair: {unknown_name(kind, name, names)}")
    return names.index(name)


def paired_muscles(
    pair: Pairing, channels: Sequence[str], muscles: Sequence[str]
) -> dict[int, list[int]]:
    """For each channel that `pair` lists, by name or number, or that is named as a muscle."""
    if not isinstance(pair, Mapping):
        raise MotorloopError(f"pair must be {{channel: muscles}}, not a {type(pair).__name__}")
    found = {
        index: [muscles.index(name)]
        for index, channel in enumerate(channels)
        if not channel.isdigit() and (name := spelled(channel, muscles)) in muscles
    }
    numbers = [str(index) for index in range(len(channels))]
    for channel, own in pair.items():
        is_number = str(channel) in numbers and channel not in channels
        index = _place("EMG channel", channel, numbers if is_number else channels)
        listed = own if isinstance(own, list | tuple) else [own]
        if not listed:
            raise MotorloopError(f"pair: EMG channel '{channel}' has no muscle")
        found[index] = [_place("muscle", name, muscles) for name in listed]
    return dict(sorted(found.items()))


def correlation(ours: Stack, theirs: Stack) -> float:
    """Over all conditions at once."""
    x, y = centred(ours), centred(theirs)
    return float(ratio(np.vdot(x, y), np.sqrt(power(x) * power(y))))


def channel_scores(at_each_lag: np.ndarray, recording: Stack) -> dict[str, float]:
    """`at_each_lag` is a stack for each of `LAGS`. Each condition's lag is chosen on the others."""
    found = {"r": correlation(at_each_lag[0], recording)}
    if len(recording) > 1:
        choices = np.zeros(len(recording), int)
        for fold in folds_of(len(recording)):
            rest = np.delete(np.arange(len(recording)), fold)
            scores = [correlation(stack[rest], recording[rest]) for stack in at_each_lag]
            choices[fold] = first_best(np.array(scores))
        moved = at_each_lag[choices, np.arange(len(recording))]
        found |= {"lagged_r": correlation(moved, recording), "lag": LAGS[choices].mean()}
    return found


def _affordable(emg: Signals) -> dict[str, Signal]:
    """Some of the conditions, and only the start of a long one."""
    cut = {n: replace(x, values=x.values[: int(MOST_SECONDS / 2 * x.rate)]) for n, x in emg.items()}
    usual = np.mean([signal.period for signal in cut.values()]) + np.ptp(LAGS)
    return {name: cut[name] for name in pick(cut, max(2, int(MOST_SECONDS / usual)))}


def _activations(run_data: RunData, signals: Signals) -> dict[str, Source]:
    """The controller's and the least, from the same frames: those that some lag reads."""
    effort = Effort(run_data.run.setup.model)
    stride = max(1, round(FRAME_SECONDS * run_data.rows_per_second))
    firsts, own, least = {}, {}, {}
    for name in counted(signals, "Finding the least effort", run_data.say):
        arrays = [run_data.traces(key)[name] for key in ("qpos", "qvel", "activation")]
        ends = run_data.rows(name, np.array([LAGS.min(), signals[name].period + LAGS.max()]))
        firsts[name], last = np.clip(ends, 0, len(arrays[0]) - 1).astype(int)
        qpos, qvel, own[name] = (x[firsts[name] : last + stride + 1 : stride] for x in arrays)
        least[name] = np.array(list(map(effort.least_like, qpos, qvel, own[name])))

    def read(frames: Traces, name: str, seconds: np.ndarray) -> np.ndarray:
        return resample(frames[name], (run_data.rows(name, seconds) - firsts[name]) / stride)

    return {"controller": partial(read, own), "least_effort": partial(read, least)}


def against_emg(run_data: RunData, emg: Signals, pair: Pairing) -> dict[str, Any]:
    """{channel: its muscles, and the scores of the controller's and the least activations}."""
    first, muscles = next(iter(emg.values())), run_data.run.setup.body_index.muscles
    channels = first.names or [str(index) for index in range(first.values.shape[1])]
    if not (pairs := paired_muscles(pair, channels, muscles)):
        return {}
    signals, loop = _affordable(emg), run_data.playback.loop
    window = window_over(signals, loop)
    recording = window.of(played(emg, loop))
    sources = _activations(run_data, signals)
    stacks = {name: np.array([*map(partial(window.of, x), LAGS)]) for name, x in sources.items()}
    return {
        channels[index]: {"muscles": [muscles[muscle] for muscle in own]}
        | {
            name: channel_scores(stack[..., own].mean(-1, keepdims=True), recording[..., [index]])
            for name, stack in stacks.items()
        }
        for index, own in pairs.items()
    }
