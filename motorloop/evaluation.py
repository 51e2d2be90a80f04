"""Rolls a policy through every condition, scores it, and writes the results."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from agents.actor import Actor, Params
from mjx_envs.rollout import roll_out
from mjx_envs.tracking import TrackingTask
from motorloop import scores
from motorloop.assembly import make_task
from motorloop.compilation import cache_on_disk, compile_program
from motorloop.runs.folder import RunFolder, write_atomically
from motorloop.runs.log import finite_or_none
from motorloop.runs.run import open_run


class Outcome(NamedTuple):
    """One condition's rollout."""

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


class Evaluator:
    def __init__(self, task: TrackingTask, actor: Actor):
        self.task = task
        self.actor = actor

    @cached_property
    def compiled(self) -> Any:
        actor, task = self.actor, self.task

        def evaluate(params: Params) -> dict[str, jax.Array]:
            start = jnp.zeros(actor.settings.units)
            return roll_out(task, lambda obs, hidden: actor.act(params, obs, hidden), start)

        lowered = jax.jit(evaluate).lower(actor.param_shapes(task.spec.obs_size))
        return compile_program(lowered, task.physics.cpu_options, optimisation=1)

    def __call__(self, params: Params) -> list[Outcome]:
        padded = jax.device_get(self.compiled(params))
        movements = self.task.scenario.movements
        outcomes = []
        for index, condition in enumerate(movements.conditions):
            rows = self.task.scenario.scored_rows[index]
            arrays = {name: values[index, : rows.stop] for name, values in padded.items()}
            marker, target = arrays["marker"][rows], arrays["target"][rows]
            found = {
                "rmse_mm": scores.rmse_mm(marker, target, movements.recorded_axes),
                "distance_mm": scores.distance_mm(marker, target),
            }
            if condition.neurons is None:
                del arrays["neurons"]
            elif arrays["neurons"].shape[-1] <= self.actor.settings.units:
                found["neural_fit"] = scores.neural_fit(
                    arrays["hidden"][rows], arrays["neurons"][rows]
                )
            outcomes.append(Outcome(condition.name, condition.split, arrays, rows, found))
        return outcomes

    def export(self, params: Params, step: int, folder: Path) -> dict[str, Any]:
        """Write a rollout per condition, a figure and `metrics.json`; return the last."""
        from motorloop.figures import draw_tracking

        scenario = self.task.scenario
        period = self.task.repeat * scenario.playback.timestep
        shared: dict[str, Any] = {
            "joint_names": scenario.anatomy.joints,
            "muscle_names": scenario.anatomy.muscles,
            "marker_names": scenario.anatomy.markers,
            "obs_names": scenario.obs_names,
            "obs_center": self.task.calibration.obs.center,
            "obs_scale": self.task.calibration.obs.scale,
        }
        outcomes = self(params)
        folder.mkdir(parents=True, exist_ok=True)
        for outcome in outcomes:
            rows = np.arange(outcome.scored.stop)
            timing: dict[str, Any] = {"time": rows * period, "scored": rows >= outcome.scored.start}
            np.savez(folder / f"{outcome.name}.npz", **{**timing, **outcome.arrays, **shared})
        draw_tracking(outcomes, scenario.anatomy, period, folder / "tracking.png")
        conditions = {
            outcome.name: {"split": outcome.split}
            | {name: finite_or_none(score) for name, score in outcome.scores.items()}
            for outcome in outcomes
        }
        metrics = {"backend": self.task.physics.name, "step": step, "conditions": conditions}
        write_atomically(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")
        return metrics


def evaluate(run: str | Path, *, out: str | Path | None = None) -> dict[str, Any]:
    """Evaluate a run's best checkpoint into `out` (default `RUN/eval`); return its metrics."""
    cache_on_disk()
    folder = RunFolder(Path(run))
    config, inputs, params, step = open_run(folder)
    task, _ = make_task(config, inputs)
    evaluator = Evaluator(task, Actor(config.controller, task.spec.action_size))
    return evaluator.export(params, step, folder.evaluation if out is None else Path(out))
