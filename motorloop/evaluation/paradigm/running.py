"""Runs a paradigm's blocks in order, and saves every trial."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from agents.core.policy import Params
from mjx_envs.core.counting import counted
from mjx_envs.core.trials import Trials
from motorloop.builders.compilation import compile_program
from motorloop.builders.lapack import one_matrix_at_a_time
from motorloop.builders.task import BuiltTask
from motorloop.config.schema import Config
from motorloop.evaluation.paradigm.learning import Weights
from motorloop.evaluation.paradigm.measures import response_times
from motorloop.evaluation.paradigm.plan import plan_blocks
from motorloop.evaluation.paradigm.rows import measured
from motorloop.evaluation.paradigm.schedule import (
    Schedule,
    kinds_in_blocks,
)
from motorloop.evaluation.paradigm.summary import Row, summarise
from motorloop.evaluation.paradigm.trials import Arrays, Mode, TrialRunner
from motorloop.runs.blocks import BlockFolder

TRIALS_AT_ONCE = 32
BY_TIME = (
    "qpos", "hand", "velocity", "cursor", "target", "force", "ctrl", "activation", "muscle_length",
    "hidden", "response", "stretch", "time",
)  # fmt: skip


class BlockRunner:
    """Making one checks the blocks against the run, before anything is compiled."""

    def __init__(self, built: BuiltTask, config: Config):
        """`config` is that of `built`, but may have another seed and other traced values."""
        self.built, self.config, self.setup = built, config, built.rig.setup
        self.seed, self.paradigm = config.seed, self.setup.paradigm
        self.plasticity, self.modes, self.schedules, self.commands = plan_blocks(built, self.seed)
        self.kinds = kinds_in_blocks(self.setup)
        self._programs: dict[Mode, Any] = {}

    def run(
        self, params: Params, step: int, folder: BlockFolder, say: Callable[[str], None]
    ) -> dict[str, Any]:
        """The summary. `params` are from `step` of training, and no block changes the run."""
        folder.clear()
        params, trials = jax.device_put((params, self.built.trials))
        weights, field = self.plasticity.chosen(params), self._first_field()
        rows: list[Row] = []
        for index, (name, schedule) in enumerate(self.schedules.items()):
            key, parts = jax.random.fold_in(jax.random.PRNGKey(self.seed), index), []
            firsts = range(0, len(schedule.kind), TRIALS_AT_ONCE)
            for first in counted(firsts, f"Groups of trials in '{name}'", say):
                places = np.arange(first, first + TRIALS_AT_ONCE)
                some = Schedule(*(column.take(places, mode="clip") for column in schedule))
                given = (some, places < len(schedule.kind), jax.random.fold_in(key, first))
                weights, part = self._call(self.modes[name], trials, params, weights, *given)
                parts.append(jax.device_get(part))
            arrays = {k: np.concatenate([p.pop(k) for p in parts]) for k in list(parts[0])}
            arrays = {key: values[: len(schedule.kind)] for key, values in arrays.items()}
            arrays["field"] = self._fields(schedule, arrays["curl"], field)
            field = arrays["field"][-1]
            rows += self._rows(name, arrays, len(rows))
            folder.save_block(name, self._saved(name, arrays, weights))
        learning = [name for name, mode in self.modes.items() if mode.learns]
        about = {"step": step, "seed": self.seed, "paradigm": self.paradigm.model_dump(mode="json")}
        return folder.save(rows, about | summarise(rows, learning))

    def _first_field(self) -> float:
        """What a channel probes before any field was met: the first to come, or a trained one."""
        names = [*self.kinds, *self.paradigm.named(self.paradigm.training)]
        curls = (np.mean(self.paradigm.kinds[name].curl) for name in names)
        return self._own_field or float(next(filter(None, curls), 0))

    def _fields(self, schedule: Schedule, curls: np.ndarray, before: float) -> np.ndarray:
        """At each trial, the last field that was met. A channel with a curl probes that one."""
        is_channel = np.array([self.paradigm.kinds[name].channel for name in self.kinds])
        is_met = ~is_channel[schedule.kind] | (curls != 0)
        fields = np.concatenate([[before], is_met * (curls + self._own_field)])
        return fields[np.maximum.accumulate(np.arange(len(fields)) * (fields != 0))][1:]

    @property
    def _own_field(self) -> float:
        return float(np.dot(self.config.task.curl, self.setup.apparatus.up))

    def _call(self, mode: Mode, *arguments: Any) -> tuple[Weights, Arrays]:
        def run(trials: Trials, params: Params, weights: Weights, *given: Any) -> Any:
            runner = TrialRunner(self.built, self.config, trials, mode, self.commands[mode])
            if mode.learns:
                return runner.one_by_one(self.plasticity, params, weights, *given)
            schedule, _, key = given
            merged = self.plasticity.merged(params, weights)
            return weights, runner.side_by_side(merged, schedule, key)

        if mode not in self._programs:
            lowered = jax.jit(one_matrix_at_a_time(run)).lower(*arguments)
            self._programs[mode] = compile_program(lowered, self.built.engine.cpu_options, 1)
        return self._programs[mode](*arguments)

    def _rows(self, block: str, arrays: Arrays, before: int) -> Iterator[Row]:
        """Also adds the course of each response to `arrays`."""
        schedule, conditions = self.schedules[block], self.setup.movements.conditions
        times = response_times(self.setup.playback.timestep)
        courses = np.full((len(schedule.kind), len(times)), np.nan, np.float32)
        for index, commands in enumerate(arrays["commands"]):
            trial = {
                k: x[index, :commands] if k in BY_TIME else x[index] for k, x in arrays.items()
            }
            name = self.kinds[schedule.kind[index]]
            kind = self.paradigm.kinds[name]
            found, course = measured(self.setup, kind, trial, trial["field"])
            if course is not None:
                courses[index] = course
            yield {
                "block": block,
                "trial": before + index,
                "kind": name,
                "condition": conditions[schedule.condition[index]].name,
                "channel": kind.channel,
                **found,
            }
        if self.modes[block].has_twins:
            arrays |= {"response_time": times, "response_course": courses}

    def _saved(self, block: str, arrays: Arrays, weights: Weights) -> Arrays:
        body, rows = self.setup.body_index, np.arange(self.commands[self.modes[block]])
        for key in arrays.keys() & BY_TIME:
            arrays[key][rows >= arrays["commands"][:, None]] = np.nan
        learned = {f"weights.{name}": x for name, x in weights.items() if self.modes[block].learns}
        kept = {key: values for key, values in arrays.items() if key != "stretch"}
        return kept | learned | {"time": rows * body.period, "muscle_names": body.muscles}
