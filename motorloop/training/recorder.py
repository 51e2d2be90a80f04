"""Writes one run's log, evaluations and checkpoints as the loop reaches them."""

import json
from typing import Any

from mjx_envs.tasks.visits import VISITS
from motorloop.builders.task import Evaluator
from motorloop.runs.checkpoints import Checkpoints
from motorloop.runs.folder import RunFolder, write_atomically
from motorloop.runs.log import Log
from motorloop.training.trainer import Progress


class RunRecorder:
    def __init__(self, folder: RunFolder, evaluator: Evaluator):
        self.folder = folder
        self.evaluator = evaluator
        self.checkpoints = Checkpoints(folder.checkpoints)
        resumed_at = self.checkpoints.latest.step
        if resumed_at is None:
            self.checkpoints.best.clear()
        self.best_loss = self.checkpoints.best_loss()
        self._log = Log(folder, resumed_at)

    def evaluate(self, step: int, params: Any) -> dict[str, float]:
        metrics, loss, activity, since, strip = self.evaluator.assess(params)
        is_outdated = (self.checkpoints.best.step or 0) < since
        if self.best_loss is None or is_outdated or loss < self.best_loss:
            self.checkpoints.save_best(step, params, loss)
            self.best_loss = loss
        weights = {part: params.get(part, {}) for part in ("autoencoder", "model")}
        weights["actor"] = params["params"]
        self._log.histograms(step, weights | {"activity": activity})
        if strip is not None:
            self._log.image(step, "reconstructions", strip)
        return metrics

    def log(self, step: int, seconds: float, metrics: dict[str, Any]) -> None:
        if VISITS in metrics:
            write_atomically(self.folder.visits, json.dumps(metrics.pop(VISITS)))
        self._log.write(step, seconds, metrics)

    def save(self, step: int, progress: Progress) -> None:
        self.checkpoints.latest.save(step, progress)

    def export_best(self) -> dict[str, Any]:
        params = self.checkpoints.best_policy(self.evaluator.policy_shapes)
        return self.evaluator.export(
            params, self.checkpoints.best.step or 0, self.folder.evaluation
        )

    def close(self) -> None:
        self._log.close()
