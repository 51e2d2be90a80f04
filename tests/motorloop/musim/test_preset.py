"""`preset`, the warning on µSim's literal settings, and `sim_dt`."""

import json

import mujoco
import pytest

import motorloop
from motorloop.api.configs import as_flat, read_request
from motorloop.builders.body import load_body
from motorloop.config.loading import to_yaml


def resolve(config, *overrides):
    request = read_request(config, as_flat(overrides, config))
    return request.resolve(accelerator=False), "\n".join(request.notices)


def test_fast_keeps_the_model_data_and_senses_and_replaces_the_training(make_checkout):
    path = make_checkout("lr = 0.5", "sensory_delay_timepoints = 2", "model = gru")
    (literal, _), (fast, notices) = resolve(path), resolve(path, "preset=fast")
    for section in ("seed", "model", "data", "controller"):
        assert getattr(fast, section) == getattr(literal, section)
    for key in ("senses", "delay", "hold", "action_repeat"):
        assert getattr(fast.task, key) == getattr(literal.task, key)
    shipped, _ = resolve("monkey_bptt")
    for section in ("learner", "penalties", "train"):
        assert getattr(fast, section) == getattr(shipped, section)
    for key in ("reward", "error_bound", "random_start", "effort_cost", "episode_seconds"):
        assert getattr(fast.task, key) == getattr(shipped.task, key)
    assert "unused: timestep_limit, multi_policy_loss, rl_algorithm, lr," in notices
    assert "Add preset=fast" not in notices


def test_physiological_also_replaces_the_network_the_senses_and_the_delay(make_checkout):
    config, notices = resolve(make_checkout("model = gru"), "preset=physiological")
    assert (config.controller.cell, config.task.delay) == ("leaky", 0.07)
    assert config.task.senses[0].name == "spindle_ia" and "network, senses and delay" in notices


def test_a_preset_lies_under_the_file_and_the_overrides(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("Preset: FAST\ntask: {effort_cost: 2}")
    config, _ = resolve(path, "penalties.rates=0.5", "learner.window=8")
    assert (config.learner.name, config.learner.window) == ("bptt", 8)
    assert (config.task.episode_seconds, config.task.effort_cost) == (6, 2)
    assert config.penalties.rates == 0.5
    assert resolve(path, "learner.name=td3")[0].learner.name == "td3"
    assert resolve(path, "preset=null")[0].task.episode_seconds == 2
    path.write_text(to_yaml(config))
    assert resolve(path)[0] == resolve(path, "preset=fast")[0] == config


@pytest.mark.parametrize(
    ("config", "preset", "message"),
    [("arm_cycling", "quick", "quick.*fast"), ("maze_embedding", "fast", "tasks with a body")],
)
def test_a_preset_that_cannot_apply_is_refused(config, preset, message):
    with pytest.raises(motorloop.MotorloopError, match=message):
        resolve(config, f"preset={preset}")


@pytest.mark.parametrize(
    ("overrides", "takes_days"),
    [((), True), (("train.max_steps=1000",), False), (("train.max_seconds=60",), False)],
)
def test_settings_that_would_take_days_are_called_that(make_checkout, overrides, takes_days):
    _, notices = resolve(make_checkout(), *overrides)
    assert ("would take days" in notices) == takes_days
    assert "Add preset=fast" in notices


def test_sim_dt_sets_the_timestep_of_the_saved_model_and_of_every_count(make_checkout, tmp_path):
    config, _ = resolve(make_checkout("sim_dt = 0.001"))
    assert (config.data.rate, config.task.hold) == pytest.approx((1000, 0.007))
    load_body(config).save(tmp_path)
    assert mujoco.MjModel.from_xml_path(str(tmp_path / "model.xml")).opt.timestep == 0.001
    assert load_body(resolve(make_checkout("sim_dt = 0"))[0]).model.opt.timestep == 0.004


@pytest.mark.long
def test_a_checkout_learns_to_within_a_millimetre(data_root, tmp_path):
    overrides = ["preset=fast", "train.max_steps=61440"]
    run = motorloop.train(data_root / "musim/configs/configs.txt", overrides, out=tmp_path / "run")
    conditions = json.loads((run / "eval" / "metrics.json").read_text())["conditions"]
    assert max(scores["rmse_mm"] for scores in conditions.values()) < 1
