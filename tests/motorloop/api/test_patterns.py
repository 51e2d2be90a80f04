"""Whole runs on tasks with on/off patterns."""

import json

import jax
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy import stats

import motorloop
from agents.learners.discrete.embeddings import explained_share
from mjx_envs.tasks.maze import motions
from motorloop import MotorloopError
from motorloop.builders.body import resolve
from motorloop.builders.task import BuiltTask
from motorloop.config.loading import Request
from motorloop.reports import charts
from tests.mjx_envs.small_task import ARM
from tests.motorloop.tiny import assert_same_state, log_rows

# Adapts until step 160, and again from 400 to 560.
MAZE = [
    "task.actuators=4", "task.arrivals=2", "task.arrive_every=400", "task.episode_steps=10",
    "learner.adaptation_steps=160", "learner.adaptation_epochs=2", "train.num_envs=8",
    "train.max_steps=800", "train.log_every=80", "train.evaluate_every=400",
]  # fmt: skip
ELECTRODES = (
    "task.electrodes=[{muscles: [shoulder_flexor, elbow_flexor], levels: [0.1, 0.02]},"
    " {muscles: elbow_flexor, added: 80}, {muscles: [elbow_extensor], lost: 160}]"
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return motorloop.train("maze_lifelong", MAZE, out=tmp_path_factory.mktemp("maze"))


@pytest.mark.long
def test_a_run_resumes_exactly_while_adapting_and_while_improving(run, tmp_path):
    motorloop.train("maze_lifelong", [*MAZE, "train.max_steps=480"], out=tmp_path)
    for steps in (640, 800):
        motorloop.train(overrides=[f"train.max_steps={steps}"], out=tmp_path, resume=True)
    assert_same_state(tmp_path, run)
    assert log_rows(tmp_path)[-1] == log_rows(run)[-1]


def test_the_best_policy_is_of_the_last_action_set_and_repeats_its_episodes(run):
    assert [row["actions"] for row in log_rows(run) if "actions" in row] == [8, 8, 16]
    opened, saved = motorloop.load_run(run), np.load(run / "eval" / "test.npz")
    assert opened.step == 800
    ctrl, _ = opened.policy(saved["obs"], opened.policy.initial_state())
    np.testing.assert_array_equal(ctrl, saved["ctrl"])
    np.testing.assert_array_equal(ctrl @ [1, 2, 4, 8], saved["action"])


def test_the_report_draws_the_embeddings_and_marks_the_change(run, monkeypatch):
    figures, draw = [], charts.learning_curves
    monkeypatch.setattr(
        charts, "learning_curves", lambda *a: figures.append(draw(*a)) or figures[0]
    )
    page = motorloop.report(run).read_text(encoding="utf-8")
    assert "embeddings of the 16 available actions" in page and page.count("<img") == 3
    assert list(figures[0].axes[0].lines[-1].get_xdata()) == [400, 400]


def test_the_explained_share_of_one_axis_is_the_squared_correlation():
    x, noise = np.random.default_rng(0).normal(size=(2, 50, 1))
    expected = stats.pearsonr(x[:, 0], (x + noise)[:, 0]).statistic ** 2
    assert explained_share(x, 3 + x + noise) == pytest.approx(expected)


def test_a_sweep_compiles_once_for_all_action_sets_and_repeats_the_lone_run(run, tmp_path, caplog):
    with jax.log_compiles():
        runs = motorloop.sweep("maze_lifelong", [*MAZE, "seed=1,0"], out=tmp_path)
    assert caplog.text.count("Compiling jit(_advance)") == 1
    assert_same_state(runs[1], run, tolerance=1e-3)


@pytest.mark.long
def test_embeddings_are_learned_alone_and_then_loaded(tmp_path):
    fixed = [setting for setting in MAZE if "arriv" not in setting]
    source = motorloop.train(
        "maze_embedding", [*fixed, "learner.stop_after_adapting=true"], out=tmp_path / "source"
    )
    assert log_rows(source)[-1]["step"] == 160
    file = source / "eval" / "embeddings.npy"
    learned = np.load(file)
    loading = ["learner.embeddings=loaded", f"learner.embeddings_from={file}"]
    heir = motorloop.train("maze_embedding", [*fixed, *loading], out=tmp_path / "heir")
    file.unlink()
    motorloop.evaluate(heir)
    np.testing.assert_allclose(np.load(heir / "eval" / "embeddings.npy"), learned, atol=1e-6)
    assert log_rows(heir)[-1]["learner/update_count"] == 100


def test_too_short_a_budget_or_adaptation_is_warned_of():
    notices = motorloop.check("maze_embedding", ["task.actuators=15", "train.max_steps=5000"])
    said = " ".join(notices["notices"])
    assert "will be untrained" in said and "32,768 patterns about 2.9 times" in said


def test_stimulation_of_a_recorded_body_is_sized_to_it(data_root):
    settings = {"task.name": "stimulation", "learner.name": "per_electrode"}
    root = {"data.root": str(data_root / "mouse")}
    tracked, stimulated = (
        resolve(Request.read("mouse_reaching", root | more), accelerator=False)
        for more in ({}, settings)
    )
    assert stimulated.task.error_bound == tracked.task.error_bound
    assert stimulated.task.success_radius < 0.001


def test_true_embeddings_are_the_displacements_within_one():
    config = Request.read("maze_embedding", {"learner.embeddings": "displacements"}).resolve(False)
    np.testing.assert_allclose(
        BuiltTask(config, None).start, motions(12) / np.cos(np.pi / 12), atol=1e-5
    )


@pytest.mark.long
def test_stimulation_follows_its_schedule_and_replays_in_plain_mujoco(tmp_path):
    # An untrained policy aims at the origin, so it takes pattern 7 or, failing that, 3.
    np.save(tmp_path / "given.npy", [[1, 1]] * 3 + [[0.1, 0]] + [[1, 1]] * 3 + [[0, 0]])
    settings = [
        ELECTRODES, "task.motor_noise=0", "task.success_radius=0.10", "physics.backend=mujoco",
        "data.train_degrees=[0]", "data.test_degrees=[45, 225]", "learner.dimensions=2",
        "learner.embeddings=loaded", f"learner.embeddings_from={tmp_path / 'given.npy'}",
        "learner.adaptation_steps=40", "learner.adaptation_epochs=1", "train.num_envs=8",
        "learner.adaptation_learning_rate=1e-6", "train.max_steps=240", "train.evaluate_every=80",
    ]  # fmt: skip
    run = motorloop.train("arm_stimulation", settings, out=tmp_path / "run")
    assert [row["actions"] for row in log_rows(run)] == [4, 4, 8, 4]
    assert list(np.flatnonzero(np.load(run / "eval" / "available.npy"))) == [0, 1, 2, 3]

    saved, model = np.load(run / "eval" / "test.npz"), mujoco.MjModel.from_xml_path(str(ARM))
    data, levels = mujoco.MjData(model), np.zeros((2, model.nu))
    shoulder, elbow = (model.actuator(name).id for name in ("shoulder_flexor", "elbow_flexor"))
    levels[0, shoulder], levels[0, elbow], levels[1, elbow] = 0.1, 0.02, 0.05
    data.qpos = saved["qpos"][0, 0]
    assert (saved["action"] == 3).all()
    for row, action in enumerate(saved["action"][0, :10]):
        data.ctrl = np.array([action & 1, action >> 1]) @ levels
        mujoco.mj_forward(model, data)
        np.testing.assert_allclose(saved["ctrl"][0, row], data.ctrl, atol=1e-6)
        np.testing.assert_allclose(saved["position"][0, row], data.site("hand").xpos, atol=2e-5)
        mujoco.mj_step(model, data, 20)
    miss = np.linalg.norm(saved["position"] - saved["goal"], axis=-1)[:, -1]
    scores = json.loads((run / "eval" / "metrics.json").read_text())["conditions"]
    assert 0 < scores["test"]["success"] == np.mean(miss <= 0.1) < 1


def test_gymnasium_gets_a_discrete_space_and_a_mask():
    check_env(motorloop.make_env("maze_embedding", ["task.actuators=3"]), skip_render_check=True)
    env = motorloop.make_env("maze_lifelong", MAZE)
    assert list(env.reset(seed=0)[1]["action_mask"]) == [1, 0] * 8
    with pytest.raises(MotorloopError, match="action 1 is not available"):
        env.step(1)


@pytest.mark.parametrize(
    ("config", "settings", "message"),
    [
        ("maze_embedding", ["task.actuators=40"], r"2\^40 patterns, which are too many"),
        ("maze_embedding", ["task.actuators=0"], "action set empty"),
        ("maze_lifelong", ["task.actuators=2"], "first action set empty"),
        ("maze_embedding", ["task.arrivals=2"], "needs a fixed one"),
        ("maze_lifelong", ["task.arrive_every=100"], "before the learner has adapted"),
        ("maze_lifelong", ["learner.name=per_electrode"], "only some of their combinations"),
        ("maze_embedding", ["learner.name=sac"], "has discrete actions"),
        ("arm_reach", ["learner.name=dpg"], "use task.name=stimulation"),
        ("maze_embedding", ["learner.embeddings=loaded"], "go together"),
        ("maze_embedding", ["controller.units=8"], "no recurrent controller"),
        ("arm_stimulation", ["task.electrodes=[]"], "action set is empty"),
        ("arm_stimulation", ["task.electrodes=[{muscles: [a], lost: 9}]"], "at step 9, so the"),
        ("arm_stimulation", ["task.electrodes=[{muscles: [elbow_flexer]}]"], "'elbow_flexor'"),
        ("arm_stimulation", ["task.electrodes=[{muscles: a, levels: 5}]"], r"\[0\].levels=5"),
        ("arm_stimulation", ["task.electrodes.1.lost=9"], "holds no keys"),
        ("arm_stimulation", ["learner.features=coupled"], "use learner.features=learned"),
    ],
)
def test_an_impossible_action_set_is_refused(tmp_path, config, settings, message):
    with pytest.raises(MotorloopError, match=message):
        motorloop.train(config, settings, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((2, 16)), r"has shape \(2, 16\), but 16 actions .* need \(16, 2\)"),
        (np.full((16, 2), np.nan), "numbers from -1 to 1"),
        (np.full((16, 2), None), "cannot read"),
    ],
)
def test_embeddings_that_do_not_fit_are_refused(tmp_path, array, message):
    np.save(tmp_path / "given.npy", array)
    loading = ["learner.embeddings=loaded", f"learner.embeddings_from={tmp_path / 'given.npy'}"]
    with pytest.raises(MotorloopError, match=message):
        motorloop.train("maze_embedding", ["task.actuators=4", *loading], out=tmp_path / "run")
