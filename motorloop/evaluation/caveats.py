"""The warnings that go with a run's scores wherever those are shown."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mjx_envs.core.errors import some
from mjx_envs.core.movements import Movements
from motorloop.builders.prepared import PreparedTask
from motorloop.config.schema import Config
from motorloop.runs.integrity import edit_warnings
from motorloop.runs.opening import OpenedRun

# Holding still in the middle of a movement errs by the whole of its spread.
SHARE_OF_SPREAD = 0.5
# For targets that hardly move: of the reward's widest kernel, which is sized to the body.
SHARE_OF_WIDTH = 0.05


def tolerance_mm(config: Config, movements: Movements) -> float:
    """The RMSE above which a controller has not followed a movement."""
    variances = []
    for condition in movements.training:
        recorded = np.ma.masked_invalid(condition.markers.values[:, movements.recorded_axes])
        variances.append(float(np.ma.filled(recorded.var(0).mean(), 0)))
    spread = float(np.sqrt(np.median(variances)))
    return 1000 * max(SHARE_OF_SPREAD * spread, SHARE_OF_WIDTH * max(config.task.reward_widths))


def tracking_warnings(
    config: Config, inputs: PreparedTask | None, metrics: Mapping[str, Any]
) -> list[str]:
    """`metrics` is what a `metrics.json` holds. An experiment is judged by its baseline."""
    if inputs is None or not config.task.is_scored_in_mm:
        return []
    conditions = metrics.get("baseline") or metrics["conditions"]
    limit = tolerance_mm(config, inputs.setup.movements)
    errors = {name: row.get("rmse_mm", 0) for name, row in conditions.items()}
    failed = [name for name, error in errors.items() if error is None or error > limit]
    if not failed:
        return []
    return [
        f"The controller failed to track {len(failed):,} of {len(conditions):,} conditions "
        f"({some(failed)}): the RMSE is over {limit:.2g} mm, or the rollout diverged. Scores of "
        "those conditions do not describe a controller that makes the movement."
    ]


def warnings_of(run: OpenedRun, metrics: Mapping[str, Any]) -> list[str]:
    """For a saved evaluation or experiment, which may be older than its checkpoint."""
    inputs = run.prepared if run.config.task.is_scored_in_mm else None
    found = tracking_warnings(run.config, inputs, metrics) + run.folder.warnings()
    found += edit_warnings(run.folder, run.config)
    checkpoint = metrics.get("checkpoint", "best")
    if (step := run.checkpoints.step_of(checkpoint)) not in (None, metrics["step"]):
        remedy = "give the file that defines the run's own parts with --plugin"
        if "experiment" in metrics:
            remedy = "run `evaluate --experiment` again"
        found.append(
            f"These results are from step {metrics['step']:,}, but the {checkpoint} checkpoint is "
            f"now from step {step:,}. To bring them up to date, {remedy}."
        )
    return found
