"""Writes one run's log, evaluations and checkpoints as the loop reaches them."""

from typing import Any

from motorloop.evaluation import Evaluator, worst_errors
from motorloop.runs.checkpoints import Checkpoints
from motorloop.runs.folder import RunFolder
from motorloop.runs.log import Log
from motorloop.training.stepper import Progress


class RunRecorder:
    def __init__(self, folder: RunFolder, evaluator: Evaluator):
        self.folder = folder
        self.evaluator = evaluator
        self.checkpoints = Checkpoints(folder.checkpoints)
        resumed_at = self.checkpoints.latest.step
        if resumed_at is None:
            self.checkpoints.best.clear()
        self.best_rmse_mm = self.checkpoints.best_rmse_mm()
        self._log = Log(folder, resumed_at)

    def evaluate(self, step: int, params: Any) -> dict[str, float]:
        outcomes = self.evaluator(params)
        errors = worst_errors(outcomes)
        rmse_mm = errors["rmse_mm"]  # the test conditions have no say
        if self.best_rmse_mm is None or rmse_mm < self.best_rmse_mm:
            self.checkpoints.save_best(step, params, rmse_mm)
            self.best_rmse_mm = rmse_mm
        activity = {name: outcomes[0].arrays[name] for name in ("hidden", "ctrl")}
        self._log.histograms(step, {"actor": params["params"], "activity": activity})
        return errors

    def log(self, step: int, seconds: float, metrics: dict[str, float]) -> None:
        self._log.write(step, seconds, metrics)

    def save(self, step: int, progress: Progress) -> None:
        self.checkpoints.latest.save(step, progress)

    def export_best(self) -> dict[str, Any]:
        shapes = self.evaluator.actor.param_shapes(self.evaluator.task.spec.obs_size)
        params, step = self.checkpoints.best_policy(shapes), self.checkpoints.best.step
        return self.evaluator.export(params, step or 0, self.folder.evaluation)

    def close(self) -> None:
        self._log.close()
