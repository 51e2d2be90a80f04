"""The movements that a tracking task follows, as plain arrays in the world frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

GROUND = ""  # in place of a body's name


class Load(NamedTuple):
    """The body that a measured force acts on, and those in whose frames it is given."""

    body: str
    force_in: str = GROUND  # the free torque too
    point_in: str = GROUND


def load_values(force: np.ndarray, point: np.ndarray, torque: np.ndarray) -> np.ndarray:
    """[..., 5, 3]: the force, the free torque, and the force times the point's x, y and z.

    Unlike the point, these fade with the force, so they can be filtered, added and interpolated.
    """
    spread = point[..., None] * force[..., None, :]
    return np.concatenate([force[..., None, :], torque[..., None, :], spread], -2)


@dataclass(frozen=True)
class Signal:
    """Evenly spaced samples; sample i belongs to i / rate seconds of the recording."""

    values: np.ndarray  # [samples, ...]
    rate: float  # Hz
    names: tuple[str, ...] = ()  # of the channels, where the file gives them
    peaks: np.ndarray | None = None  # [channels]; what a value of 1 was in the file, where kept
    areas: tuple[str, ...] = ()  # of the brain, for each channel, where they are known

    @property
    def period(self) -> float:
        """Seconds until a looping signal is back at its first sample."""
        return len(self.values) / self.rate


@dataclass(frozen=True)
class Condition:
    name: str
    split: Literal["train", "test"]
    markers: Signal  # [samples, markers, 3] in metres; NaN marks a gap
    neurons: Signal | None = None  # [samples, neurons], on one scale for all conditions
    stimulus: Signal | None = None  # [samples, features]
    emg: Signal | None = None  # [samples, channels], each on one scale for all conditions
    # [samples, nq]; NaN for a joint that is not tracked. Where given, `markers` follow from these.
    angles: Signal | None = None
    onset: float = 0.0  # seconds into the recording at which the body starts to move
    # Seconds into the recording, and negative before it. The task acts on "cue", "go", "bump" and
    # "arrive". An event that only other conditions have never happens in this one.
    events: Mapping[str, float] = field(default_factory=dict)
    goal: np.ndarray | None = None  # [markers, 3]; by default the last sample
    bump: np.ndarray | None = None  # [3] newtons, for `task.push_seconds` from the event "bump"
    start: float = 0.0  # seconds from the event that its trials are aligned on, to its first sample
    count: int = 1  # of the trials that it is the mean of
    # [parts, samples, neurons]: stand-ins for those trials, with their mean and that mean's noise.
    repeats: np.ndarray | None = None
    loads: Signal | None = None  # [samples, loads, 5, 3], as `load_values` gives them
    # Of a walk, whose cycle stays on the spot: how it moved over the ground, and what bore it.
    speeds: Signal | None = None  # [samples, nv]
    ground_force: Signal | None = None  # [samples, feet, 3]
    # The rest follow from the poses that fit the movement.
    prescribed: Signal | None = None  # [samples, those joints' coordinates and then their speeds]
    load_torques: Signal | None = None  # [samples, nv]; where given, they act in place of `loads`
    activations: Signal | None = None  # [samples, na], with which an episode starts there
    feedforward: Signal | None = None  # [samples, nu]: the commands that the controller corrects


@dataclass(frozen=True)
class Movements:
    marker_names: tuple[str, ...]  # each names a site or a body of the model
    recorded_axes: np.ndarray  # [markers, 3] bool; the others are tracked but not in `rmse_mm`
    conditions: tuple[Condition, ...]  # training conditions first
    levers: np.ndarray | None = None  # [nq]; with angles, the metres that a radian of error counts
    loads: tuple[Load, ...] = ()
    carried: np.ndarray | None = None  # [markers] bool; moved by prescribed joints alone
    weights: np.ndarray | None = None  # [markers]; how much each counts in inverse kinematics
    feet: tuple[str, ...] = ()  # bodies, if the movements are walks

    @property
    def training(self) -> tuple[Condition, ...]:
        return tuple(condition for condition in self.conditions if condition.split == "train")

    @property
    def event_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for c in self.conditions for name in c.events))
