"""Rolls a policy through trials a batch and a stretch of time at once."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from agents.core.policy import Acting, Params
from mjx_envs.core.trials import Trials
from mjx_envs.tasks.tracking.env import TrackingTask
from mjx_envs.tasks.tracking.rollout import UNCHANGED, Changes, Lanes, begin, roll_on
from motorloop.builders.compilation import Program
from motorloop.builders.lapack import one_matrix_at_a_time
from motorloop.evaluation.batches import Shape

Arrays = dict[str, np.ndarray]


class Roller:
    """Compiles one program for each shape. Every call must bring the same kinds of changes."""

    def __init__(
        self,
        make_tasks: Callable[[Trials], Sequence[TrackingTask]],
        actor: Acting,
        trials: Trials,
        cpu_options: Mapping[str, str] | None,
    ):
        self._make_tasks, self._actor, self._trials = make_tasks, actor, trials
        self._cpu_options = cpu_options
        self._programs: dict[Shape, tuple[Program, Lanes]] = {}

    def program(
        self, shape: Shape, changes: Sequence[Changes] = (UNCHANGED,)
    ) -> tuple[Program, Lanes]:
        """The program, and lanes for its first call, which it ignores."""
        if shape not in self._programs:
            self._programs[shape] = self._lower(shape, changes)
        return self._programs[shape]

    def __call__(
        self,
        params: Params,
        shape: Shape,
        openings: np.ndarray,
        lengths: Sequence[int],
        changes: Sequence[Changes] = (UNCHANGED,),
    ) -> list[list[Arrays]]:
        """Under each of `changes`, the first `lengths` rows of the trials with these `openings`."""
        program, lanes = self.program(shape, changes)
        filled = np.resize(openings, (shape.width, openings.shape[1]))
        found: list[list[Arrays]] = [[{} for _ in lengths] for _ in changes]
        for start in range(0, max(lengths), shape.steps):
            now = _stretch(changes, start, shape.steps)
            lanes, rows = program(params, self._trials, filled, np.bool_(start == 0), lanes, now)
            for name, values in jax.device_get(rows).items():
                for trials, own in zip(
                    found, values if len(changes) > 1 else [values], strict=True
                ):
                    for lane, (arrays, length) in enumerate(zip(trials, lengths, strict=True)):
                        if not start:
                            arrays[name] = np.empty((length, *own.shape[2:]), own.dtype)
                        place = arrays[name][start : start + shape.steps]
                        place[:] = own[: len(place), lane]
        return found

    def _lower(self, shape: Shape, changes: Sequence[Changes]) -> tuple[Program, Lanes]:
        actor, count = self._actor, len(changes)

        @jax.jit  # so that it is traced once, both for its shapes and for the program
        def opened(trials: Trials, openings: jax.Array) -> Lanes:
            return begin(self._make_tasks(trials)[0], actor.initial_state(), openings)

        def run(
            params: Params, trials: Trials, openings: Any, is_first: Any, lanes: Lanes, now: Changes
        ) -> Any:
            lanes = jax.tree.map(
                partial(jax.numpy.where, is_first), opened(trials, openings), lanes
            )
            tasks = self._make_tasks(trials)
            return roll_on(tasks, partial(actor.act, params), lanes, shape.steps, now)

        openings, outer = np.zeros((shape.width, 3), np.int32), (count,) * (count > 1)
        lanes = jax.tree.map(
            lambda leaf: np.zeros(outer + leaf.shape, leaf.dtype),
            opened.eval_shape(self._trials, openings),
        )
        program = jax.jit(
            one_matrix_at_a_time(jax.vmap(run, (None,) * 4 + (0, 0)) if outer else run)
        )
        now = _stretch(changes, 0, shape.steps)
        traced = program.trace(actor.param_shapes(), self._trials, openings, np.True_, lanes, now)
        return Program(traced, self._cpu_options, None if outer else 1), lanes


def _stretch(changes: Sequence[Changes], start: int, steps: int) -> Changes:
    """Some rows of each table, stacked if there are several. The last row is held past the end."""

    def rows(*tables: np.ndarray) -> np.ndarray:
        parts = [table.take(range(start, start + steps), 0, mode="clip") for table in tables]
        return np.stack(parts) if len(parts) > 1 else parts[0]

    return jax.tree.map(rows, *changes)
