"""The shipped configs build, and the recipes learn."""

import json
from importlib.util import find_spec

import numpy as np
import pytest

import motorloop
from motorloop.api.configs import prepare
from motorloop.builders.stored import load_inputs, save_inputs
from motorloop.config.loading import Request, shipped_configs
from motorloop.config.parsing import read_overrides
from motorloop.evaluation.scores import condensed_conditions
from motorloop.reports.terminal import Terminal
from motorloop.runs.folder import RunFolder
from motorloop.training.batch import RunBatch, RunSpec
from motorloop.training.plan import plan_run
from tests.motorloop.tiny import log_rows

ENGINES = {"maze": "jax", "tmaze": "jax"}
DATA_FOLDERS = {"monkey": "musim", "arm26": "arm26", "mouse": "mouse"}
DATA_FOLDERS["monkey_reaching"] = "reaching/hatsopoulos"
DATA_FOLDERS["gait_walking"] = "opensim/gait10dof"
DATA_FOLDERS["gait_muscles"] = "opensim/rajagopal_walk"
SLOW_TO_READ = ("mouse_reaching", "gait_walking", "gait_muscles")


def conditions(run):
    return json.loads((run / "eval" / "metrics.json").read_text())["conditions"]


def root_of(name, request):
    if name.startswith("myo") and find_spec("myo_sim") is None:
        pytest.skip("needs the myo extra")
    if name.startswith("gait") and find_spec("opensim") is None:
        pytest.skip("needs the opensim extra")
    folder = DATA_FOLDERS.get(name) or DATA_FOLDERS.get(name.partition("_")[0])
    return request.getfixturevalue("data_root") / folder if folder else "."


@pytest.mark.parametrize("name", [name for name in shipped_configs() if name not in SLOW_TO_READ])
def test_every_config_traces(name, request, tmp_path):
    """Only the long test below has those that are slow to read."""
    keys = {"data.root": str(root_of(name, request))}
    if name.startswith("myo"):
        keys |= {"data.train_degrees": [0], "data.test_degrees": []}  # for a quicker IK
    plan = plan_run(name, keys, tmp_path, resume=False)
    member = RunSpec(plan.config(accelerator=False), RunFolder(tmp_path))
    batch = RunBatch([member], prepare, Terminal())
    assert batch.built.engine.name == ENGINES.get(name.partition("_")[0], "fused")
    assert "learner/update_count" in batch.trainer.shapes.totals


@pytest.mark.long
@pytest.mark.parametrize("name", shipped_configs())
def test_every_config_trains_resumes_evaluates_and_reports(name, request, tmp_path):
    root = root_of(name, request)
    config = Request.read(name, {"data.root": str(root)}).resolve(accelerator=False)
    waits = (getattr(config.learner, key, 0) for key in ("warmup_steps", "adaptation_steps"))
    steps = sum(waits) + 4 * config.steps_per_iteration
    rare = [f"train.{event}_every=1e9" for event in ("log", "evaluate", "save")]
    motorloop.train(name, [f"data.root={root}", f"train.max_steps={steps}", *rare], out=tmp_path)
    motorloop.train(overrides=[f"train.max_steps={2 * steps}"], out=tmp_path, resume=True)
    _, half, whole = log_rows(tmp_path)
    assert 0 < half["learner/update_count"] < whole["learner/update_count"]
    scores = conditions(tmp_path)
    assert motorloop.evaluate(tmp_path, out=tmp_path / "again")["conditions"] == scores
    page = motorloop.report(tmp_path).read_text(encoding="utf-8")
    listed = [name for name, _ in condensed_conditions(scores)]
    assert 'alt="learning curves"' in page and all(f"<td>{name}</td>" in page for name in listed)


@pytest.mark.long
def test_myoarm_reaches_within_1_mm_with_a_clean_report_card(request, tmp_path):
    root_of("myo_bptt", request)
    run = motorloop.train("myo_bptt", ["seed=2", "train.devices=1"], out=tmp_path)
    metrics = json.loads((run / "eval" / "metrics.json").read_text())
    errors = [row["rmse_mm"] for row in metrics["conditions"].values()]
    assert len(errors) == 10 and max(errors) < 1 < 50 < log_rows(run)[0]["rmse_mm"]
    assert not metrics["card"]["warnings"]


@pytest.mark.long
def test_the_monkey_arm_tracks_within_1_mm_and_predicts_the_neurons(data_root, tmp_path):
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
    save_inputs(prepare(heir, print), run / "heir")
    assert load_inputs(heir, run / "heir").seen_by_neural_penalty(heir) == tuple(scores)[:4]
