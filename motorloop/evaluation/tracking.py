"""Rolls a policy through every condition, scores it, and writes the results."""

from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from agents.networks.controller import Params
from mjx_envs.tasks.tracking.env import TrackingTask
from mjx_envs.tasks.tracking.rollout import roll_out
from mjx_envs.tasks.tracking.setup import TrackingSetup
from mjx_envs.tasks.tracking.timing import Trial
from motorloop.builders.compilation import compile_program
from motorloop.builders.learner import AnyController
from motorloop.builders.task import Assessment
from motorloop.evaluation import scores
from motorloop.reports.sight import film_strip, save_film_strip
from motorloop.runs.log import finite_or_none
from motorloop.runs.rollouts import write_metrics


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


def write_outcomes(
    task: TrackingTask, outcomes: list[Outcome], about: dict[str, Any], folder: Path
) -> dict[str, Any]:
    """Write a rollout per trial, a figure and `metrics.json`; return the last."""
    from motorloop.reports.figures import draw_tracking

    setup = task.setup
    shared: dict[str, Any] = {
        "joint_names": setup.body_index.joints,
        "muscle_names": setup.body_index.muscles,
        "marker_names": setup.body_index.markers,
        "obs_names": setup.obs_names,
        "obs_center": task.calibration.obs.center,
        "obs_scale": task.calibration.obs.scale,
    }
    folder.mkdir(parents=True, exist_ok=True)
    for outcome in outcomes:
        np.savez(folder / f"{outcome.name}.npz", **{**outcome.arrays, **shared})
    period = task.repeat * setup.playback.timestep
    draw_tracking(outcomes, setup.body_index, period, folder / "tracking.png")
    metrics = {"backend": task.physics.name, **about, "conditions": scores_of(outcomes)}
    markers = {outcome.name: _by_marker(outcome, setup.body_index.markers) for outcome in outcomes}
    return write_metrics(metrics | {"marker_distance_mm": markers}, folder)


class Evaluator:
    def __init__(self, task: TrackingTask, actor: AnyController):
        self.task = task
        self.actor = actor

    @property
    def policy_shapes(self) -> Params:
        return self.actor.param_shapes(self.task.spec.obs_size)

    @cached_property
    def compiled(self) -> Any:
        actor, task = self.actor, self.task

        def evaluate(params: Params) -> dict[str, jax.Array]:
            return roll_out([task], partial(actor.act, params), jnp.zeros(actor.state_size))

        lowered = jax.jit(evaluate).lower(self.policy_shapes)
        return compile_program(lowered, task.physics.cpu_options, optimisation=1)

    def __call__(self, params: Params) -> list[Outcome]:
        return outcomes_of(self.task.setup, jax.device_get(self.compiled(params)))

    def assess(self, params: Params) -> Assessment:
        outcomes = self(params)
        errors = worst_errors(outcomes)
        activity = {name: outcomes[0].arrays[name] for name in ("hidden", "ctrl")}
        strip = film_strip(self.actor, params, outcomes[0].arrays["obs"])
        return Assessment(errors, errors["rmse_mm"], activity, strip=strip)

    def export(self, params: Params, step: int, folder: Path) -> dict[str, Any]:
        outcomes = self(params)
        metrics = write_outcomes(self.task, outcomes, {"step": step}, folder)
        save_film_strip(film_strip(self.actor, params, outcomes[0].arrays["obs"]), folder)
        return metrics
