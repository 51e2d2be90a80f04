"""The shipped configs build, and the two recipes learn."""

import json
from importlib.util import find_spec

import numpy as np
import pytest

import motorloop
from motorloop.config.loading import shipped_configs
from motorloop.config.parsing import read_overrides
from motorloop.inputs import prepare
from motorloop.runs.folder import RunFolder
from motorloop.runs.stored_inputs import load_inputs, save_inputs
from motorloop.terminal import Terminal
from motorloop.training.cohort import Cohort, Member
from motorloop.training.inheritance import with_start
from motorloop.training.plan import plan_run

ENGINES = {"myo": "mujoco", "maze": "jax"}
DATA_FOLDERS = {"monkey": "musim", "arm26": "arm26", "mouse": "mouse"}


def conditions(run):
    return json.loads((run / "eval" / "metrics.json").read_text())["conditions"]


@pytest.mark.parametrize("name", shipped_configs())
def test_every_config_traces(name, request, tmp_path):
    if name.startswith("myo") and find_spec("myo_sim") is None:
        pytest.skip("needs the myo extra")
    folder = DATA_FOLDERS.get(name.partition("_")[0])
    root = request.getfixturevalue("data_root") / folder if folder else "."
    plan = plan_run(name, {"data.root": str(root)}, tmp_path, resume=False)
    cohort = Cohort([Member(plan.config(accelerator=False), RunFolder(tmp_path))], Terminal())
    assert cohort.problem.engine.name == ENGINES.get(name.partition("_")[0], "fused")
    assert "learner/update_count" in cohort.stepper.shapes.totals


def test_the_default_run_tracks_within_2_mm_in_a_fifth_of_its_budget(tmp_path):
    run = motorloop.train(overrides=["train.max_steps=40000"], out=tmp_path)
    assert max(scores["rmse_mm"] for scores in conditions(run).values()) < 2


def test_the_monkey_arm_tracks_within_1_mm_and_beats_the_published_ridge(data_root, tmp_path):
    settings = [f"data.root={data_root / 'musim'}", "train.max_steps=40000"]
    run = motorloop.train("monkey_bptt", settings, out=tmp_path)
    scores = conditions(run)
    assert len(scores) == 6 and max(row["rmse_mm"] for row in scores.values()) < 1
    assert np.mean(list(motorloop.analyze(run)["ridge"]["controller"].values())) > 0.914
    page = motorloop.report(run).read_text(encoding="utf-8")
    assert all(f"<td>{null}</td>" in page for null in ("clock", "kinematics", "untrained"))
    assert len(page) < 10**7

    # Weights that were fitted to neurons stay flagged in a run that starts from them.
    config = run / "config.yaml"
    config.write_text(config.read_text().replace("neural: 0.0", "neural: 1.0"))
    heir = plan_run(
        "monkey_bptt",
        read_overrides([settings[0], f"controller.start_from={run}"]),
        run / "heir",
        False,
    ).config(False)
    save_inputs(with_start(heir, prepare(heir, print)), run / "heir")
    assert load_inputs(heir, run / "heir").seen_by_neural_penalty(heir) == tuple(scores)[:4]
