"""The recordings as tables with a row for each trial.

Compiled programs take them as an argument, so a program's size does not grow with the data.
"""

from typing import Any, NamedTuple

SIGNALS = ("markers", "neurons", "stimulus", "emg", "angles")


class Track(NamedTuple):
    """One signal, padded to the longest trial."""

    values: Any  # [trials, samples, ...]; gaps are bridged
    known: Any  # as `values`; false in a gap, and where a trial lacks the signal
    lengths: Any  # [trials], in samples
    samples_per_step: Any  # [trials]
    steps: Any  # [trials]; the physics steps until the signal ends


class Starts(NamedTuple):
    """Where episodes can begin: at the start of the hold, or at moments of the movement."""

    qpos: Any  # [trials, starts, nq]
    qvel: Any  # [trials, starts, nv]
    clock: Any  # [trials, starts]


class Trials(NamedTuple):
    """Training trials come first."""

    markers: Track
    angles: Track
    neurons: Track
    stimulus: Track
    emg: Track
    condition: Any  # [trials]; the number by which a controller may tell them apart
    events: dict[str, Any]  # each [trials], in physics steps from the start of the hold
    starts: Any = None  # `Starts`, once inverse kinematics has found them
