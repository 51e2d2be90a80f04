"""Plays recorded signals against the simulation clock, which counts physics steps."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.moment import Reference
from mjx_envs.core.movements import Movements, Signal
from mjx_envs.core.trials import SIGNALS, Track, Trials
from mjx_envs.tasks.tracking.settings import TaskSettings
from mjx_envs.tasks.tracking.variation import Varied

EVALUATED_CYCLES = 4
ALIGNMENT = 64  # bytes


def bridge_gaps(values: np.ndarray) -> np.ndarray:
    """Fill NaNs along the first axis with straight lines; a channel with no value becomes 0."""
    columns = np.array(values, dtype=float).reshape(len(values), -1)
    for column in columns.T:
        gaps = np.isnan(column)
        known = np.flatnonzero(~gaps)
        column[gaps] = np.interp(np.flatnonzero(gaps), known, column[known]) if known.size else 0
    return columns.reshape(values.shape)


def _aligned_zeros(shape: tuple[int, ...], kind: type) -> np.ndarray:
    """On a CPU, JAX shares an aligned array where it would copy another for each program."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    room = np.zeros(size + ALIGNMENT, np.uint8)
    return room[-room.ctypes.data % ALIGNMENT :][:size].view(kind).reshape(shape)


def make_track(signals: Sequence[Signal | None], seconds_per_step: float) -> Track:
    given = [signal for signal in signals if signal is not None]
    lengths = np.array([len(s.values) if s else 1 for s in signals], np.int32)
    first = np.cumsum(lengths, dtype=np.int32) - lengths
    per_step = np.array([s.rate * seconds_per_step if s else 0 for s in signals], np.float32)
    table = (int(lengths.sum()), *(given[0].values.shape[1:] if given else (0,)))
    values, known = _aligned_zeros(table, np.float32), _aligned_zeros(table, bool)
    for row, signal in zip(first, signals, strict=True):
        if signal is not None and signal.values.size:
            rows = slice(row, row + len(signal.values))
            known[rows] = ~np.isnan(signal.values)
            values[rows] = signal.values if known[rows].all() else bridge_gaps(signal.values)
    steps = lengths / np.maximum(per_step, np.finfo(np.float32).eps)
    return Track(values, known, first, lengths, per_step, steps.astype(np.float32))


def read_track(
    track: Track, condition: jax.Array, steps: jax.Array, loop: bool
) -> tuple[jax.Array, jax.Array]:
    """Interpolated values `steps` physics steps in, and whether each was really recorded there."""
    values, known, first, lengths, per_step, _ = map(jnp.asarray, track)
    length, position = lengths[condition], jnp.maximum(steps, 0) * per_step[condition]
    whole = jnp.floor(position).astype(jnp.int32)
    rows = jnp.stack([whole, whole + 1])
    rows = first[condition] + (rows % length if loop else jnp.minimum(rows, length - 1))
    before, after = values[rows]
    fraction = (position - whole).reshape(-1, *[1] * (values.ndim - 1))
    known_before, known_after = known[rows]
    return before + fraction * (after - before), known_before & (known_after | (fraction == 0))


def _sample(track: Track, condition: jax.Array, row: int) -> jax.Array:
    values, _, first, lengths, *_ = map(jnp.asarray, track)
    return values[first[condition] + (row if row >= 0 else lengths[condition] + row)]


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
        self.training_count = len(movements.training)
        self.levers = np.zeros(0) if movements.levers is None else movements.levers
        self.preview_steps = [round(seconds / timestep) for seconds in settings.preview]

        # Played once, a movement stops at its last sample; a loop runs on to its first.
        seconds = np.array(
            [c.markers.period - (0 if self.loop else 1 / c.markers.rate) for c in conditions]
        )
        self.movement_steps = seconds / recorded_seconds_per_step
        end = self.hold_steps + np.round(self.movement_steps).astype(np.int32)
        onsets = np.array([condition.onset for condition in conditions]) / recorded_seconds_per_step
        move = self.hold_steps + np.round(onsets).astype(np.int32)
        self.is_told_duration = settings.condition_scalar == "duration"
        scalars = seconds if self.is_told_duration else range(len(conditions))
        self.trials = Trials(
            **{
                kind: make_track([getattr(c, kind) for c in conditions], recorded_seconds_per_step)
                for kind in SIGNALS
            },
            condition=np.array(scalars, np.float32),
            events={"go": move - round(settings.reaction / timestep), "move": move, "end": end},
        )
        self.markers = self.trials.markers
        self.goals = self.markers.values[self.markers.first + self.markers.lengths - 1]

    def events(
        self, trials: Trials, condition: jax.Array, varied: Varied | None = None
    ) -> dict[str, jax.Array]:
        """On the clock. Time is stretched about the moment at which the body starts to move."""
        events = {name: jnp.asarray(steps)[condition] for name, steps in trials.events.items()}
        if varied is not None:
            lasting = (events["end"] - events["move"]) * varied.slowing
            events["end"] = events["move"] + jnp.round(lasting).astype(jnp.int32)
        return events

    def at(
        self,
        trials: Trials,
        condition: jax.Array,
        clock: jax.Array,
        age: jax.Array | None = None,
        varied: Varied | None = None,
    ) -> Reference:
        """Over the environments. `trials` are `self.trials`, as a compiled program is given them.

        `clock` counts physics steps from the start of the hold, and `age` of the episode.
        """
        events = self.events(trials, condition, varied)

        def played(ahead: int = 0) -> jax.Array:
            moving = clock + ahead - events["move"]
            moving = moving if varied is None else moving / varied.slowing
            return moving + (events["move"] - self.hold_steps)

        def read(track: Track, ahead: int = 0) -> tuple[jax.Array, jax.Array]:
            values, known = read_track(track, condition, played(ahead), self.loop)
            if varied is not None and values.size and track is trials.markers:
                return varied.markers(_sample(track, condition, 0), values), known
            if varied is not None and values.size and track is trials.angles:
                return varied.pose(_sample(track, condition, 0), values), known
            return values, known

        start, goal = (_sample(trials.markers, condition, row) for row in (0, -1))
        reach = (goal if varied is None else varied.markers(start, goal)) - start
        target, recorded = read(trials.markers)
        neurons, neurons_known = read(trials.neurons)
        has_neurons = neurons_known.all(-1) & (played() >= 0)
        if not self.loop:
            has_neurons &= played(-self.repeat) < jnp.asarray(trials.neurons.steps)[condition]
        scalar = jnp.asarray(trials.condition)[condition]
        if varied is not None:
            has_neurons &= varied.is_recorded
            scalar *= varied.slowing if self.is_told_duration else 1
        angles, angles_known = read(trials.angles)
        since_hold = played() + self.hold_steps
        stimulus, _ = read_track(trials.stimulus, condition, since_hold, loop=False)
        stimulus_is_over = since_hold >= jnp.asarray(trials.stimulus.steps)[condition]
        tracked, now = (trials.angles, angles) if self.levers.size else (trials.markers, target)
        coming = [read(tracked, steps)[0] - now for steps in self.preview_steps]
        lived = clock if age is None else age
        since_start = {"cue": jnp.full_like(clock, self.cue_steps)} | {
            name: steps - clock + lived for name, steps in events.items()
        }
        usual = jnp.zeros(1) if trials.usual_length is None else trials.usual_length
        return Reference(
            target=target,
            target_velocity=(read(trials.markers, self.repeat)[0] - target)
            / (self.repeat * self.timestep),
            recorded=recorded.all(-1),
            holding=played() < 0,
            stimulus=jnp.where(stimulus_is_over[:, None], 0, stimulus),
            neurons=neurons,
            has_neurons=has_neurons,
            emg=read(trials.emg)[0],
            scalar=scalar,
            goal=reach if age is None else reach * (age >= self.cue_steps)[:, None, None],
            go=clock >= events["go"],
            angles=angles,
            levers=angles_known * self.levers.astype(np.float32),
            preview=jnp.stack(coming, 1).reshape(len(clock), -1),
            usual_length=jnp.tile(usual, (len(clock), 1)),
            time=lived * self.timestep,
            events={name: steps * self.timestep for name, steps in since_start.items()},
        )

    def scored_rows(self, condition: int) -> slice:
        """The control steps of an evaluation that count: the last cycle, or all after the hold."""
        cycles = EVALUATED_CYCLES if self.loop else 1
        end = self.hold_steps + cycles * self.movement_steps[condition]
        start = end - self.movement_steps[condition]
        # Rounding first keeps a boundary that falls on a row from slipping by float error.
        first_row, end_row = np.ceil(np.round(np.array([start, end]) / self.repeat, 6)).astype(int)
        return slice(int(first_row), int(max(end_row, first_row + 1)))
