import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import motorloop
from motorloop.analysis.run_data import RunData
from motorloop.runs.folder import FORMAT
from tests.motorloop.tiny import assert_same_state, latest, log_rows

RUNS = sorted(path.parent for path in Path(__file__).parent.glob("*/*/run.json"))


def label(run):
    return f"{run.parent.name}-{run.name}"


def test_the_current_format_has_fixtures():
    current = {run.name for run in RUNS if run.parent.name == str(FORMAT)}
    assert current == {
        "sac",
        "bptt",
        "patterns",
        "pixels",
        "curiosity",
        "delays",
        "areas",
        "physiological",
        "paradigm",
    }


@pytest.mark.parametrize("stored", RUNS, ids=label)
def test_an_old_run_gives_its_old_results(stored, tmp_path):
    run = shutil.copytree(stored, tmp_path / "run")
    rollout, opened = np.load(max(stored.glob("eval/*.npz"))), motorloop.load_run(run)
    rows = (0, slice(rollout["steps"][0])) if "steps" in rollout else slice(None)
    state = opened.policy.initial_state()
    commands = rollout["command" if "command" in rollout else "ctrl"]
    for obs, expected in zip(rollout["obs"][rows], commands[rows], strict=True):
        ctrl, state = opened.policy(obs, state)
        np.testing.assert_allclose(ctrl, expected, atol=1e-5)

    before = json.loads((stored / "eval" / "metrics.json").read_text())["conditions"]
    for name, scores in motorloop.evaluate(run)["conditions"].items():
        score = "rmse_mm" if "rmse_mm" in scores else "return"
        assert scores[score] == pytest.approx(before[name][score], rel=1e-3)


@pytest.mark.long
@pytest.mark.parametrize("stored", RUNS, ids=label)
def test_an_old_run_resumes_as_if_it_had_never_stopped(stored, tmp_path):
    """The oracle is the run's config, trained from the start; the README has one exception."""
    run = shutil.copytree(stored.parent, tmp_path / "runs") / stored.name
    longer = [f"train.max_steps={2 * motorloop.load_run(run).config['train']['max_steps']}"]
    if stored.name != "pixels":
        whole = motorloop.train(run / "config.yaml", longer, out=tmp_path / "whole")
    motorloop.train(overrides=longer, out=run, resume=True)
    updates = [int(latest(folder)["totals.learner.update_count"]) for folder in (stored, run)]
    assert 0 < 2 * updates[0] <= updates[1]
    assert json.loads((run / "run.json").read_text())["format"] == FORMAT
    if stored.name == "pixels":
        released = json.loads((Path(__file__).parent / "pixels_resumed.json").read_text())
        assert log_rows(run)[-1] == pytest.approx(released, rel=1e-3)
    else:
        assert_same_state(run, whole, tolerance=2e-3)


@pytest.mark.parametrize("stored", [run for run in RUNS if run.name == "bptt"], ids=label)
@pytest.mark.long
def test_an_old_run_is_analysed_beside_the_weights_that_it_began_with(stored, tmp_path):
    run = shutil.copytree(stored, tmp_path / "run")
    # One iteration at a rate of almost nothing leaves the first weights as they are.
    still = ["learner.learning_rate=1e-30", "train.max_steps=80"]
    start = motorloop.load_run(motorloop.train(run / "config.yaml", still, out=tmp_path / "start"))
    obs, hidden = np.load(run / "eval" / "cycle_3hz.npz")["obs"], start.policy.initial_state()
    for seen, null in zip(obs, RunData(run).untrained["cycle_3hz"], strict=True):
        hidden = start.policy(seen, hidden)[1]
        np.testing.assert_allclose(null, hidden, atol=1e-5)
