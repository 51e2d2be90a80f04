import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import motorloop
from motorloop.runs.folder import FORMAT
from tests.motorloop.tiny import latest

RUNS = sorted(path.parent for path in Path(__file__).parent.glob("*/*/run.json"))


def label(run):
    return f"{run.parent.name}-{run.name}"


def test_the_current_format_has_fixtures():
    current = {run.name for run in RUNS if run.parent.name == str(FORMAT)}
    assert current == {"sac", "bptt", "patterns", "pixels", "curiosity"}


@pytest.mark.parametrize("stored", RUNS, ids=label)
def test_an_old_run_gives_its_old_results(stored, tmp_path):
    run = shutil.copytree(stored, tmp_path / "run")
    rollout, opened = np.load(max(stored.glob("eval/*.npz"))), motorloop.load_run(run)
    rows = (0, slice(rollout["steps"][0])) if "steps" in rollout else slice(None)
    state = opened.policy.initial_state()
    for obs, expected in zip(rollout["obs"][rows], rollout["ctrl"][rows], strict=True):
        ctrl, state = opened.policy(obs, state)
        np.testing.assert_allclose(ctrl, expected, atol=1e-5)

    before = json.loads((stored / "eval" / "metrics.json").read_text())["conditions"]
    for name, scores in motorloop.evaluate(run)["conditions"].items():
        score = "rmse_mm" if "rmse_mm" in scores else "return"
        assert scores[score] == pytest.approx(before[name][score], rel=1e-3)


@pytest.mark.parametrize(
    "stored",
    [pytest.param(run, marks=[pytest.mark.long] * (run.name != "sac")) for run in RUNS],
    ids=label,
)
def test_an_old_run_resumes(stored, tmp_path):
    run = shutil.copytree(stored, tmp_path / "run")
    steps = motorloop.load_run(run).config["train"]["max_steps"]
    motorloop.train(overrides=[f"train.max_steps={2 * steps}"], out=run, resume=True)
    updates = [int(latest(folder)["totals.learner.update_count"]) for folder in (stored, run)]
    assert 0 < 2 * updates[0] <= updates[1]
