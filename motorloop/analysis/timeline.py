"""Puts signals and rollouts of any rates on the same moments of a recording."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from mjx_envs.core.counting import counted
from mjx_envs.core.movements import Signal
from motorloop.analysis.arrays import Traces
from motorloop.analysis.stacks import Stack
from motorloop.evaluation.sampling import resample

# Gives a condition's [moments, channels] at some seconds of its recording.
Source = Callable[[str, np.ndarray], np.ndarray]
Signals = Mapping[str, Signal]  # by condition

USUAL_BINS, LONGEST_BIN, MOST_SAMPLES = 100, 0.02, 20_000


def played(signals: Signals, loop: bool) -> Source:
    """A loop runs on at both ends, and any other signal holds them."""

    def read(name: str, seconds: np.ndarray) -> np.ndarray:
        values, rows = signals[name].values, seconds * signals[name].rate
        if not loop:
            return resample(values, rows)
        before = np.floor(rows).astype(int)
        early, late = values[before % len(values)], values[(before + 1) % len(values)]
        return early + (rows - before)[:, None] * (late - early)

    return read


def sample_times(signal: Signal) -> np.ndarray:
    return np.arange(len(signal.values)) / signal.rate


def at_samples(
    source: Source,
    recording: Signals,
    say: Callable[[str], None] = lambda line: None,
    kind: DTypeLike = float,
) -> Traces:
    names = counted(recording, "Resampling", say)
    return {name: source(name, sample_times(recording[name])).astype(kind) for name in names}


def duration(signal: Signal, loop: bool) -> float:
    return signal.period - (0 if loop else 1 / signal.rate)


class Window(NamedTuple):
    """The moments at which conditions are compared."""

    seconds: dict[str, np.ndarray]  # equally many for each condition

    def of(self, source: Source, lag: float = 0.0) -> Stack:
        """With a `lag`, the source is read that much later."""
        return np.array([source(name, at + lag) for name, at in self.seconds.items()], float)


def window_over(signals: Signals, loop: bool) -> Window:
    """All of each signal, in 100 bins; fewer if it has fewer samples, and more if it is long."""
    lasting = {name: duration(signal, loop) for name, signal in signals.items()}
    needed = min(np.median(list(lasting.values())) / LONGEST_BIN, MOST_SAMPLES / len(signals))
    samples = np.median([len(signal.values) for signal in signals.values()])
    bins = int(min(samples, max(USUAL_BINS, needed)))
    return Window({name: np.linspace(0, end, bins, not loop) for name, end in lasting.items()})
