"""Whole runs on a synthetic OpenSim model."""

import json
import sys

import numpy as np
import pytest

import motorloop
from mjx_envs.bodies.points import find_point
from motorloop.runs.opening import OpenedRun
from tests.motorloop.tiny import SMALL_EYES

pytest.importorskip("opensim", reason="needs the opensim extra")

from tests.mjx_envs.opensim import synthetic
from tests.mjx_envs.opensim.oracle import Oracle

pytestmark = pytest.mark.long

CONFIG = """
model: {path: leg.osim}
data: {source: angles, files: swing*.mot}
task: {episode_seconds: 0.2}
train: {num_envs: 8, max_steps: 640, log_every: 160, evaluate_every: 320, save_every: 320}
"""
BPTT = ["preset=physiological", "learner.name=bptt", "controller.units=8"]
EXPERIMENTS = """
weak: {scale: strength, by: 0.2, of: hamstring}
pushed: {push: ankle, force: [40, 0, 0], onset: 0.05, duration: 0.1}
other: {model: leg.osim}
"""


def write_swing(path, hertz, size=15):
    time = np.arange(0, 0.8, 0.01)
    wave = size * np.sin(2 * np.pi * hertz * time)
    header = "swing\nversion=1\nnRows=80\nnColumns=3\ninDegrees=yes\nendheader\ntime\tknee\thip"
    rows = np.column_stack([time, -25 - wave, 10 + wave])
    np.savetxt(path, rows, "%.6f", "\t", header=header, comments="")


@pytest.fixture
def config(tmp_path):
    synthetic.saved(synthetic.leg(), tmp_path / "leg.osim")
    for number, hertz in enumerate((1.0, 1.3)):
        write_swing(tmp_path / f"swing{number}.mot", hertz)
    (tmp_path / "leg.yaml").write_text(CONFIG)
    return tmp_path / "leg.yaml"


def test_a_run_trains_resumes_and_is_studied_without_opensim(config, tmp_path, monkeypatch):
    run, oracle = tmp_path / "run", Oracle(tmp_path / "leg.osim")
    senses = "task.senses=[spindle_ia, joint_angle, joint_velocity, angle_error]"
    keys = [*BPTT, senses, "task.initial_pose=[0.17, -0.44]", "task.vary.strength=[0.8, 1.2]"]
    motorloop.train(config, keys, out=run)
    monkeypatch.setitem(sys.modules, "opensim", None)
    (tmp_path / "plan.yaml").write_text(EXPERIMENTS)
    motorloop.train(config, [*keys, "train.extend_to=960"], out=run, resume=True)
    motorloop.evaluate(run, experiment=tmp_path / "plan.yaml")
    (tmp_path / "leg.osim").unlink()
    motorloop.evaluate(run)
    motorloop.analyze(run)
    page = motorloop.report(run).read_text(encoding="utf-8")
    motorloop.export(run, musim=tmp_path / "exported")
    assert json.loads((run / "eval" / "metrics.json").read_text())["step"] <= 960

    rollout = np.load(run / "eval" / "swing0.npz")
    assert rollout["joint_names"].tolist() == ["hip", "knee"]
    assert "knee_joint" not in page + " ".join(rollout["obs_names"])
    np.testing.assert_allclose(rollout["qpos"][0], [0.17, -0.44], atol=1e-6)
    oracle.pose(rollout["qpos"][-1], rollout["qvel"][-1])
    np.testing.assert_allclose(rollout["muscle_length"][-1], oracle.lengths(), atol=1e-4)
    moments = -rollout["muscle_force"][-1] @ oracle.arms(np.ones((5, 2), bool))
    np.testing.assert_allclose(rollout["joint_moment"][-1], moments, atol=0.05)
    assert (rollout["fibre_length"] > 0).all() and (rollout["fibre_length"] < 0.3).all()
    centre = find_point(OpenedRun(run).setup.model, rollout["marker_names"][-1])
    np.testing.assert_allclose(
        rollout["marker"][-1, -1], oracle.place("shank", centre.offset), atol=1e-5
    )
    for name, changes in (("weak", True), ("pushed", True), ("other", False)):
        (file,) = run.glob(f"**/{name}/swing0.npz")
        assert (np.abs(np.load(file)["qpos"] - rollout["qpos"]).max() > 1e-3) == changes, name


def test_check_gives_each_paths_error_and_warns_past_the_fitted_range(config, tmp_path):
    write_swing(tmp_path / "swing1.mot", 1.0, size=70)
    found = motorloop.check(config, BPTT, out=tmp_path / "checked")["findings"]
    by_topic = {finding["topic"]: finding for finding in found}
    assert all(name in by_topic["paths"]["message"] for name in ("vastus", "gluteus", "rigid"))
    assert by_topic["lengths"]["level"] == "warning"
    assert "'knee' spans -95 to 45°" in by_topic["lengths"]["message"]
    assert np.load(tmp_path / "checked" / "ik" / "swing0.npz")["qpos"].shape[1] == 2


SMALL = ["learner.critic_layers=[8]", "learner.batch=8", "learner.replay_size=256"]
EYES = ["task.camera.position=[0, 0.4, 2]", "task.camera.look_at=[0, 0.4, 0]"]


@pytest.mark.parametrize(
    "keys",
    [
        [
            "learner.name=sac",
            "controller.units=8",
            *SMALL,
            "learner.window=3",
            "learner.warmup_steps=64",
        ],
        [
            "learner.name=sac_ae",
            "learner.recurrent=true",
            "controller.units=8",
            "learner.window=3",
            "task.senses=[camera]",
            *EYES,
            *SMALL_EYES,
        ],
        ["learner.name=actor_critic", "task.name=stimulation"],
    ],
    ids=["sac", "pixels", "stimulation"],
)
def test_other_learners_train(config, tmp_path, keys):
    motorloop.train(config, keys, out=tmp_path / "run")
    conditions = json.loads((tmp_path / "run" / "eval" / "metrics.json").read_text())["conditions"]
    assert conditions and all(None not in scores.values() for scores in conditions.values())
