"""Whole runs, through the commands that users type."""

import json
import shutil
import signal

import mujoco
import numpy as np
import pytest

import motorloop
from motorloop.cli import main
from motorloop.runs.folder import RunFolder
from tests.mjx_envs.small_task import ARM
from tests.motorloop.tiny import TINY, TINY_SAC, assert_same_state, finish, log_rows, start

NOISY = [
    "task.sensory_noise=0.1",
    "task.motor_noise=0.01",
    "task.delay=0.014",
    "task.conditions=need",
]
SETTINGS = [*TINY_SAC, *NOISY]


def train(*arguments, out, status=0):
    assert main(["train", *map(str, arguments), "--out", str(out)]) == status
    return out


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Trained on a model file that is then deleted, and moved."""
    source = tmp_path_factory.mktemp("source")
    shutil.copy(ARM, source / "arm.xml")
    train(*SETTINGS, "model.path=arm.xml", f"data.root={source}", out=source / "run")
    moved = (source / "run").rename(tmp_path_factory.mktemp("elsewhere") / "my [run]")
    shutil.rmtree(source)
    return moved


def test_the_folder_holds_logs_figure_and_scores_that_follow_from_the_rollouts(run):
    rows = log_rows(run)
    assert [row["step"] for row in rows] == [0, 160, 320, 480, 640, 800]
    assert (run / "eval" / "tracking.png").read_bytes().startswith(b"\x89PNG")
    events = b"".join(path.read_bytes() for path in (run / "tensorboard").iterdir())
    assert b"learner/critic_loss" in events and b"actor/recurrent" in events
    metrics = json.loads((run / "eval" / "metrics.json").read_text())
    assert metrics["backend"] == "fused"
    for name, hz in (("cycle_2hz", 2), ("cycle_2.5hz", 2.5)):
        rollout = np.load(run / "eval" / f"{name}.npz")
        fourth = rollout["time"] > 0.05 + 3 / hz - 1e-6
        assert rollout["time"][-1] == pytest.approx(0.04 + 4 / hz)
        error = 1000 * (rollout["marker"] - rollout["target"])[fourth, 0]
        assert metrics["conditions"][name]["rmse_mm"] == pytest.approx(
            np.sqrt(np.mean(error[:, :2] ** 2)), rel=1e-4
        )
        assert metrics["conditions"][name]["distance_mm"] == pytest.approx(
            np.linalg.norm(error, axis=1).mean(), rel=1e-4
        )
    training = [s["rmse_mm"] for s in metrics["conditions"].values() if s["split"] == "train"]
    assert max(training) == min(row["rmse_mm"] for row in rows if "rmse_mm" in row)


def test_exported_commands_replay_in_plain_mujoco(run):
    rollout, model = np.load(run / "eval" / "cycle_2hz.npz"), mujoco.MjModel.from_xml_path(str(ARM))
    data = mujoco.MjData(model)
    data.qpos, data.qvel, data.act = (rollout[name][0] for name in ("qpos", "qvel", "activation"))
    for row, ctrl in enumerate(rollout["ctrl"]):
        data.ctrl = ctrl
        mujoco.mj_forward(model, data)
        np.testing.assert_allclose(rollout["marker"][row, 0], data.site("hand").xpos, atol=2e-5)
        np.testing.assert_allclose(rollout["activation"][row], data.act, atol=1e-5)
        np.testing.assert_allclose(rollout["muscle_length"][row], data.actuator_length, atol=1e-5)
        np.testing.assert_allclose(rollout["muscle_force"][row], data.actuator_force, atol=0.02)
        mujoco.mj_step(model, data, 5)
    assert list(rollout["muscle_names"]) == [
        model.actuator(index).name for index in range(model.nu)
    ]


def test_a_loaded_policy_repeats_the_rollout_without_the_training_state(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy", ignore=shutil.ignore_patterns("latest"))
    policy, rollout = motorloop.load_run(copy).policy, np.load(run / "eval" / "cycle_3hz.npz")
    hidden = policy.initial_state()
    for row, obs in enumerate(rollout["obs"]):
        ctrl, hidden = policy(obs, hidden)
        np.testing.assert_allclose(ctrl, rollout["ctrl"][row], atol=1e-5)
        np.testing.assert_allclose(hidden, rollout["hidden"][row], atol=1e-5)
    assert policy(rollout["obs"][:3], hidden)[0].shape == (3, 6)
    with pytest.raises(motorloop.MotorloopError, match=r"obs \[..., 16\]"):
        policy(np.zeros(3), hidden)


def test_a_moved_run_evaluates_to_the_same_scores(run, tmp_path, capsys):
    assert main(["evaluate", str(run), "--out", str(tmp_path / "[red]")]) == 0
    assert (tmp_path / "[red]" / "metrics.json").read_text() == (
        run / "eval" / "metrics.json"
    ).read_text()
    assert "[red]" in capsys.readouterr().out


def test_two_halves_equal_the_whole_and_rows_past_the_checkpoint_are_dropped(run, tmp_path):
    halves = train(*SETTINGS, "train.max_steps=400", "--resume", out=tmp_path / "new")
    with (halves / "metrics.jsonl").open("a") as log:
        log.write('{"step": 480, "seconds": 1}\n{"step": 64')
    train("--resume", "train.max_steps=800", out=halves)
    assert_same_state(halves, run)
    assert [row for row in log_rows(halves) if row["step"] != 400] == log_rows(run)


@pytest.mark.long
def test_the_stored_config_repeats_the_run_and_a_profile_does_not_change_it(run, tmp_path, capsys):
    again = train(run / "config.yaml", "model.path=builtin:primate_arm", "--profile", out=tmp_path)
    assert_same_state(again, run)
    assert list(again.glob("profile/**/*.xplane.pb"))
    table = {
        line.split()[0]: line.split()[1:]
        for line in capsys.readouterr().out.splitlines()
        if line.strip()
    }
    assert "compiling" in table
    assert all(table[part][1] != "0.0%" for part in ("physics", "actor", "critic", "replay"))


@pytest.mark.parametrize(
    "number", [pytest.param(signal.SIGINT, marks=pytest.mark.long), signal.SIGTERM]
)
def test_a_signal_saves_first(number, run, tmp_path, compilation_cache):
    process = start(*SETTINGS, "train.max_steps=1e9", "train.save_every=1e9", "--out", tmp_path)
    next(line for line in process.stdout if line.strip().startswith("320 of"))
    process.send_signal(number)
    assert "--resume" in finish(process, 128 + number)
    assert (tmp_path / "checkpoints" / "latest" / str(log_rows(tmp_path)[-1]["step"])).is_dir()
    assert list(compilation_cache.glob("*advance*"))


@pytest.mark.long
def test_bptt_learns_and_resumes_exactly(tmp_path):
    settings = [
        *TINY,
        "learner.name=bptt",
        "learner.window=10",
        "controller.units=32",
        "task.episode_seconds=1",  # briefer ones do not teach the cycles that are scored
        "train.evaluate_every=4000",
    ]
    whole = train(
        *settings, "train.max_steps=32000", "train.save_every=1e6", out=tmp_path / "whole"
    )
    train(*settings, "train.max_steps=8000", "train.save_every=1e6", out=tmp_path / "halves")
    assert_same_state(train("--resume", "train.max_steps=32000", out=tmp_path / "halves"), whole)
    rows = log_rows(whole)
    assert rows[-1]["rmse_mm"] < rows[0]["rmse_mm"] / 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "already exists"),
        (["--resume", "controller.units=9"], "controller.units from 8 to 9"),
        (["--resume", "train.max_steps=80"], "is at step 800"),
    ],
)
def test_an_existing_run_is_never_overwritten(run, capsys, arguments, message):
    before = {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    train(*arguments, out=run, status=2)
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in run.rglob("*") if path.is_file()} == before


def test_a_run_that_is_training_cannot_be_resumed(run, capsys):
    with RunFolder(run).locked():
        train("--resume", out=run, status=2)
    assert "another process" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["monkey_cylcing"], "Did you mean 'monkey_cycling'"),
        (["monkey_cycling"], "set it with data.root="),
        (["data.marker=paw"], "hand"),
        (["data.radius=40"], "Check the data's scale"),
        (["learner.replay_size=2e9"], "GB is free"),
        (["penalties.neural=1"], "no training condition has data.neurons"),
        (["learner.name=bptt", "physics.backend=mujoco"], "learner.name=sac"),
        (["train.devices=64"], "JAX sees only"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, capsys, arguments, message):
    assert not train(*arguments, out=tmp_path / "run", status=2).exists()
    assert message in capsys.readouterr().err


def test_a_folder_from_a_later_release_or_no_run_at_all_is_refused(tmp_path, capsys):
    assert main(["evaluate", str(tmp_path)]) == 2
    assert "is not a run folder" in capsys.readouterr().err
    (tmp_path / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(motorloop.MotorloopError, match="format 99"):
        motorloop.load_run(tmp_path)
