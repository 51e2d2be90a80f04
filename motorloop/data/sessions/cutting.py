"""Cuts a window out of each trial, and says which trials are lost on the way."""

from collections.abc import Sequence

import numpy as np

from mjx_envs.core.errors import MotorloopError, some
from motorloop.config.data import TrialData
from motorloop.data.formats.common.checks import check_size
from motorloop.data.preparation.channels import SETTLING_PERIODS
from motorloop.data.preparation.clips import Say
from motorloop.data.preparation.series import SLACK, Series
from motorloop.data.sessions.columns import column_of, labels_of, rows_where
from motorloop.data.sessions.opening import Session
from motorloop.data.sessions.signals import Sampled, sample_signals
from motorloop.data.sessions.timing import Timing

USUAL_RATE = 100.0  # Hz
ROUNDING = 0.01  # of a sample
NUMBER_COLUMNS = ("id", "trial_id", "trial")


def _numbers(session: Session) -> list[int]:
    """The table's own, if they tell the trials apart."""
    table = session.table
    for name in (name for name in NUMBER_COLUMNS if column_of(table, name)):
        values = [x[0] for x in labels_of(table, "data.table", name) if len(x) == 1]
        whole = [int(x) for x in values if isinstance(x, int | float) and x >= 0 and x % 1 == 0]
        if len(set(whole)) == table.rows:
            return whole
    return list(range(1, table.rows + 1))


class Cut:
    """`rows` are the trials that are left, and `asked` those that `data.where` picked."""

    def __init__(self, data: TrialData, session: Session, say: Say):
        self.data, self.session, self.say = data, session, say
        self.numbers = _numbers(session)
        self.rows = self.asked = rows_where(session.table, "data.where", data.where, "trials", say)
        self.timing = Timing(data, session, self.rows)
        self.zero = self.timing.zero
        self.leave_out([len(session.paths[row].time) < 2 for row in self.rows], "they are empty")
        self.leave_out(np.isnan(self.zero[self.rows]), f"they have no {data.align or 'start'}")
        own = np.median([session.paths[row].rate for row in self.rows])
        self.rate = data.resample or float(f"{min(USUAL_RATE, own):.6g}")
        self.time = self._windows()  # by trial, in seconds from its zero
        self.paths = self._paths()
        self.signals: dict[str, Sampled] = {}
        for kind in ("neurons", "emg"):
            times = {row: self.zero[row] + self.time[row] for row in self.rows.tolist()}
            if sampled := sample_signals(kind, data, session, times, self.rate, say):
                self.signals[kind] = sampled
                lost = [np.isnan(sampled.values[row]).any(0).all() for row in self.rows]
                self.leave_out(lost, f"data.{kind} were not recorded throughout {self._window}")

    def leave_out(self, lost: Sequence[bool] | np.ndarray, reason: str, hint: str = "") -> None:
        lost = np.asarray(lost, bool)
        if lost.all():
            raise MotorloopError(f"none of the {len(lost):,} trials can be used: {reason}.{hint}")
        if lost.any():
            which = some([str(self.numbers[row]) for row in self.rows[lost]], 8)
            self.say(f"{lost.sum():,} of {len(lost):,} trials are left out, as {reason}: {which}.")
            self.rows = self.rows[~lost]

    @property
    def _window(self) -> str:
        return f"data.window={list(self.data.window)}" if self.data.window else "the trial"

    def _windows(self) -> dict[int, np.ndarray]:
        """Without `data.window`, whole trials; to be averaged, as much as they all have."""
        if self.data.window:
            start, end = self.data.window
            spans = np.tile([0, np.floor((end - start) * self.rate + SLACK)], (len(self.zero), 1))
        else:
            start, sides = 0.0, (self.timing.starts, self.timing.stops)
            early, late = ((side - self.zero) * self.rate for side in sides)
            # In a whole recording, the sample at a trial's stop is the next one's, or none.
            has_stop = all(part.is_cut for part in self.session.parts)
            spans = np.c_[np.ceil(early - ROUNDING), np.floor(late + ROUNDING * (2 * has_stop - 1))]
        lengths = spans[self.rows, 1] - spans[self.rows, 0]
        self.leave_out(~(lengths >= 1), f"{self._window} has under two samples at {self.rate:g} Hz")
        if self.data.group_by and not self.data.window:
            spans[:] = first, last = spans[self.rows, 0].max(), spans[self.rows, 1].min()
            if last <= first:
                raise MotorloopError("the trials share no stretch of time; give data.window.")
            shared = spans[0] / self.rate + 0
            self.say("The window is {:g} to {:g} s, which all the trials have.".format(*shared))
        check_size("the trials' windows", 3 * np.sum(np.diff(spans[self.rows]) + 1))
        steps = {row: np.arange(spans[row, 0], spans[row, 1] + 1) for row in self.rows.tolist()}
        return {row: start + own / self.rate for row, own in steps.items()}

    def _paths(self) -> dict[int, np.ndarray]:
        data, recorded = self.data, self.session.paths

        def clean(series: Series) -> Series:
            return series.low_passed("data.low_pass", data.low_pass) if data.low_pass else series

        settling = SETTLING_PERIODS / data.low_pass if data.low_pass else 0.0
        paths = {
            row: recorded[row].at(self.zero[row] + time, data.max_gap, clean, settling)
            for row, time in self.time.items()
        }
        first = self.rows[0]
        hint = (
            " The first of them is aligned at {:g} s, and its recording runs from {:g} to {:g} s. "
            "If the times are in another unit, give data.time_unit."
        ).format(self.zero[first], *recorded[first].ends)
        outside = [np.isnan(paths[row][[0, -1]]).any() for row in self.rows]
        self.leave_out(outside, f"{self._window} is partly outside the recording", hint)
        broken = [np.isnan(paths[row]).any() for row in self.rows]
        reason = f"{self._window} has a gap longer than data.max_gap={data.max_gap:g} s"
        self.leave_out(broken, reason)
        return paths
