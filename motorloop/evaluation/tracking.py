"""Rolls a policy through every condition, and scores it."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import mujoco
import numpy as np

from agents.core.policy import Params
from mjx_envs.core.trials import Trials
from mjx_envs.tasks.tracking.env import TrackingTask
from mjx_envs.tasks.tracking.rollout import roll_out
from mjx_envs.tasks.tracking.setup import TrackingSetup
from mjx_envs.tasks.tracking.timing import Trial
from motorloop.builders.compilation import compile_program
from motorloop.builders.task import BuiltTask
from motorloop.evaluation import scores
from motorloop.evaluation.evaluator import Assessment, Evaluator
from motorloop.evaluation.replaying import replayed
from motorloop.evaluation.robust import robust_error
from motorloop.runs.log import finite_or_none
from motorloop.runs.rollouts import Evaluation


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
        hinges = model.jnt_qposadr[model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE]
        angles = (arrays[name][rows, hinges] for name in ("qpos", "target_qpos"))
        found["rmse_deg"] = scores.rmse_deg(*angles)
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


def outcomes_of(setup: TrackingSetup, padded: Mapping[str, np.ndarray]) -> list[Outcome]:
    """From what `roll_out` gives, or as much of it as holds `marker` and `target`."""
    return [
        _outcome(setup, trial, {k: rows[index, : trial.scored.stop] for k, rows in padded.items()})
        for index, trial in enumerate(setup.trials)
    ]


def scores_of(outcomes: list[Outcome]) -> dict[str, Any]:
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
    built: BuiltTask, backend: str, outcomes: list[Outcome], about: dict[str, Any]
) -> Evaluation:
    setup, scaling = built.rig.setup, built.rig.calibration.obs
    body, controller = setup.body_index, built.actor.controller
    shared: dict[str, Any] = {
        "joint_names": body.joints,
        "muscle_names": body.muscles,
        "marker_names": body.markers,
        "obs_names": setup.obs_names,
        "obs_center": scaling.center,
        "obs_scale": scaling.scale,
    }
    if controller and controller.regions:
        shared["area_names"] = list(controller.regions)
        shared["area_units"] = [(span.start, span.stop) for span in controller.regions.values()]
    markers = {outcome.name: _by_marker(outcome, body.markers) for outcome in outcomes}
    return Evaluation(
        {
            "backend": backend,
            **about,
            "conditions": scores_of(outcomes),
            "marker_distance_mm": markers,
        },
        {outcome.name: outcome.arrays | shared for outcome in outcomes},
    )


class TrackingEvaluator(Evaluator):
    @cached_property
    def compiled(self) -> Any:
        built, actor = self.built, self.actor

        def evaluate(params: Params, trials: Trials) -> dict[str, jax.Array]:
            task = TrackingTask(built.rig_with(trials), built.config.task)
            return roll_out([task], partial(actor.act, params), actor.initial_state())

        lowered = jax.jit(evaluate).lower(actor.param_shapes(), self.trials)
        return compile_program(lowered, built.engine.cpu_options, optimisation=1)

    def __call__(self, params: Params) -> list[Outcome]:
        padded = jax.device_get(self.compiled(params, self.trials))
        return outcomes_of(self.built.rig.setup, padded)

    def assess(self, params: Params) -> Assessment:
        outcomes = self(params)
        errors, first = worst_errors(outcomes), outcomes[0].arrays
        activity = {name: first[name] for name in ("hidden", "ctrl")}
        pictures = self.pictures(params, first["obs"], final=False)
        loss = robust_error(one.scores["rmse_mm"] for one in outcomes if one.split == "train")
        return Assessment(errors | {"robust_rmse_mm": loss}, loss, activity, pictures)

    def evaluate(self, params: Params, step: int, untrained: Callable[[], Params]) -> Evaluation:
        outcomes = self(params)
        # Saved so that the analyses have their null without the network's code.
        nulls = replayed(self.actor, untrained(), {one.name: one.arrays["obs"] for one in outcomes})
        for outcome in outcomes:
            outcome.arrays["untrained"] = nulls[outcome.name]
        found = evaluation_of(self.built, self.built.engine.name, outcomes, {"step": step})
        return found._replace(pictures=self.pictures(params, outcomes[0].arrays["obs"], final=True))
