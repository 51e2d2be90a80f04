"""Adds a synthetic test condition to µSim's pickle, and evaluates trained runs on it."""

import argparse
import pickle
import tempfile
from pathlib import Path

import harness
import numpy as np

from motorloop.api.configs import prepare
from motorloop.builders.task import BuiltTask
from motorloop.config.loading import Request
from motorloop.data.safe_pickle import load_pickle
from motorloop.evaluation.tracking import TrackingEvaluator
from motorloop.runs.opening import OpenedRun

LABEL, SAMPLES = "added", 860
STRETCH = np.array([1.05, 0.95, 1.0])  # of the data's axes, which turns the circle into an ellipse


def add_condition(source: Path, destination: Path) -> None:
    contents = load_pickle(source)
    cycle = contents["train"][0][0]
    phases = np.arange(SAMPLES) / SAMPLES, np.arange(cycle.shape[-1]) / cycle.shape[-1]
    slower = np.array([np.interp(*phases, axis, period=1) for axis in cycle])
    centre = slower.mean(-1, keepdims=True)
    contents["test"][LABEL] = (centre + STRETCH[:, None] * (slower - centre))[None]
    destination.write_bytes(pickle.dumps(contents))


def rmse_mm(run: OpenedRun, scratch: Path) -> float:
    data = run.config.data
    add_condition(Path(data.root) / data.kinematics, scratch)
    request = Request.read(run.folder.config, {"data.kinematics": str(scratch)})
    config = request.resolve(accelerator=False)
    outcomes = TrackingEvaluator(BuiltTask(config, prepare(config, print)))(run.params)
    return next(outcome.scores["rmse_mm"] for outcome in outcomes if LABEL in outcome.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN")
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            (run, f"{rmse_mm(OpenedRun(run), Path(folder) / 'kinematics.pkl'):.2f}")
            for run in parser.parse_args().runs
        ]
    harness.print_table(["Run", "RMSE on the added condition (mm)"], rows)


if __name__ == "__main__":
    main()
