"""Runs experiments and the baseline through one compiled rollout."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import jax
import numpy as np

from agents.core.policy import Params
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.trials import Trials
from mjx_envs.tasks.tracking.env import TrackingTask
from mjx_envs.tasks.tracking.rollout import Changes, roll_out
from motorloop.builders.compilation import compile_program
from motorloop.evaluation.experiments.reading import BASELINE
from motorloop.evaluation.experiments.schedules import Schedules
from motorloop.evaluation.experiments.schema import Experiments, Intervention, Silence
from motorloop.evaluation.experiments.variants import Variants
from motorloop.evaluation.tracking import (
    Outcome,
    evaluation_of,
    outcomes_of,
    scores_of,
)
from motorloop.runs.opening import OpenedRun
from motorloop.runs.rollouts import Evaluation

# Lesions rolled out together. Without any, experiments take turns, each in the very same lanes
# of the same program, which is what makes a null one equal the baseline to the last bit.
SWEEP_WIDTH = 16

Lesions = dict[str | None, list[Intervention]]  # one, or one for each lesion of a sweep


def _lesions(variants: Variants, items: list[Intervention]) -> Lesions:
    for place, item in enumerate(items):
        if isinstance(item, Silence) and item.is_sweep:
            is_units, muscles = item.silence == "units", variants.setup.body_index.muscles
            others = items[:place] + items[place + 1 :]
            return {
                str(member): [*others, item.model_copy(update={"of": (member,)})]
                for member in (range(variants.units) if is_units else muscles)
            }
    return {None: items}


class ExperimentRunner:
    """Making one checks every experiment against the run, before anything is compiled."""

    def __init__(self, run: OpenedRun, experiments: Experiments):
        self.opened = run
        self.experiments = {BASELINE: [], **experiments}
        self.variants = Variants(run, self.experiments.values())
        self.lesions = {k: _lesions(self.variants, items) for k, items in self.experiments.items()}
        self.used: set[str] = set()
        for name, lesions in self.lesions.items():
            try:
                self.used |= Schedules(self.variants, next(iter(lesions.values()))).written.keys()
            except MotorloopError as error:
                raise MotorloopError(f"experiment '{name}': {error}") from error
        self.rigs = self.variants.rigs()
        self.trials = jax.device_put(self.rigs[0].trials)

    def notices(self) -> Iterator[str]:
        setup = self.variants.setup
        for name, items in self.experiments.items():
            begins = max((self.variants.active(item).any(1).argmax() for item in items), default=0)
            if missed := [trial.name for trial in setup.trials if trial.scored.stop <= begins]:
                yield f"Warning: in '{name}', these end before an onset: {', '.join(missed)}."

    def outcomes(self, params: Params) -> Iterator[list[Outcome]]:
        """For each variant of each experiment, in order."""
        queue = (items for lesions in self.lesions.values() for items in lesions.values())
        width = 1 if all(None in lesions for lesions in self.lesions.values()) else SWEEP_WIDTH
        program = None
        while batch := [
            Schedules(self.variants, items).changes(self.used) for items in islice(queue, width)
        ]:
            padded = batch + batch[:1] * (width - len(batch))
            changes = batch[0] if width == 1 else jax.tree.map(lambda *xs: np.stack(xs), *padded)
            program = program or self._compile(params, changes, mapped=width > 1)
            rows = jax.device_get(program(params, self.trials, changes))
            for index in range(len(batch)):
                own = rows if width == 1 else {name: x[index] for name, x in rows.items()}
                yield outcomes_of(self.variants.setup, own)

    def _compile(self, params: Params, changes: Changes, mapped: bool) -> Any:
        actor, settings = self.opened.task.actor, self.opened.config.task

        def run(params: Params, trials: Trials, changes: Changes) -> dict[str, jax.Array]:
            tasks = [
                TrackingTask(
                    rig._replace(trials=trials), settings, other_delays=self.variants.delays[1:]
                )
                for rig in self.rigs
            ]
            return roll_out(tasks, partial(actor.act, params), actor.initial_state(), changes)

        program = jax.jit(jax.vmap(run, (None, None, 0)) if mapped else run)
        options = {k: v for rig in self.rigs for k, v in rig.physics.cpu_options.items()}
        lowered = program.lower(params, self.trials, changes)
        return compile_program(lowered, options, optimisation=None if mapped else 1)

    def run(self) -> Iterator[tuple[str, Evaluation]]:
        """The baseline, and then each experiment. A sweep of lesions has scores alone."""
        opened, backend = self.opened, self.rigs[0].physics.name
        baseline: dict[str, Any] = {}
        outcomes = _with_shifts(self.outcomes(opened.params))
        for name, lesions in self.lesions.items():
            described = _described(self.experiments[name])
            about = {"step": opened.step, "experiment": described, **baseline}
            if None in lesions:
                found = evaluation_of(opened.task, backend, next(outcomes), about)
                baseline = baseline or {"baseline": found.metrics["conditions"]}
            else:
                scores = {member: scores_of(next(outcomes)) for member in lesions}
                found = Evaluation({"backend": backend, **about, "lesions": scores})
            yield name, found


def _with_shifts(all_outcomes: Iterator[list[Outcome]]) -> Iterator[list[Outcome]]:
    """A brief intervention may be over before the scored cycle, yet it shows in `shift_mm`."""
    baseline = None
    for outcomes in all_outcomes:
        baseline = baseline or outcomes
        for changed, usual in zip(outcomes, baseline, strict=True):
            shift = np.linalg.norm(changed.arrays["marker"] - usual.arrays["marker"], axis=-1)
            changed.scores["shift_mm"] = 1000 * float(shift.max())
        yield outcomes


def _described(items: Sequence[Intervention]) -> list[dict[str, Any]]:
    return [item.model_dump(mode="json", exclude_defaults=True) for item in items]
