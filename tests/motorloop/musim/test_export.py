import json
import pickle
import shutil

import jax
import mujoco
import numpy as np
import pytest
from scipy.io import loadmat

from motorloop import MotorloopError, evaluate, export
from motorloop.api.configs import prepare, read_request
from motorloop.builders.stored import save_inputs
from motorloop.builders.task import BuiltTask
from motorloop.runs.checkpoints import Checkpoints
from motorloop.runs.folder import RunFolder

CYCLES = {"train_0": 20, "train_1": 31, "test_0": 25}
REPEAT, HOLD = 3, 7


def log_row(step, episodes, reward, updates):
    return {
        "step": step, "task/episode_count": episodes, "learner/update_count": updates,
        "reward/tracking": reward + 1, "reward/failure": -1,
        "learner/actor_loss": -step, "learner/critic_loss": step,
    }  # fmt: skip


@pytest.fixture(scope="module")
def run(make_checkout, tmp_path_factory):
    """Evaluated with random weights."""
    folder = RunFolder(tmp_path_factory.mktemp("run"))
    config = read_request(make_checkout(), {"physics.backend": "mujoco"}).resolve(False)
    inputs = prepare(config, print)
    folder.write_manifest(config, "cpu", "mujoco")
    save_inputs(inputs, folder.inputs)
    folder.write_config(config)
    shapes = BuiltTask(config, inputs).actor.param_shapes()
    rng = np.random.default_rng(0)
    params = jax.tree.map(lambda like: rng.normal(0, 0.4, like.shape).astype(like.dtype), shapes)
    Checkpoints(folder.checkpoints).save_best(40, params, 1.0)
    rows = [{"step": 0}, log_row(10, 2, 3, 0), log_row(20, 2, 1, 5), log_row(30, 3, 2, 15)]
    folder.metrics.write_text("".join(json.dumps(row) + "\n" for row in rows) + '{"step": 4')
    evaluate(folder.path)
    return folder.path


@pytest.fixture(scope="module")
def out(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "new"
    assert sorted(export(run, musim=folder)) == sorted(folder.iterdir())
    return folder


@pytest.fixture(scope="module")
def data(out):
    return pickle.loads((out / "test_data.pkl").read_bytes())


def test_commands_and_activity_are_held_over_the_control_period(run, data):
    for number, name in enumerate(CYCLES):
        rollout = np.load(run / "eval" / f"{name}.npz")
        for theirs, ours in {"emg": "ctrl", "rnn_activity": "hidden", "rnn_input": "obs"}.items():
            for offset in range(REPEAT):
                np.testing.assert_array_equal(data[theirs][number][offset::REPEAT], rollout[ours])


def test_markers_are_those_of_plain_mujoco_at_every_physics_step(run, data):
    model = mujoco.MjModel.from_xml_path(str(run / "inputs" / "model" / "model.xml"))
    state = mujoco.MjData(model)
    state.qpos = np.load(run / "eval" / "test_0.npz")["qpos"][0]
    expected = []
    for state.ctrl in data["emg"][2]:
        mujoco.mj_forward(model, state)
        expected.append(state.site("tip").xpos.copy())
        mujoco.mj_step(model, state)
    assert np.ptp(expected, axis=0).max() > 0.01
    np.testing.assert_allclose(data["kinematics_mbodies"][2], [expected], atol=1e-6)


def test_targets_hold_and_then_advance_one_sample_a_row(data):
    for number, samples in enumerate(CYCLES.values()):
        rows = np.arange(len(data["emg"][number]))
        angle = 2 * np.pi * np.maximum(rows - HOLD, 0) / samples
        circle = np.stack([np.cos(angle), 0 * angle, np.sin(angle)], -1) / 50 + [0.11, 0.1, 0.87]
        np.testing.assert_allclose(data["kinematics_mtargets"][number], [circle], atol=1e-6)


@pytest.mark.parametrize(("name", "load"), [("weights.npz", np.load), ("weights.mat", loadmat)])
def test_the_weights_reproduce_the_controller(out, data, name, load):
    w = {key: np.squeeze(value) for key, value in load(out / name).items()}
    obs, x, h, emg = (
        data[key][1][::REPEAT] for key in ("rnn_input", "rnn_input_fp", "rnn_activity", "emg")
    )
    np.testing.assert_allclose(np.tanh(obs @ w["W_in"].T + w["b_in"]), x, atol=1e-5)
    drive = x[1:] @ w["W_x"].T + h[:-1] @ w["W_h"].T + w["b_x"]
    np.testing.assert_allclose(np.tanh(drive), h[1:], atol=1e-5)
    np.testing.assert_allclose(np.tanh(h @ w["W_out"].T + w["b_out"]), emg, atol=1e-5)


def test_jpca_files(out, data):
    structs = loadmat(out / "Data_jpca.mat")["Data"]
    assert structs.shape == (1, 3)
    for struct, activity in zip(structs[0], data["rnn_activity"].values(), strict=True):
        np.testing.assert_array_equal(struct["A"], activity)
        np.testing.assert_array_equal(struct["times"], np.arange(len(activity))[:, None])
    assert loadmat(out / "n_fixedsteps_jpca.mat")["n_fsteps"].tolist() == [[HOLD] * 3]
    assert loadmat(out / "condition_tpoints_jpca.mat")["cond_tpoints"].tolist() == [[20, 31, 25]]


def test_statistics_have_one_entry_per_episode(out):
    expected = {
        "rewards": [15, 15, 30],
        "steps": [4 * REPEAT, 4 * REPEAT, 19 * REPEAT],
        "policy_loss": [np.nan, np.nan, -30],
        "critic_loss": [np.nan, np.nan, 30],
    }
    for name, values in expected.items():
        np.testing.assert_array_equal(np.load(out / f"stats_{name}.npy"), values)


def test_the_pickle_names_nothing_private_to_one_numpy(out):
    assert b"numpy._core" not in (out / "test_data.pkl").read_bytes()


def test_existing_files_are_replaced_only_on_request(run, tmp_path, capsys):
    (tmp_path / "stats_steps.npy").write_text("mine")
    with pytest.raises(MotorloopError, match=r"already holds stats_steps\.npy"):
        export(run, musim=tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    export(run, musim=tmp_path, overwrite=True)
    assert len(np.load(tmp_path / "stats_steps.npy")) == 3
    printed = capsys.readouterr().out
    assert "strays" not in printed and "failed to track" in printed


def test_a_rollout_that_mujoco_does_not_reproduce_is_reported(run, tmp_path, capsys):
    copy = shutil.copytree(run, tmp_path / "run")
    rollout = dict(np.load(copy / "eval" / "test_0.npz"))
    np.savez(copy / "eval" / "test_0.npz", **rollout | {"qvel": rollout["qvel"] + 1})
    export(copy, musim=tmp_path / "out")
    assert "from the rollout of test_0" in capsys.readouterr().out


def test_rollouts_must_come_from_the_best_checkpoint(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    (copy / "eval" / "metrics.json").write_text('{"step": 20, "conditions": {}}')
    with pytest.raises(MotorloopError, match="from step 20, but the best checkpoint"):
        export(copy, musim=tmp_path / "out")
    shutil.rmtree(copy / "eval")
    with pytest.raises(MotorloopError, match="motorloop evaluate"):
        export(copy, musim=tmp_path / "out")
