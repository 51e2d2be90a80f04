"""Long recordings and many trials, from a lab's files."""

import json

import jax
import mujoco
import numpy as np
import pytest

import motorloop
from motorloop.api.configs import prepare, read_request
from motorloop.builders.body import resolve
from motorloop.builders.stored import load_inputs
from motorloop.builders.task import BuiltTask
from motorloop.checks.machine import data_bytes, evaluation_bytes
from motorloop.cli.commands import main

RATE = 50


def hand(time):
    return np.stack([0.04 * np.sin(2.1 * time), 0.25 + 0.04 * np.sin(1.3 * time), 0 * time], -1)


def write_trials(folder, durations, neurons=3, **keys):
    random = np.random.default_rng(0)
    for index, seconds in enumerate(durations):
        path = hand(index + np.arange(round(seconds * RATE)) / RATE)
        np.savez(
            folder / f"trial{index}.npz", markers=path[:, None], marker_names=["hand"], rate=RATE,
            marker_unit="m", signals=random.uniform(size=(len(path), neurons)),
        )  # fmt: skip
    data = {"source": "markers", "files": "trial*.npz", "neurons": {"select": "signals"}}
    (folder / "lab.yaml").write_text(json.dumps({"data": data, "controller.units": 8, **keys}))
    return folder / "lab.yaml"


def built_from(path):
    config = resolve(read_request(path, {}), accelerator=False)
    return BuiltTask(config, prepare(config, print), physics=("mujoco", False))


@pytest.fixture(scope="module")
def long_and_short(tmp_path_factory):
    keys = {"task.random_start": 0.9}
    return built_from(write_trials(tmp_path_factory.mktemp("lab"), [120, 0.5], 100, **keys))


def test_episodes_start_all_over_a_long_recording_on_its_path(long_and_short, tmp_path):
    config = long_and_short.config
    long_and_short.save(tmp_path)
    built = BuiltTask(config, load_inputs(config, tmp_path), physics=("mujoco", False))
    episodes = jax.jit(lambda key: built.env.reset(key, 6000)[0].episodes)(jax.random.key(0))
    model, is_long = built.rig.setup.model, np.asarray(episodes.condition) == 0
    seconds = np.asarray(episodes.clock) * model.opt.timestep - config.task.hold
    assert np.diff(np.sort(np.append(seconds[is_long], 120))).max() < 0.6
    assert seconds[~is_long].max() < 0.5
    assert np.mean(seconds < -0.01) == pytest.approx(0.1, abs=0.02)

    data, (point,) = mujoco.MjData(model), built.rig.setup.body_index.marker_points
    body, jacobian = jax.device_get(episodes.body()), np.zeros((3, model.nv))
    for env in np.flatnonzero(is_long & (seconds > 0.2) & (seconds < 119.8))[:50]:
        data.qpos = body.qpos[env]
        mujoco.mj_forward(model, data)
        place = data.xpos[point.body] + data.xmat[point.body].reshape(3, 3) @ point.offset
        np.testing.assert_allclose(place, hand(seconds[env]), atol=5e-4)
        mujoco.mj_jac(model, data, jacobian, None, place, point.body)
        velocity = (hand(seconds[env] + 1e-4) - hand(seconds[env])) / 1e-4
        np.testing.assert_allclose(jacobian @ body.qvel[env], velocity, atol=5e-3)


def test_short_trials_keep_their_evenly_spread_starts(tmp_path):
    trials = built_from(write_trials(tmp_path, [2])).trials
    assert trials.dense_starts is None
    assert trials.starts.clock.shape[1] == 33


def test_a_notice_about_every_file_is_said_a_few_times(tmp_path, capsys):
    built_from(write_trials(tmp_path, [0.1] * 9, neurons=6))
    lines = [line for line in capsys.readouterr().out.splitlines() if "transposed" in line]
    assert len(lines) == 4
    assert lines[-1].endswith("for 5 more files.")


def test_the_estimate_of_memory_counts_recordings_and_rollouts(long_and_short):
    # Each value is held as it was read, as a float32, and with a flag for gaps.
    assert data_bytes(long_and_short) == pytest.approx(120.5 * RATE * 103 * (8 + 4 + 1), 0.01)
    assert 1 < evaluation_bytes(long_and_short) / (12_000 * 100 * 4) < 6


@pytest.mark.long
def test_no_command_lists_each_of_many_trials(tmp_path, capsys):
    keys = {"learner.name": "bptt", "train.max_steps": 1024, "data.test": ["140-149"]}
    config, run = str(write_trials(tmp_path, [0.4] * 149 + [50], **keys)), tmp_path / "run"
    checking = ["check", config, "--out", tmp_path / "check"]
    for words in (checking, ["train", config, "--out", run], ["analyze", run], ["report", run]):
        assert main(list(map(str, words))) == 0
        assert capsys.readouterr().out.count("trial") < 40
    assert (run / "report.html").read_text().count("<td") < 500

    names = [f"trial{index}" for index in range(150)]
    conditions = json.loads((run / "eval" / "metrics.json").read_text())["conditions"]
    result = json.loads((run / "analysis.json").read_text())
    assert list(conditions) == list(result["ridge"]["controller"]) == names
    assert len(result["pca"]["projections"]) == 30
    for index in (0, 77, 149):
        rollout = np.load(run / "eval" / f"trial{index}.npz")
        time = rollout["time"][rollout["scored"]] - 0.05
        target = rollout["target"][rollout["scored"], 0]
        np.testing.assert_allclose(target, hand(index + time), atol=1e-4)
    assert time[-1] > 49.9
    assert motorloop.analyze(run, only="ridge")["ridge"] == result["ridge"]
