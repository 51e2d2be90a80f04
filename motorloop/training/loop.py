"""The training loop: advance to the next log point, evaluation or checkpoint, and act on it."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Protocol

import jax

from motorloop.config.schema import TrainSettings
from motorloop.training import devices
from motorloop.training.divergence import Watch
from motorloop.training.host import Host
from motorloop.training.stopping import StopSignal
from motorloop.training.trainer import CompiledTrainer, Progress

# The program returns to Python about this often, to notice a signal or the time limit.
SECONDS_PER_CALL = 0.5

Rows = list[dict[str, Any]]


class Recorder(Protocol):
    """Keeps the record of one run."""

    def evaluate(self, step: int, params: Any) -> dict[str, float]: ...

    def log(self, step: int, seconds: float, metrics: dict[str, float]) -> dict[str, Any]:
        """Gives the row, with the step and whose it is."""
        ...

    def save(self, step: int, progress: Progress) -> None: ...


@dataclass(frozen=True)
class Schedule:
    """Events fall on the first iteration at or past each multiple of their period."""

    settings: TrainSettings
    stride: int  # steps per iteration

    @property
    def last_step(self) -> int:
        return self.settings.max_steps // self.stride * self.stride

    def _is_due(self, step: int, period: int) -> bool:
        return step // period != (step - self.stride) // period

    def evaluates(self, step: int) -> bool:
        return self._is_due(step, self.settings.evaluate_every)

    def logs(self, step: int) -> bool:
        return self._is_due(step, self.settings.log_every) or self.evaluates(step)

    def saves(self, step: int) -> bool:
        return self._is_due(step, self.settings.save_every)

    def _count(self, period: int) -> int:
        """Of the events with that period, and the one at the last step."""
        due = self.last_step // max(period, self.stride)
        return due + (not self._is_due(self.last_step, period))

    @property
    def evaluations(self) -> int:
        """With the one before training."""
        return 1 + self._count(self.settings.evaluate_every)

    @property
    def checkpoints(self) -> int:
        return self._count(self.settings.save_every)

    def iterations_to_event(self, step: int) -> int:
        periods = (self.settings.log_every, self.settings.evaluate_every, self.settings.save_every)
        event = min(self.last_step, *((step // period + 1) * period for period in periods))
        return -(-(event - step) // self.stride)


@dataclass
class Loop:
    """In a distributed run only the leader has `recorders`, one for each member."""

    trainer: CompiledTrainer
    schedule: Schedule
    recorders: Sequence[Recorder]
    stop: StopSignal
    seconds: Callable[[], float]
    show: Callable[[int, dict[str, float] | None], None] = lambda step, row: None
    training_seconds: float = 0.0
    watches: list[Watch] = field(default_factory=list)  # one for each member
    host: Host = field(default_factory=Host)
    _saving: "Future[Any] | None" = None
    _first_rows: Rows = field(default_factory=list)

    def begin(self, progress: Progress, step: int) -> None:
        """What comes before `run`, and need not wait for the training step to compile."""
        self.watches = [Watch(row) for row in self.trainer.metrics(progress)]
        if step == 0:
            self._first_rows = self._measure(progress, step, evaluating=True, is_needed=True)

    def run(self, progress: Progress, step: int) -> tuple[Progress, int]:
        """Train from `step` until the budget is spent or a stop is asked for; then save.

        It also ends once every member has diverged, and a member that has is saved no more.
        """
        schedule, limit = self.schedule, self.schedule.settings.max_seconds
        if step == 0:  # only now, so that its time is that at which training starts
            self._log(step, self._first_rows)
            self._show(step)
        pace, ending = 1, step >= schedule.last_step
        while not ending:
            iterations = min(pace, schedule.iterations_to_event(step))
            began = time.monotonic()
            progress = self.trainer.advance(progress, iterations, new_period=schedule.logs(step))
            took = time.monotonic() - began
            self.training_seconds += took
            step += iterations * schedule.stride
            self.stop.received, is_saving, out_of_time, pace = devices.largest_over_processes(
                self.stop.received,
                self._saving is not None and not self._saving.done(),
                limit is not None and self.seconds() >= limit,
                max(1, min(4 * pace, int(iterations * SECONDS_PER_CALL / max(took, 1e-6)))),
            )
            ending = bool(self.stop.received or out_of_time) or step >= schedule.last_step
            # Logged before it is saved, so that a checkpoint's own row is never missing.
            if ending or schedule.logs(step):
                is_last = step >= schedule.last_step or (ending and not self.stop.received)
                evaluating = schedule.evaluates(step) or is_last
                self._log(step, self._measure(progress, step, evaluating, is_last))
                ending = ending or all(watch.cause for watch in self.watches)
            # Training never waits for the disk: a save is left out while the last is unwritten.
            if ending or (schedule.saves(step) and not is_saving):
                self._save(progress, step, goes_on=not ending)
            self._show(step)
        self._show(step, wait=True)
        return progress, step

    def _measure(self, progress: Progress, step: int, evaluating: bool, is_needed: bool) -> Rows:
        """Each member's row, to which the host adds any evaluation before its next job.

        The first and the last evaluation are needed, because no resume would make them.
        """
        metrics = self.trainer.metrics(progress)
        policies = self.trainer.policies(progress) if evaluating else []
        for index, watch in enumerate(self.watches):
            watch.look(metrics[index], policies[index] if evaluating else None)
        rows = [row if step else {} for row in metrics]

        def evaluate(index: int) -> None:
            # After a signal, the checkpoint must not wait behind a queue of evaluations.
            if is_needed or not (self.stop.received and self.host.is_apart):
                rows[index] |= self.recorders[index].evaluate(step, policies[index])

        def evaluate_all() -> Rows:
            self.host.each(evaluate, len(self.recorders))
            return []

        if evaluating:
            self.host.submit(evaluate_all)
        return rows

    def _log(self, step: int, rows: Rows) -> None:
        seconds, pairs = self.seconds(), list(zip(self.recorders, rows, strict=False))
        self.host.submit(lambda: [recorder.log(step, seconds, row) for recorder, row in pairs])

    def _save(self, progress: Progress, step: int, goes_on: bool) -> None:
        sound = [index for index in range(len(self.recorders)) if not self.watches[index].cause]
        if (
            self.host.is_apart
            and goes_on
            and devices.has_room(self.trainer.mesh, self.trainer.device_bytes)
        ):
            held = [self.trainer.snapshot(progress)]
        else:
            held = [devices.to_host(progress)]

        def write() -> Rows:
            whole = jax.device_get(held.pop())
            for index in sound:
                self.recorders[index].save(step, self.trainer.member(whole, index))
            return []

        self._saving = self.host.submit(write)

    def _show(self, step: int, wait: bool = False) -> None:
        for rows in self.host.results(wait):
            for row in rows:
                self.show(row.get("step", step), row)
        self.show(step, None)
