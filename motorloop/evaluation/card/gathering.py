"""Fills in a run's report card from a bounded sample of its saved rollouts, one at a time."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mjx_envs.bodies.effort import Effort
from mjx_envs.tasks.tracking.setup import TrackingSetup
from mjx_envs.tasks.tracking.timing import GOLDEN_RATIO, Trial
from mjx_envs.tasks.tracking.tracks import bridge_gaps
from motorloop.builders.body import limb_size
from motorloop.config.schema import Config
from motorloop.config.validation import to_flat
from motorloop.evaluation.card import advice, measures
from motorloop.evaluation.sampling import COMPARED_CYCLE, pick
from motorloop.runs.log import finite_or_none
from motorloop.runs.rollouts import SavedRollouts

MOST_TRIALS, MOST_ROWS = 32, 200_000
# Each frame is a bounded least-squares problem, which is dearer with more muscles.
MUSCLE_FRAMES, FEWEST_FRAMES, MOST_FRAMES = 6000, 64, 600
BINS, WIDEST_BIN, MOST_BINS = 100, 0.02, 3200  # for tangling; the width is in seconds
LONGEST_CYCLE = 5.0  # s; a longer loop is a series of movements
STILL = 0.004  # limb lengths a second: so slow that following the target is never warned about
BLOWN_UP = 1e6
SIMULATED = ("qpos", "qvel", "activation", "ctrl", "hidden", "marker")

Arrays = Mapping[str, np.ndarray]


class Stretch(NamedTuple):
    """A part of one condition's activity."""

    values: np.ndarray  # [time, channels]
    bins: np.ndarray  # fractional rows of `values`
    dt: float  # between bins, in seconds of the recording


Tangling = Callable[[Sequence[Stretch]], float | None]


def _stretch(values: np.ndarray, bins: np.ndarray, dt: float) -> Stretch:
    """With a copy of only the rows that it needs, and no gaps."""
    first = min(int(bins[0]), len(values) - 1)
    own = values[first : int(bins[-1]) + 2]
    return Stretch(bridge_gaps(own) if np.isnan(own).any() else own.copy(), bins - first, dt)


def _chosen(trials: Sequence[Trial]) -> list[Trial]:
    """Catch trials are few, and most of the rest is in them, so they are always taken."""
    usual = [trial for trial in trials if not trial.is_catch]
    longest = max((trial.scored.stop for trial in usual), default=1)
    most = min(MOST_TRIALS, max(1, MOST_ROWS // longest))
    return pick(usual, most) + pick([trial for trial in trials if trial.is_catch], most)


class _Gatherer:
    def __init__(self, config: Config, setup: TrackingSetup, trials: int):
        self.setup, self.playback = setup, setup.playback
        self.dt = self.playback.repeat * self.playback.timestep
        self.recorded_dt = self.dt * config.task.playback
        self.periods = self.playback.movement_steps / self.playback.repeat  # rows
        longest = self.periods.max() * self.recorded_dt
        self.is_cyclic = self.playback.loop and bool(longest <= LONGEST_CYCLE)
        self.size = limb_size(setup.model)
        self.effort = Effort(setup.model)
        self.muscles = self.effort.muscles
        frames = MUSCLE_FRAMES // max(1, self.muscles.sum())
        self.frames = -(-int(np.clip(frames, FEWEST_FRAMES, MOST_FRAMES)) // trials)
        self.bins = max(BINS, MOST_BINS // trials)
        bound = getattr(config.controller, "activity_bound", None)
        self.bound = bound if isinstance(bound, int | float) and bound > 0 else 1.0
        self.trials = self._frames_drawn = 0
        self._found: dict[str, list[tuple[Any, int]]] = defaultdict(list)
        self._stretches: list[dict[str, Stretch]] = []

    def add(self, trial: Trial, rollout: Arrays) -> None:
        self.trials += 1
        scored = np.flatnonzero(rollout["scored"])
        rows = slice(scored[0], scored[-1] + 1)
        commands = measures.command_saturation(rollout["ctrl"][rows], self.setup.ctrl_range)
        units = measures.unit_saturation(rollout["hidden"][rows], self.bound)
        self._note("command_saturation", commands, len(scored))
        self._note("unit_saturation", units, len(scored))
        if self.muscles.any():
            used, least = self._activations(rollout, scored, self.frames)
            self._note("mean_activation", used, len(scored))
            self._note("least_activation", least, len(scored))

        # A gap in the recording may hide a movement.
        target_speed = measures.speeds(rollout["target"], self.dt)
        moving = ~(np.fmax.reduce(target_speed, 1) < STILL * self.size)
        self._add_rest(rollout, moving)
        if not trial.is_catch:
            start = trial.lead_steps(self.playback) / self.playback.repeat
            self._add_ripple(trial, rollout, rows, moving, start)
            self._add_stretches(trial, rollout, start)

    def mean(self, key: str) -> float | None:
        """Of values that have one entry for each marker, the largest."""
        if key not in self._found:
            return None
        values, weights = zip(*self._found[key], strict=True)
        return finite_or_none(float(np.max(np.average(values, 0, weights))))

    def stretches(self, source: str) -> list[Stretch]:
        """Where only some conditions have recordings, those alone, so that like meets like."""
        alike = self._stretches
        for kind in ("neurons", "emg"):
            if recorded := [own for own in alike if kind in own]:
                alike = recorded
                break
        return [own[source] for own in alike if source in own]

    def _note(self, key: str, value: Any, weight: int = 1) -> None:
        if value is not None:
            self._found[key].append((value, weight))

    def _activations(self, rollout: Arrays, rows: np.ndarray, frames: int) -> tuple[float, float]:
        """The mean that was used and the least that would do, at some of `rows`.

        Both come from the same frames, so that most of the luck of the draw cancels in their ratio.
        """
        if len(rows) > frames:
            # Evenly spread, but in step with no rhythm, nor with the other trials' frames.
            shares = (self._frames_drawn + np.arange(frames)) * GOLDEN_RATIO % 1
            rows = rows[(shares * len(rows)).astype(int)]
            self._frames_drawn += frames
        qpos, qvel, used = (rollout[key][rows] for key in ("qpos", "qvel", "activation"))
        least = np.array(list(map(self.effort.least_like, qpos, qvel, used)))
        return used[:, self.muscles].mean(), least[:, self.muscles].mean()

    def _add_rest(self, rollout: Arrays, moving: np.ndarray) -> None:
        names, times = rollout.get("event_names", ()), rollout.get("event_times", ())
        events = dict(zip(names, times, strict=True))
        rows = np.flatnonzero(measures.at_rest(moving, self.dt, events.get("go", np.nan)))
        if not len(rows) or np.isfinite(events.get("push", np.nan)):
            return
        speed = 1000 * measures.speeds(rollout["marker"], self.dt)[rows].mean(0)
        self._note("rest_speed_mm_s", speed, len(rows))
        if self.muscles.any():
            used = rollout["activation"][rows][:, self.muscles].mean()
            _, least = self._activations(rollout, rows, 1 + self.frames // 4)  # one posture or two
            self._note("rest_activation", used, len(rows))
            self._note("rest_least_activation", least, len(rows))

    def _add_ripple(
        self, trial: Trial, rollout: Arrays, rows: slice, moving: np.ndarray, start: float
    ) -> None:
        # The commands' first leap from nothing is no ripple.
        settled = min(round(measures.SETTLING_SECONDS / self.dt), int(start))
        rows = slice(max(rows.start, settled), rows.stop)
        if not (moving_rows := int(moving[rows].sum())):
            return
        signals = rollout["ctrl"][rows], rollout["target"][rows]
        if self.is_cyclic:
            self._note("ripple", measures.cycle_ripple(*signals, self.periods[trial.condition]))
        else:
            self._note("ripple", measures.open_ripple(*signals, moving_rows, self.recorded_dt))

    def _add_stretches(self, trial: Trial, rollout: Arrays, start: float) -> None:
        period = self.periods[trial.condition]
        seconds = period * self.recorded_dt
        if not seconds:
            return
        count = max(BINS, round(seconds / WIDEST_BIN))
        dt = seconds / count
        time = np.arange(min(count, self.bins)) * dt
        start += COMPARED_CYCLE * period * self.playback.loop
        found = {"units": _stretch(rollout["hidden"], start + time / self.recorded_dt, dt)}
        for kind in ("neurons", "emg"):
            if signal := getattr(self.setup.movements.conditions[trial.condition], kind):
                found[kind] = _stretch(signal.values, time * signal.rate, dt)
        self._stretches.append(found)


def report_card(
    config: Config, setup: TrackingSetup, rollouts: SavedRollouts, tangling: Tangling
) -> dict[str, Any]:
    """What `metrics.json` holds under "card". It needs no network, and compiles nothing.

    `tangling` comes from the analyses, which lie a layer above.
    """
    trials = _chosen([trial for trial in setup.trials if trial.name in rollouts])
    found = _Gatherer(config, setup, max(1, len(trials)))
    for trial in trials:
        others = ("target", "scored", "event_names", "event_times")
        rollout = rollouts.read(trial.name, *SIMULATED, *others)
        if all((abs(rollout[key]) < BLOWN_UP).all() for key in SIMULATED):
            found.add(trial, rollout)

    used, least = found.mean("mean_activation"), found.mean("least_activation")
    means = (
        "ripple", "rest_speed_mm_s", "rest_activation", "command_saturation", "unit_saturation",
        "mean_activation", "least_activation", "rest_least_activation",
    )  # fmt: skip
    card: dict[str, Any] = {
        "excess_activation": None if used is None else measures.excess(used, least or 0),
        **{key: found.mean(key) for key in means},
        "tangling": tangling(found.stretches("units")),
        "neuron_tangling": tangling(found.stretches("neurons")),
        "emg_tangling": tangling(found.stretches("emg")),
        "trials": found.trials,
        "diverged": len(trials) - found.trials,
    }
    card["limits"] = advice.limits_of(card, found.size, found.is_cyclic)
    return card | {"warnings": advice.warnings_on(card, to_flat(config))}
