"""The comparison with C MuJoCo before training, and the plan that `check` shows."""

import json
import re

import numpy as np
import pytest

import motorloop
from mjx_envs.bodies.alteration import scaled
from mjx_envs.physics import select
from mjx_envs.physics.c_engine import CEnginePhysics
from motorloop.builders import stepping
from motorloop.cli import main
from motorloop.runs.opening import OpenedRun
from tests.motorloop.wanderer import ARM, train

AUTO = ARM | {"physics.backend": "auto"}


class Impostor(CEnginePhysics):
    name = "fused"


@pytest.fixture
def with_strength(monkeypatch):
    """Puts C MuJoCo, with stronger muscles, in the place of `fused`."""
    build = select._build
    monkeypatch.setattr(stepping, "_programs", {})

    def use(factor):
        def impostor(backend, model, points):
            if backend != "fused":
                return build(backend, model, points)
            return Impostor(scaled(model, "strength", factor), points)

        monkeypatch.setattr(select, "_build", impostor)

    return use


def test_a_back_end_that_strays_stops_training_before_anything_is_written(with_strength, tmp_path):
    with_strength(1.2)
    with pytest.raises(motorloop.MotorloopError, match=r"gap between fused and C MuJoCo.*force"):
        train(AUTO, out=tmp_path / "run")
    assert not list(tmp_path.iterdir())
    found = motorloop.check(AUTO, out=tmp_path)
    assert not found["ok"] and found["physics_gap"]["joint_rad"] > 1e-3


@pytest.mark.long
def test_a_sound_one_is_reported_and_stored_by_name(with_strength, tmp_path, caplog):
    with_strength(1)
    with caplog.at_level("INFO", "motorloop"):
        run = train(AUTO, out=tmp_path)
    assert "C MuJoCo is 0 rad at the joints" in caplog.text
    assert "backend: fused" in (run / "config.yaml").read_text()
    train(AUTO, "train.max_steps=6", out=run, resume=True)


@pytest.mark.parametrize(("error", "level"), [(0.1, "warning"), (np.nan, "error")])
def test_a_fault_in_one_pose_is_not_passed_over(with_strength, monkeypatch, tmp_path, error, level):
    def step(self, *given):
        path = CEnginePhysics.step(self, *given)
        return path._replace(qpos=path.qpos.at[:, 5].add(error))

    with_strength(1)
    monkeypatch.setattr(Impostor, "step", step)
    findings = motorloop.check(AUTO, out=tmp_path)["findings"]
    assert [found["level"] for found in findings if found["topic"] == "physics"] == [level]


def test_a_state_that_diverges_in_c_mujoco_is_left_out_quietly(
    with_strength, monkeypatch, tmp_path, capfd
):
    def one_too_fast(*given, sample=stepping.sample_states):
        states, commands = sample(*given)
        states.qvel[0] = 1e9
        return states, commands

    with_strength(1)
    monkeypatch.setattr(stepping, "sample_states", one_too_fast)
    assert motorloop.check(AUTO, out=tmp_path)["physics_gap"]["worst_joint_rad"] == 0
    assert "unstable" not in "".join(capfd.readouterr())


def test_a_run_whose_engine_no_longer_takes_its_model_still_evaluates(saved_run, monkeypatch):
    def refusing(backend, model, points):
        if backend == "mjx":
            raise motorloop.MotorloopError("MJX cannot run this model")
        return CEnginePhysics(model, points)

    config = saved_run / "config.yaml"
    config.write_text(re.sub("backend: .*", "backend: mjx", config.read_text()))
    monkeypatch.setattr(select, "_build", refusing)
    with pytest.warns(UserWarning, match="MJX cannot run this model.*mujoco"):
        assert OpenedRun(saved_run, stepping=True).task.engine.name == "mujoco"


def test_the_plan_is_for_a_device_that_is_not_here(tmp_path, capsys):
    words = ["check", "arm_cycling", "physics.backend=mujoco", "--out", str(tmp_path)]
    assert main([*words, "train.devices=8", "--device", "TPU", "--json"]) == 0
    plan = json.loads(capsys.readouterr().out)["plan"]
    wanted = {"backend": "mujoco", "num_envs": 4096, "updates": 10_000, "evaluations": 21}
    assert {key: plan[key] for key in wanted} == wanted
    assert 1e9 < plan["memory_bytes"] < 4e9
    with pytest.raises(motorloop.MotorloopError, match="Choose from: cpu, gpu, tpu"):
        motorloop.check("arm_cycling", device="abacus")
