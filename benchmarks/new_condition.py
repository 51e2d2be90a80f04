"""Adds a synthetic test condition to µSim's pickle, and evaluates trained runs on it."""

import argparse
import pickle
import tempfile
from pathlib import Path

import harness
import numpy as np
from motorloop.builders.tracking import make_task

from agents.networks.controller import Controller
from motorloop.builders.prepared import prepare
from motorloop.config.loading import Request
from motorloop.data.safe_pickle import load_pickle
from motorloop.evaluation.tracking import Evaluator
from motorloop.runs.folder import RunFolder
from motorloop.runs.run import open_run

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


def rmse_mm(run: RunFolder, scratch: Path) -> float:
    trained, _, params, _ = open_run(run)
    add_condition(Path(trained.data.root) / trained.data.kinematics, scratch)
    config = Request.read(run.config, {"data.kinematics": str(scratch)}).resolve(accelerator=False)
    task = make_task(config, prepare(config, print))
    outcomes = Evaluator(task, Controller(config.controller, task.spec.action_size))(params)
    return next(outcome.scores["rmse_mm"] for outcome in outcomes if LABEL in outcome.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN")
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            (run, f"{rmse_mm(RunFolder(run), Path(folder) / 'kinematics.pkl'):.2f}")
            for run in parser.parse_args().runs
        ]
    harness.print_table(["Run", "RMSE on the added condition (mm)"], rows)


if __name__ == "__main__":
    main()
