"""The recordings as tables, from which each trial has its own rows.

Compiled programs take them as an argument, so a program's size does not grow with the data.
They end in spare rows, which nothing reads, so data of a similar size find the same program.
"""

from typing import Any, NamedTuple

DERIVED_SIGNALS = ("prescribed", "load_torques", "activations", "feedforward")
GAIT_SIGNALS = ("speeds", "ground_force")
SIGNALS = (
    "markers",
    "neurons",
    "stimulus",
    "emg",
    "angles",
    "loads",
    *GAIT_SIGNALS,
    *DERIVED_SIGNALS,
)
FEWEST_ROWS, FINER_FROM = 16, 2**16


def room_for(rows: int) -> int:
    """The next power of two or, for a large table, one of four steps on the way there."""
    whole = max(FEWEST_ROWS, 1 << (rows - 1).bit_length())
    step = whole if whole <= FINER_FROM else whole // 8
    return -(-rows // step) * step


class Track(NamedTuple):
    """One signal, with the trials end to end, so that a long one pads no other."""

    values: Any  # [samples, ...]; gaps are bridged
    known: Any  # as `values`; false in a gap, and where a trial lacks the signal
    first: Any  # [trials]; the row of each one's first sample
    lengths: Any  # [trials], in samples
    samples_per_step: Any  # [trials]
    steps: Any  # [trials]; the physics steps until the signal ends


class Starts(NamedTuple):
    """Where episodes can begin: at the start of the hold, or at moments of the movement."""

    qpos: Any  # [trials, starts, nq]
    qvel: Any  # [trials, starts, nv]
    clock: Any  # [trials, starts]


class DenseStarts(NamedTuple):
    """In place of the moments of `Starts`, if those lie far apart. Trials are end to end."""

    qpos: Any  # [starts, nq]
    qvel: Any  # [starts, nv]
    clock: Any  # [starts]
    first: Any  # [training trials]; the row of each one's first start
    counts: Any  # [training trials]


class Shifts(NamedTuple):
    """What moving a trial's start by a metre along each axis does, to first order."""

    pose: Any  # [training trials, 3, nq]
    marker: Any  # [training trials, 3, markers, 3]


class Scales(NamedTuple):
    """What calibration made of the recordings."""

    obs: Any  # a `Scaling`, as the next is
    state: Any
    leverage: Any  # [nu, nu]
    command: Any  # a factor that brings the commands that the movements need to a common size
    zoom: Any  # that factor, or 1 if it is less


class Trials(NamedTuple):
    """Training trials come first."""

    markers: Track
    angles: Track
    neurons: Track
    stimulus: Track
    emg: Track
    loads: Track
    speeds: Track
    ground_force: Track
    prescribed: Track
    load_torques: Track
    activations: Track
    feedforward: Track
    condition: Any  # [trials]; the number by which a controller may tell them apart
    events: dict[str, Any]  # each [trials], in physics steps from the start of the hold
    goals: Any  # [trials, markers, 3]
    order: Any  # [training trials], as they are dealt to episodes
    bumps: Any = None  # [trials, 3] in newtons, if any trial has one
    starts: Any = None  # `Starts`, once inverse kinematics has found them
    dense_starts: Any = None  # `DenseStarts`, if a training trial is long
    shifts: Any = None  # `Shifts`, if training varies the starts
    # These have no row for each trial.
    usual_length: Any = None  # [nu], once inverse kinematics has found it
    training_count: Any = None
    scales: Any = None  # `Scales`, once calibration has found them
