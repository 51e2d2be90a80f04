"""Motorloop's `bptt` on the two-joint reach, from a cold compilation cache."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import clock
import numpy as np
import reach

import motorloop

CONFIG = {
    "data": {
        "source": "centre_out",
        "center": [*reach.START.tolist(), 0],
        "distance": reach.DISTANCE,
        "duration": reach.SECONDS / 2,
        "dwell": reach.SECONDS / 2,
        "train_degrees": reach.DEGREES.tolist(),
        "test_degrees": [],
    },
    # Like MotorNet's, it is shown the goal and no path, and always starts at rest.
    "task": {"follow": "goal", "loop": False, "hold": 0, "random_start": 0, "error_bound": None},
    "task.difference_width": reach.DISTANCE,
    "controller.initial_command": 0.01,  # as MotorNet's
    "learner": {"name": "bptt", "learning_rate": 1e-3},
}


class RaceOver(Exception):
    """`train` has no other way to stop at a goal."""


def score(run: Path) -> dict[str, float]:
    """Of the best checkpoint so far, stepped by C MuJoCo."""
    from motorloop.evaluation.tracking import TrackingEvaluator
    from motorloop.runs.opening import OpenedRun

    opened = OpenedRun(run)
    outcomes = TrackingEvaluator(opened.task)(opened.params)
    return reach.score(np.stack([one.arrays["marker"][:, 0, :2] for one in outcomes]))


def main() -> None:
    arguments = clock.parser(__doc__, reach.GOAL_MM).parse_args()
    race = clock.Clock(arguments, ("jax", "mujoco"), period=0)

    def progress(row: dict[str, Any]) -> None:
        if "rmse_mm" in row and not race.goes_on(row["step"], lambda: score(row["run"])):
            raise RaceOver

    with tempfile.TemporaryDirectory() as scratch, suppress(RaceOver):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = f"{scratch}/cache"
        (model := Path(scratch) / "arm.xml").write_text(reach.mjcf())
        chosen = {"model.path": str(model), "seed": arguments.seed}
        motorloop.train(CONFIG, chosen, out=f"{scratch}/run", progress=progress)


if __name__ == "__main__":
    main()
