"""What the analyses need from a run folder: its rollouts, its recordings and its network."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from mjx_envs.core.counting import counted
from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.movements import Signal
from mjx_envs.core.settings import spelled
from motorloop.analysis.arrays import Traces, varies
from motorloop.analysis.timeline import Signals, Source, at_samples
from motorloop.evaluation.caveats import warnings_of
from motorloop.evaluation.replaying import Replayer
from motorloop.evaluation.sampling import COMPARED_CYCLE, resample
from motorloop.runs.migrations import first_weights
from motorloop.runs.opening import OpenedRun
from motorloop.runs.rollouts import read_metrics, read_rollouts

SMALL_ARRAYS = ("goal", "event_names", "event_times", "area_names", "area_units")


class _Unread(Mapping[str, np.ndarray]):
    """One array of each rollout, read each time that it is asked for."""

    def __init__(self, names: Mapping[str, object], read: Callable[[str], np.ndarray]):
        self._names, self._read = names, read

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._read(name)


class RunData:
    def __init__(
        self, folder: Path, area: str | None = None, say: Callable[[str], None] = lambda line: None
    ):
        """With an `area`, the units are those of that area alone."""
        self.say = say
        self.run = run = OpenedRun(folder)
        self.seen_by_neural_penalty = run.prepared.seen_by_neural_penalty(run.config)
        self.playback = run.setup.playback
        run.checkpoint = read_metrics(run.folder.evaluation).get("checkpoint", "best")
        self.dt = self.playback.repeat * self.playback.timestep
        self.conditions = {
            condition.name: condition for condition in run.setup.movements.conditions
        }
        self.rows_per_second = 1 / (self.dt * run.config.task.playback)  # of the recording
        self._trials = {trial.name: trial for trial in run.setup.trials}

        self._saved = read_rollouts(run.folder.evaluation)
        metrics = read_metrics(run.folder.evaluation)
        self.metrics, self.step = metrics["conditions"], metrics["step"]
        self.diverged: list[str] = []
        self.rollouts: dict[str, Traces] = {}  # only their small arrays
        for name in counted(self._saved, "Reading rollouts", say):
            rollout = self._saved.read(name, "obs", "hidden", "activation", *SMALL_ARRAYS)
            if all(np.isfinite(rollout.pop(key)).all() for key in ("obs", "hidden", "activation")):
                self.rollouts[name] = rollout
            else:
                self.diverged.append(name)
        if not self.rollouts:
            raise MotorloopError(f"every rollout in {run.folder.evaluation} diverged")
        first = self._saved[next(iter(self.rollouts))]
        self._has_untrained = "untrained" in first
        self.obs_size = first["obs"].shape[1]
        areas = dict(
            zip(map(str, first.get("area_names", ())), first.get("area_units", ()), strict=True)
        )
        self.area = spelled(area, areas)
        if self.area is not None and self.area not in areas:
            raise MotorloopError(f"{folder}: {unknown_name('area', self.area, areas)}")
        self.units = slice(None) if self.area is None else slice(*areas[self.area])

    def traces(self, key: str) -> Mapping[str, np.ndarray]:
        columns = self.units if key in ("hidden", "untrained") else slice(None)
        return _Unread(self.rollouts, lambda name: self._saved.read(name, key)[key][:, columns])

    @cached_property
    def warnings(self) -> list[str]:
        return warnings_of(self.run, read_metrics(self.run.folder.evaluation))

    def event(self, event: str) -> dict[str, float]:
        """Its time in each trial, or NaN. Empty if the task has no such event."""
        return {
            name: float(rollout["event_times"][list(rollout["event_names"]).index(event)])
            for name, rollout in self.rollouts.items()
            if event in list(rollout.get("event_names", ()))
        }

    @cached_property
    def untrained(self) -> Mapping[str, np.ndarray]:
        """The units at their initial weights, fed what the trained controller observed."""
        if self._has_untrained:
            return self.traces("untrained")
        # An evaluation of format 1 did not save it.
        params = self.run.checkpoints.untrained(self.run.task.actor, self.run.config.seed)
        found = Replayer(self.run.task.actor).each(params, self.traces("obs"))
        return {name: units[:, self.units] for name, units in found.items()}

    @cached_property
    def networks(self) -> Callable[[int, Traces], Traces]:
        """The untrained activity of any seed, under given senses. It needs a user's own code."""
        replay, weights = Replayer(self.run.task.actor), first_weights(self.run.task.actor)
        return lambda seed, seen: replay.each(weights(seed), seen)

    def movement_rows(self, name: str) -> tuple[float, float]:
        """Where the compared cycle, or the whole movement, starts and ends in a rollout."""
        playback, trial = self.playback, self._trials[name]
        steps = playback.movement_steps[trial.condition]
        start = trial.lead_steps(playback) + (COMPARED_CYCLE * steps if playback.loop else 0)
        return start / playback.repeat, (start + steps) / playback.repeat

    def rows(self, name: str, seconds: np.ndarray) -> np.ndarray:
        """Where some seconds of a condition's recording fall in its rollout."""
        return self.movement_rows(name)[0] + seconds * self.rows_per_second

    def source(self, traces: Mapping[str, np.ndarray]) -> Source:
        return lambda name, seconds: resample(traces[name], self.rows(name, seconds))

    def at_samples(self, traces: Mapping[str, np.ndarray], recording: Signals) -> Traces:
        """`traces` of rollouts, interpolated to the samples of `recording`."""
        kind = traces[next(iter(recording))].dtype
        return at_samples(self.source(traces), recording, self.say, kind)

    def signals(self, kind: str) -> dict[str, Signal]:
        signals = {name: getattr(condition, kind) for name, condition in self.conditions.items()}
        return {name: signal for name, signal in signals.items() if signal is not None}

    @property
    def repeats(self) -> Traces:
        """What a session keeps of the single trials behind its conditions' neurons."""
        kept = {name: self.conditions[name].repeats for name in self.signals("neurons")}
        return {k: x for k, x in kept.items() if x is not None and varies(x.mean(0))}

    def recorded(self, kind: str) -> Traces:
        return {name: signal.values for name, signal in self.signals(kind).items()}
