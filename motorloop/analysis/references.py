"""What neurons score against other neurons, which shows how high a model could hope to get."""

from collections.abc import Collection, Iterable
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from mjx_envs.core.errors import MotorloopError, some
from mjx_envs.core.movements import Signal
from motorloop.analysis._similarity import cka_of, similarities
from motorloop.analysis.arrays import Traces, checked
from motorloop.analysis.stacks import Stack, centred, ratio
from motorloop.analysis.timeline import Signals, Source, Window, duration, played
from motorloop.data.formats.npz import read_arrays
from motorloop.data.musim import read_conditions
from motorloop.data.preparation.scaling import SOFTNESS, soft_ranges

SPLITS = 20


def soft_gains(traces: Iterable[np.ndarray], peaks: np.ndarray) -> np.ndarray | None:
    """What divides each neuron by its range + 5 spikes/s, given what a value of 1 was.

    Files seldom state a unit, so values that never pass 5 are taken to be scaled already.
    """
    ends = np.array([(values.min(0), values.max(0)) for values in traces]) * peaks
    return peaks / soft_ranges(ends) if ends.max() > SOFTNESS else None


def _read_npz(path: Path) -> Traces:
    try:
        return read_arrays(path)
    except (MotorloopError, OSError, ValueError, TypeError, EOFError, BadZipFile) as error:
        raise MotorloopError(f"cannot read {path}: {error!s:.200}") from error


def read_by_condition(path: Path, known: Collection[str]) -> Traces:
    """An NPZ file of an array for each condition, or a pickle in µSim's layout."""
    if path.suffix.lower() == ".npz":
        return _read_npz(path)
    # That layout puts the split before each name, which other sources' conditions do not have.
    return {
        bare if name not in known and (bare := name.partition("_")[2]) in known else name: values
        for name, values in read_conditions(path).items()
    }


def read_reference(path: Path, neurons: Signals, loop: bool) -> Source:
    """Another recording, with each condition stretched over the time that `neurons` cover."""
    found = read_by_condition(path, neurons)
    if missing := [name for name in neurons if name not in found]:
        raise MotorloopError(
            f"{path}: a reference needs every condition that has neurons, but lacks "
            f"{some(missing, 10)}. It has {some(list(found), 10) or 'none'}."
        )
    traces = checked(str(path), {name: found[name] for name in neurons})
    if not any(np.ptp(values, axis=0).any() for values in traces.values()):
        raise MotorloopError(f"{path}: the reference is constant")
    gains = soft_gains(traces.values(), np.ones(1))
    signals = {
        name: Signal(
            values if gains is None else values * gains,
            (len(values) - (not loop)) / duration(neurons[name], loop),
        )
        for name, values in traces.items()
    }
    return played(signals, loop)


def _mean_scores(pairs: Iterable[tuple[Stack, Stack]]) -> dict[str, float]:
    rows = [
        {part: s.item() for part, s in similarities(x, y, np.ones((1, y.shape[-1]))).items()}
        | {"cka": cka_of(x, y)}
        for x, y in pairs
    ]
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: float(np.mean([row[key] for row in rows if key in row])) for key in keys}


def neuron_halves(recording: Stack) -> dict[str, float]:
    """A random half of the neurons against the rest."""
    random = np.random.default_rng(0)
    splits = (np.array_split(random.permutation(recording.shape[-1]), 2) for _ in range(SPLITS))
    return _mean_scores((recording[..., one], recording[..., other]) for one, other in splits)


def trial_halves(trials: Traces, neurons: Signals, window: Window) -> dict[str, float]:
    """The mean of a random half of [trials, time, neurons] against that of the rest."""
    random = np.random.default_rng(0)
    window = Window({name: at for name, at in window.seconds.items() if name in trials})

    def stack(traces: Traces) -> Stack:
        signals = {name: Signal(values, neurons[name].rate) for name, values in traces.items()}
        return window.of(played(signals, loop=False))

    # The file is in its own unit, so each neuron gets the size that it has in the run.
    means = stack({name: trials[name].mean(0) for name in window.seconds})
    gains = ratio(centred(window.of(played(neurons, False))).std(0), centred(means).std(0))

    def halves() -> tuple[Stack, Stack]:
        drawn = {n: np.array_split(random.permutation(len(trials[n])), 2) for n in window.seconds}
        one, other = (
            gains * stack({name: trials[name][rows[side]].mean(0) for name, rows in drawn.items()})
            for side in (0, 1)
        )
        return one, other

    return _mean_scores(halves() for _ in range(SPLITS))
