"""What the analyses need from a run folder: its rollouts, its recordings and its network."""

from functools import cached_property
from pathlib import Path

import numpy as np

from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.settings import spelled
from motorloop.analysis.arrays import Traces, resample
from motorloop.evaluation.caveats import warnings_of
from motorloop.evaluation.replaying import replayed
from motorloop.runs.opening import OpenedRun
from motorloop.runs.rollouts import read_metrics, read_rollouts

COMPARED_CYCLE = 2  # the third, as in µSim


class RunData:
    def __init__(self, folder: Path, area: str | None = None):
        """With an `area`, the units are those of that area alone."""
        self.run = run = OpenedRun(folder)
        self.seen_by_neural_penalty = run.prepared.seen_by_neural_penalty(run.config)
        self.playback = run.setup.playback
        run.checkpoint = read_metrics(run.folder.evaluation).get("checkpoint", "best")
        self.dt = self.playback.repeat * self.playback.timestep
        self.conditions = {
            condition.name: condition for condition in run.setup.movements.conditions
        }

        rollouts, metrics = (
            read_rollouts(run.folder.evaluation),
            read_metrics(run.folder.evaluation),
        )
        self.metrics, self.step = metrics["conditions"], metrics["step"]
        self.diverged = [
            name
            for name, rollout in rollouts.items()
            if not all(np.isfinite(rollout[key]).all() for key in ("obs", "hidden", "activation"))
        ]
        self.rollouts = {name: rollouts[name] for name in rollouts if name not in self.diverged}
        if not self.rollouts:
            raise MotorloopError(f"every rollout in {run.folder.evaluation} diverged")
        first = next(iter(self.rollouts.values()))
        self.obs_size = first["obs"].shape[1]
        areas = dict(
            zip(map(str, first.get("area_names", ())), first.get("area_units", ()), strict=True)
        )
        self.area = spelled(area, areas)
        if self.area is not None:
            if self.area not in areas:
                raise MotorloopError(f"{folder}: {unknown_name('area', self.area, areas)}")
            for rollout in self.rollouts.values():
                for key in ("hidden", "untrained"):
                    rollout[key] = rollout[key][:, slice(*areas[self.area])]

    def traces(self, key: str) -> Traces:
        return {name: rollout[key] for name, rollout in self.rollouts.items()}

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
    def untrained(self) -> Traces:
        """The units at their initial weights, fed what the trained controller observed."""
        if all("untrained" in rollout for rollout in self.rollouts.values()):
            return self.traces("untrained")
        # An evaluation of format 1 did not save it.
        actor, seed = self.run.task.actor, self.run.config.seed
        return replayed(actor, self.run.checkpoints.untrained(actor, seed), self.traces("obs"))

    def movement_rows(self, name: str) -> tuple[float, float]:
        """Where the compared cycle, or the whole movement, starts and ends in a rollout."""
        playback = self.playback
        steps = playback.movement_steps[list(self.conditions).index(name)]
        start = playback.hold_steps + (COMPARED_CYCLE * steps if playback.loop else 0)
        return start / playback.repeat, (start + steps) / playback.repeat

    def at_samples(self, traces: Traces, recording: Traces) -> Traces:
        """`traces` of rollouts, interpolated to the samples of `recording`."""
        ends = not self.playback.loop
        return {
            name: resample(traces[name], np.linspace(*self.movement_rows(name), len(values), ends))
            for name, values in recording.items()
        }

    def recorded(self, kind: str) -> Traces:
        signals = {name: getattr(condition, kind) for name, condition in self.conditions.items()}
        return {name: signal.values for name, signal in signals.items() if signal is not None}
