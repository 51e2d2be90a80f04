"""Runs experiments and the baseline through one compiled rollout, and saves them side by side."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from agents.networks.controller import Params
from mjx_envs.core.errors import MotorloopError
from mjx_envs.tasks.tracking.rollout import Changes, roll_out
from motorloop.builders.compilation import compile_program
from motorloop.builders.learner import make_controller
from motorloop.builders.prepared import PreparedTask
from motorloop.config.schema import Config
from motorloop.evaluation.experiments.reading import BASELINE
from motorloop.evaluation.experiments.schedules import Schedules
from motorloop.evaluation.experiments.schema import Experiments, Intervention, Silence
from motorloop.evaluation.experiments.variants import Variants
from motorloop.evaluation.tracking import Outcome, outcomes_of, scores_of, write_outcomes
from motorloop.runs.folder import write_atomically

# Lesions rolled out together. Without any, experiments take turns, each in the very same lanes
# of the same program, which is what makes a null one equal the baseline to the last bit.
SWEEP_WIDTH = 16

Lesions = dict[str | None, list[Intervention]]  # one, or one for each lesion of a sweep


def _variants(stage: Variants, items: list[Intervention]) -> Lesions:
    for place, item in enumerate(items):
        if isinstance(item, Silence) and item.is_sweep:
            is_units, muscles = item.silence == "units", stage.setup.body_index.muscles
            others = items[:place] + items[place + 1 :]
            return {
                str(member): [*others, item.model_copy(update={"of": (member,)})]
                for member in (range(stage.units) if is_units else muscles)
            }
    return {None: items}


class ExperimentRunner:
    """Making one checks every experiment against the run, before anything is compiled."""

    def __init__(self, config: Config, inputs: PreparedTask, experiments: Experiments):
        self.actor = make_controller(config, inputs)
        self.experiments = {BASELINE: [], **experiments}
        self.stage = Variants(config, inputs, self.experiments.values())
        self.variants = {k: _variants(self.stage, items) for k, items in self.experiments.items()}
        self.used: set[str] = set()
        for name, variants in self.variants.items():
            try:
                self.used |= Schedules(self.stage, next(iter(variants.values()))).written.keys()
            except MotorloopError as error:
                raise MotorloopError(f"experiment '{name}': {error}") from error
        self.tasks = self.stage.tasks()

    def notices(self) -> Iterator[str]:
        setup = self.stage.setup
        for name, items in self.experiments.items():
            begins = max((self.stage.active(item).any(1).argmax() for item in items), default=0)
            if missed := [trial.name for trial in setup.trials if trial.scored.stop <= begins]:
                yield f"Warning: in '{name}', these end before an onset: {', '.join(missed)}."

    def outcomes(self, params: Params) -> Iterator[list[Outcome]]:
        """For each variant of each experiment, in order."""
        queue = (items for variants in self.variants.values() for items in variants.values())
        width = 1 if all(None in variants for variants in self.variants.values()) else SWEEP_WIDTH
        program = None
        while batch := [
            Schedules(self.stage, items).changes(self.used) for items in islice(queue, width)
        ]:
            padded = batch + batch[:1] * (width - len(batch))
            changes = batch[0] if width == 1 else jax.tree.map(lambda *xs: np.stack(xs), *padded)
            program = program or self._compile(params, changes, mapped=width > 1)
            rows = jax.device_get(program(params, changes))
            for index in range(len(batch)):
                own = rows if width == 1 else {name: x[index] for name, x in rows.items()}
                yield outcomes_of(self.stage.setup, own)

    def _compile(self, params: Params, changes: Changes, mapped: bool) -> Any:
        def run(params: Params, changes: Changes) -> dict[str, jax.Array]:
            start = jnp.zeros(self.actor.state_size)
            controller = partial(self.actor.act, params)
            return roll_out(self.tasks, controller, start, changes, self.stage.delays)

        lowered = jax.jit(jax.vmap(run, (None, 0)) if mapped else run).lower(params, changes)
        options = {k: v for task in self.tasks for k, v in task.physics.cpu_options.items()}
        return compile_program(lowered, options, optimisation=None if mapped else 1)

    def run(self, params: Params, step: int, folders: dict[str, Path]) -> dict[str, Any]:
        """Each experiment's metrics, which are also written into its folder."""
        results: dict[str, Any] = {}
        outcomes = _with_shifts(self.outcomes(params))
        for name, variants in self.variants.items():
            about: dict[str, Any] = {"step": step, "experiment": _described(self.experiments[name])}
            if name != BASELINE:
                about["baseline"] = results[BASELINE]["conditions"]
            if None in variants:
                results[name] = write_outcomes(self.tasks[0], next(outcomes), about, folders[name])
                continue
            lesions = {member: scores_of(next(outcomes)) for member in variants}
            results[name] = {"backend": self.tasks[0].physics.name, **about, "lesions": lesions}
            folders[name].mkdir(parents=True, exist_ok=True)
            text = json.dumps(results[name], indent=1) + "\n"
            write_atomically(folders[name] / "metrics.json", text)
        return results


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
