"""Runs experiments and the baseline through one compiled rollout."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from mjx_envs.bodies.mobility import MOVES_NOTHING
from mjx_envs.core.counting import counted
from mjx_envs.core.errors import MotorloopError, some
from mjx_envs.core.trials import Trials
from mjx_envs.tasks.tracking.env import TrackingTask
from motorloop.evaluation.experiments.reading import BASELINE
from motorloop.evaluation.experiments.schedules import Schedules
from motorloop.evaluation.experiments.schema import Experiments, Intervention, Push, Silence
from motorloop.evaluation.experiments.variants import Variants
from motorloop.evaluation.rolling import Roller
from motorloop.evaluation.tracking import (
    Outcome,
    batches_of,
    evaluation_of,
    in_order,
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

    def __init__(
        self,
        run: OpenedRun,
        experiments: Experiments,
        say: Callable[[str], None] = lambda line: None,
    ):
        self.opened, self.say = run, say
        self.experiments = {BASELINE: [], **experiments}
        self.variants = Variants(run, self.experiments.values())
        self.lesions = {k: _lesions(self.variants, items) for k, items in self.experiments.items()}
        self.used: set[str] = set()
        self._rigs_of: dict[str, list[int]] = {}
        for name, lesions in self.lesions.items():
            try:
                schedules = Schedules(self.variants, next(iter(lesions.values())))
            except MotorloopError as error:
                raise MotorloopError(f"experiment '{name}': {error}") from error
            self.used |= schedules.written.keys()
            self._rigs_of[name] = schedules.bodies
        self.rigs = self.variants.rigs()
        options = {k: v for rig in self.rigs for k, v in rig.physics.cpu_options.items()}
        trials = jax.device_put(self.rigs[0].trials)
        self.roller = Roller(self._tasks, run.task.actor, trials, options)
        self.width = 1 if all(None in lesions for lesions in self.lesions.values()) else SWEEP_WIDTH
        self._usual_paths: dict[str, np.ndarray] = {}

    def notices(self) -> Iterator[str]:
        setup = self.variants.setup
        for name, items in self.experiments.items():
            begins = max((self.variants.active(item).any(1).argmax() for item in items), default=0)
            if missed := [trial.name for trial in setup.trials if trial.scored.stop <= begins]:
                yield f"Warning: in '{name}', these end before an onset: {some(missed, 10)}."
            for item in items:
                if isinstance(item, Push) and self.variants.is_futile(item, self._rigs_of[name]):
                    force = ", ".join(f"{x:g}" for x in item.force)
                    yield f"Warning: in '{name}', [{force}] N on '{item.push}' {MOVES_NOTHING}."

    def backend_of(self, name: str) -> str:
        """Such as `fused`, or `fused+mujoco` if a change of body brings another back end."""
        return "+".join(dict.fromkeys(self.rigs[rig].physics.name for rig in self._rigs_of[name]))

    def run(self, folders: Mapping[str, Path] | None = None) -> Iterator[tuple[str, Evaluation]]:
        """The baseline, and then each experiment. A sweep of lesions has scores alone.

        With `folders`, each experiment's rollouts are written into its own as they are made.
        """
        opened = self.opened
        baseline: dict[str, Any] = {}
        for name, lesions in self.lesions.items():
            described, backend = _described(self.experiments[name]), self.backend_of(name)
            about = {"step": opened.step, "experiment": described, **baseline}
            if None in lesions:
                outcomes = (one for (own,) in self._outcomes(name, [lesions[None]]) for one in own)
                folder = folders[name] if folders else None
                if folder:  # so that a kill cannot leave old scores beside new rollouts
                    (folder / "metrics.json").unlink(missing_ok=True)
                found = evaluation_of(opened.task, backend, outcomes, about, folder)
                baseline = baseline or {"baseline": found.metrics["conditions"]}
            else:
                scores = self._sweep(name, lesions)
                found = Evaluation({"backend": backend, **about, "lesions": scores})
            yield name, found

    def _tasks(self, trials: Trials) -> list[TrackingTask]:
        settings, delays = self.opened.config.task, self.variants.delays[1:]
        return [
            TrackingTask(rig._replace(trials=trials), settings, other_delays=delays)
            for rig in self.rigs
        ]

    def _sweep(self, name: str, lesions: Lesions) -> dict[str | None, Any]:
        members = list(lesions)
        scores: dict[str | None, Any] = {member: {} for member in members}
        firsts = range(0, len(members), self.width)
        for first in counted(firsts, f"Groups of lesions in '{name}'", self.say):
            group = members[first : first + self.width]
            for batch in self._outcomes(name, [lesions[member] for member in group]):
                for member, outcomes in zip(group, batch, strict=True):
                    scores[member] |= scores_of(outcomes)
        return {member: in_order(self.variants.setup, own) for member, own in scores.items()}

    def _outcomes(
        self, name: str, variants: Sequence[list[Intervention]]
    ) -> Iterator[list[list[Outcome]]]:
        """For each batch of trials, their outcomes under each variant."""
        setup, params = self.variants.setup, jax.device_put(self.opened.params)
        changes = [Schedules(self.variants, items).changes(self.used) for items in variants]
        changes += changes[:1] * (self.width - len(changes))
        for batch in counted(batches_of(setup), f"Batches of trials in '{name}'", self.say):
            found = outcomes_of(setup, self.roller, params, batch, changes)[: len(variants)]
            # A brief intervention may be over before the scored cycle, yet it shows in `shift_mm`.
            for outcome in (outcome for outcomes in found for outcome in outcomes):
                path = outcome.arrays["marker"]
                shift = path - self._usual_paths.setdefault(outcome.name, path)
                outcome.scores["shift_mm"] = 1000 * float(np.linalg.norm(shift, axis=-1).max())
            yield found


def _described(items: Sequence[Intervention]) -> list[dict[str, Any]]:
    return [item.model_dump(mode="json", exclude_defaults=True) for item in items]
