"""Plays recorded signals against the simulation clock, which counts physics steps."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.movements import Movements, Signal
from mjx_envs.tasks.tracking.settings import TaskSettings

EVALUATED_CYCLES = 4


class Reference(NamedTuple):
    """What the recordings say at one moment, for each environment."""

    target: jax.Array  # [envs, markers, 3]; gaps are bridged
    target_velocity: jax.Array  # [envs, markers, 3]
    recorded: jax.Array  # [envs, markers]; false in a gap
    holding: jax.Array  # [envs]
    stimulus: jax.Array  # [envs, features]
    neurons: jax.Array  # [envs, neurons]
    has_neurons: jax.Array  # [envs]
    scalar: jax.Array  # [envs]; names the condition
    goal: jax.Array  # [envs, markers, 3]; from the first sample to the last, once it is cued
    go: jax.Array  # [envs]
    angles: jax.Array  # [envs, nq], or [envs, 0] where markers are tracked
    levers: jax.Array  # as `angles`; zero in a gap, and for a joint that is not tracked
    preview: jax.Array  # [envs, moments × what is tracked]; the change that is to come


def bridge_gaps(values: np.ndarray) -> np.ndarray:
    """Fill NaNs along the first axis with straight lines; a channel with no value becomes 0."""
    columns = np.array(values, dtype=float).reshape(len(values), -1)
    for column in columns.T:
        gaps = np.isnan(column)
        known = np.flatnonzero(~gaps)
        column[gaps] = np.interp(np.flatnonzero(gaps), known, column[known]) if known.size else 0
    return columns.reshape(values.shape)


class Track:
    """One signal per condition, padded into a table and read by linear interpolation."""

    def __init__(self, signals: Sequence[Signal | None], seconds_per_step: float, loop: bool):
        given = [signal for signal in signals if signal is not None]
        self.shape: tuple[int, ...] = given[0].values.shape[1:] if given else (0,)
        self.loop = loop
        self.lengths = np.array([len(s.values) if s else 1 for s in signals], np.int32)
        self.samples_per_step = np.array(
            [s.rate * seconds_per_step if s else 0 for s in signals], np.float32
        )
        table = (len(signals), int(self.lengths.max()), *self.shape)
        self.values, self.known = np.zeros(table, np.float32), np.zeros(table, bool)
        for row, signal in enumerate(signals):
            if signal is not None and signal.values.size:
                self.values[row, : len(signal.values)] = bridge_gaps(signal.values)
                self.known[row, : len(signal.values)] = ~np.isnan(signal.values)

    def at(self, condition: jax.Array, steps: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Values `steps` physics steps in, and whether each was really recorded there."""
        length = jnp.asarray(self.lengths)[condition]
        position = jnp.maximum(steps, 0) * jnp.asarray(self.samples_per_step)[condition]
        whole = jnp.floor(position).astype(jnp.int32)
        rows = jnp.stack([whole, whole + 1])
        rows = rows % length if self.loop else jnp.minimum(rows, length - 1)
        before, after = jnp.asarray(self.values)[condition, rows]
        fraction = (position - whole).reshape(-1, *[1] * len(self.shape))
        known_before, known_after = jnp.asarray(self.known)[condition, rows]
        return before + fraction * (after - before), known_before & (known_after | (fraction == 0))

    def has_ended(self, condition: jax.Array, steps: jax.Array) -> jax.Array:
        ends = self.lengths / np.maximum(self.samples_per_step, np.finfo(np.float32).eps)
        return steps >= jnp.asarray(ends)[condition]


class Playback:
    """Each condition is held at its first sample, then played once or in a loop."""

    def __init__(self, movements: Movements, settings: TaskSettings, timestep: float):
        conditions = movements.conditions
        recorded_seconds_per_step = timestep * settings.playback
        self.timestep = timestep
        self.loop = settings.loop
        self.repeat = settings.action_repeat
        self.hold_steps = round(settings.hold / timestep)
        self.cue_steps = round(settings.cue / timestep)
        self.go_clock = self.hold_steps - round(settings.reaction / timestep)
        self.training_count = len(movements.training)
        self.markers = Track([c.markers for c in conditions], recorded_seconds_per_step, self.loop)
        self.angles = Track([c.angles for c in conditions], recorded_seconds_per_step, self.loop)
        self.levers = np.zeros(0) if movements.levers is None else movements.levers
        self.preview_steps = [round(seconds / timestep) for seconds in settings.preview]
        self.neurons = Track([c.neurons for c in conditions], recorded_seconds_per_step, self.loop)
        self.stimulus = Track([c.stimulus for c in conditions], recorded_seconds_per_step, False)
        # Played once, a movement stops at its last sample; a loop runs on to its first.
        seconds = np.array(
            [c.markers.period - (0 if self.loop else 1 / c.markers.rate) for c in conditions]
        )
        self.movement_steps = seconds / recorded_seconds_per_step
        tracks = zip(self.markers.values, self.markers.lengths, strict=True)
        self.goals = np.array([values[length - 1] for values, length in tracks])
        by_duration = settings.condition_scalar == "duration"
        self.scalars = seconds if by_duration else np.arange(len(conditions), dtype=float)

    def at(self, condition: jax.Array, clock: jax.Array, age: jax.Array | None = None) -> Reference:
        """`clock` counts physics steps from the start of the hold, and `age` of the episode."""
        reach = jnp.asarray(self.goals - self.markers.values[:, 0])[condition]
        played = clock - self.hold_steps
        target, recorded = self.markers.at(condition, played)
        next_target, _ = self.markers.at(condition, played + self.repeat)
        neurons, neurons_known = self.neurons.at(condition, played)
        stimulus, _ = self.stimulus.at(condition, clock)
        angles, angles_known = self.angles.at(condition, played)
        tracked, now = (self.angles, angles) if self.levers.size else (self.markers, target)
        coming = [tracked.at(condition, played + steps)[0] - now for steps in self.preview_steps]
        return Reference(
            target=target,
            target_velocity=(next_target - target) / (self.repeat * self.timestep),
            recorded=recorded.all(-1),
            holding=played < 0,
            stimulus=jnp.where(self.stimulus.has_ended(condition, clock)[:, None], 0, stimulus),
            neurons=neurons,
            has_neurons=neurons_known.all(-1) & (played >= 0),
            scalar=jnp.asarray(self.scalars, jnp.float32)[condition],
            goal=reach if age is None else reach * (age >= self.cue_steps)[:, None, None],
            go=clock >= self.go_clock,
            angles=angles,
            levers=angles_known * self.levers.astype(np.float32),
            preview=jnp.stack(coming, 1).reshape(len(clock), -1),
        )

    def scored_rows(self, condition: int) -> slice:
        """The control steps of an evaluation that count: the last cycle, or all after the hold."""
        cycles = EVALUATED_CYCLES if self.loop else 1
        end = self.hold_steps + cycles * self.movement_steps[condition]
        start = end - self.movement_steps[condition]
        # Rounding first keeps a boundary that falls on a row from slipping by float error.
        first_row, end_row = np.ceil(np.round(np.array([start, end]) / self.repeat, 6)).astype(int)
        return slice(int(first_row), int(max(end_row, first_row + 1)))
