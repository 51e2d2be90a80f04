"""Rolls a policy through every condition, and scores it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import jax
import mujoco
import numpy as np

from agents.core.policy import Params
from mjx_envs.core.counting import counted
from mjx_envs.tasks.tracking.env import TrackingTask
from mjx_envs.tasks.tracking.rollout import UNCHANGED, Changes
from mjx_envs.tasks.tracking.setup import TrackingSetup
from mjx_envs.tasks.tracking.timing import Trial
from motorloop.builders.compilation import Program
from motorloop.builders.task import BuiltTask
from motorloop.evaluation import scores
from motorloop.evaluation.batches import Batch, plan_batches
from motorloop.evaluation.evaluator import Assessment, Evaluator
from motorloop.evaluation.gait import gait_scores
from motorloop.evaluation.replaying import Replayer
from motorloop.evaluation.robust import robust_error
from motorloop.evaluation.rolling import Roller
from motorloop.evaluation.sampling import pick
from motorloop.runs.log import finite_or_none
from motorloop.runs.rollouts import Evaluation, SavedRollouts

# During training, only so many trials of each split are rolled out, and only so far.
ASSESSED_TRIALS = {"train": 96, "test": 32}
ASSESSED_STEPS = 4096
FALLEN_MM = 1e5  # what a whole rollout on the floor counts as, in choosing the best checkpoint


class Outcome(NamedTuple):
    """One trial's rollout."""

    name: str
    split: str
    arrays: dict[str, np.ndarray]
    scored: slice
    scores: dict[str, float]


def worst_errors(outcomes: list[Outcome]) -> dict[str, float]:
    """Each split's worst condition, as it is logged. One that diverged is the worst there is."""
    worst: dict[str, float] = {}
    for outcome in outcomes:
        name = "rmse_mm" if outcome.split == "train" else "test_rmse_mm"
        error = float(np.nan_to_num(outcome.scores["rmse_mm"], nan=np.inf, posinf=np.inf))
        worst[name] = max(worst.get(name, 0), error)
    return worst


def _outcome(setup: TrackingSetup, trial: Trial, arrays: dict[str, np.ndarray]) -> Outcome:
    rows, period = trial.scored, setup.playback.repeat * setup.playback.timestep
    marker, target = arrays["marker"][rows], arrays["target"][rows]
    found = {
        "rmse_mm": scores.rmse_mm(marker, target, setup.movements.recorded_axes),
        "distance_mm": scores.distance_mm(marker, target),
    }
    if "target_qpos" in arrays:
        model = setup.model
        turning = model.jnt_qposadr[model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE]
        hinges = setup.body_index.shown.of(np.isin(np.arange(model.nq), turning))
        angles = (arrays[name][rows, hinges] for name in ("qpos", "target_qpos"))
        found["rmse_deg"] = scores.rmse_deg(*angles)
    if setup.movements.feet:
        found |= gait_scores(setup.body_index, arrays)
    neurons = arrays.pop("neurons", None)
    if neurons is not None and not np.isnan(neurons).all():
        arrays["neurons"] = neurons
        if neurons.shape[-1] <= arrays["hidden"].shape[-1]:
            found["neural_fit"] = scores.neural_fit(arrays["hidden"][rows], neurons[rows])
    arrays["time"] = np.arange(rows.stop) * period
    arrays["scored"] = np.arange(rows.stop) >= rows.start
    if events := dict(trial.events):
        arrays["event_names"], arrays["event_times"] = map(
            np.array, zip(*trial.events, strict=True)
        )
        arrays["goal"] = setup.playback.goals[trial.condition]
        go_row = None if np.isnan(events["go"]) else int(events["go"] / period) + 1
        found |= scores.trial_scores(marker, target, go_row)
    return Outcome(trial.name, trial.split, arrays, rows, found)


def batches_of(setup: TrackingSetup, only: set[int] | None = None) -> list[Batch]:
    return plan_batches([rows.stop for rows in setup.scored_rows], only)


def outcomes_of(
    setup: TrackingSetup,
    roller: Roller,
    params: Params,
    batch: Batch,
    changes: Sequence[Changes] = (UNCHANGED,),
    most_steps: int | None = None,
) -> list[list[Outcome]]:
    """Under each of `changes`. A trial that is cut short is scored from the end of its hold."""
    trials = [setup.trials[index] for index in batch.trials]
    for place, trial in enumerate(trials):
        if most_steps is not None and trial.scored.stop > most_steps:
            moving = min(trial.scored.start, setup.playback.hold_steps // setup.playback.repeat)
            trials[place] = trial._replace(scored=slice(min(moving, most_steps - 1), most_steps))
    lengths = [trial.scored.stop for trial in trials]
    return [
        [_outcome(setup, *pair) for pair in zip(trials, rollouts, strict=True)]
        for rollouts in roller(params, batch.shape, setup.openings[batch.trials], lengths, changes)
    ]


def in_order(setup: TrackingSetup, by_name: dict[str, Any]) -> dict[str, Any]:
    """Batches come by length, but users see the trials as their config lists them."""
    return {trial.name: by_name[trial.name] for trial in setup.trials if trial.name in by_name}


def scores_of(outcomes: Iterable[Outcome]) -> dict[str, Any]:
    return {
        outcome.name: {"split": outcome.split}
        | {name: finite_or_none(score) for name, score in outcome.scores.items()}
        for outcome in outcomes
    }


def _by_marker(outcome: Outcome, names: list[str]) -> dict[str, float | None]:
    marker, target = (outcome.arrays[key][outcome.scored] for key in ("marker", "target"))
    return {
        name: finite_or_none(scores.distance_mm(marker[:, index], target[:, index]))
        for index, name in enumerate(names)
    }


def evaluation_of(
    built: BuiltTask,
    backend: str,
    outcomes: Iterable[Outcome],
    about: dict[str, Any],
    folder: Path | None = None,
) -> Evaluation:
    """With a `folder`, each rollout goes there as it comes, and none is held in memory."""
    setup, scaling = built.rig.setup, built.rig.calibration.obs
    body, controller = setup.body_index, built.actor.controller
    shared: dict[str, Any] = {
        "joint_names": body.shown.names,
        "muscle_names": body.muscles,
        "marker_names": body.markers,
        "obs_names": setup.obs_names,
        "obs_center": scaling.center,
        "obs_scale": scaling.scale,
    }
    if setup.movements.feet:
        shared["foot_names"] = list(setup.movements.feet)
    if controller and controller.regions:
        shared["area_names"] = list(controller.regions)
        shared["area_units"] = [(span.start, span.stop) for span in controller.regions.values()]
    rollouts: Any = {} if folder is None else SavedRollouts(folder, (t.name for t in setup.trials))
    conditions: dict[str, Any] = {}
    markers = {}
    for outcome in outcomes:
        conditions |= scores_of([outcome])
        markers[outcome.name] = _by_marker(outcome, body.markers)
        rollouts[outcome.name] = outcome.arrays | shared
    return Evaluation(
        {
            "backend": backend,
            **about,
            "conditions": in_order(setup, conditions),
            "marker_distance_mm": in_order(setup, markers),
        },
        in_order(setup, rollouts) if folder is None else rollouts,
    )


class TrackingEvaluator(Evaluator):
    @cached_property
    def _roller(self) -> Roller:
        built = self.built
        return Roller(
            lambda trials: [TrackingTask(built.rig_with(trials), built.config.task)],
            self.actor,
            self.trials,
            built.engine.cpu_options,
        )

    @cached_property
    def _assessed(self) -> list[Batch]:
        setup, chosen = self.built.rig.setup, set()
        for split, most in ASSESSED_TRIALS.items():
            own = (index for index, trial in enumerate(setup.trials) if trial.split == split)
            chosen.update(pick(own, most))
        return batches_of(setup, chosen)

    @property
    def programs(self) -> list[Program]:
        shapes = dict.fromkeys(batch.shape for batch in self._assessed)
        return [self._roller.program(shape)[0] for shape in shapes]

    def __call__(self, params: Params) -> list[Outcome]:
        """As in training: where trials are many or long, the start of the same few each time."""
        setup, params = self.built.rig.setup, jax.device_put(params)
        found = {
            outcome.name: outcome
            for batch in self._assessed
            for outcome in outcomes_of(
                setup, self._roller, params, batch, most_steps=ASSESSED_STEPS
            )[0]
        }
        return list(in_order(setup, found).values())

    def assess(self, params: Params) -> Assessment:
        outcomes = self(params)
        errors, first = worst_errors(outcomes), outcomes[0].arrays
        activity = {name: first[name] for name in ("hidden", "ctrl")}
        pictures = self.pictures(params, first["obs"], final=False)
        loss = robust_error(one.scores["rmse_mm"] for one in outcomes if one.split == "train")
        walks = (one.arrays for one in outcomes if one.split == "train" and "fallen" in one.arrays)
        # Fallen walkers all err alike, so the better is the one that stayed up for longer.
        fallen = FALLEN_MM * sum(float(arrays["fallen"].mean()) for arrays in walks)
        return Assessment(errors | {"robust_rmse_mm": loss}, loss + fallen, activity, pictures)

    def evaluate(
        self, params: Params, step: int, untrained: Callable[[], Params], folder: Path | None = None
    ) -> Evaluation:
        built, outcomes = self.built, self._every_outcome(jax.device_put(params), untrained())
        found = evaluation_of(built, built.engine.name, outcomes, {"step": step}, folder)
        first = found.rollouts[built.rig.setup.trials[0].name]
        return found._replace(pictures=self.pictures(params, first["obs"], final=True))

    def _every_outcome(self, params: Params, untrained: Params) -> Iterator[Outcome]:
        setup, replay = self.built.rig.setup, Replayer(self.actor)
        untrained = jax.device_put(untrained)
        for batch in counted(batches_of(setup), "Evaluating batches of trials", self.say):
            (outcomes,) = outcomes_of(setup, self._roller, params, batch)
            # Saved so that the analyses have their null without the network's code.
            nulls = replay(untrained, batch.shape, [outcome.arrays["obs"] for outcome in outcomes])
            for outcome, null in zip(outcomes, nulls, strict=True):
                outcome.arrays["untrained"] = null
                yield outcome
