import subprocess
import sys

import numpy as np
import pytest

from motorloop import MotorloopError
from motorloop.api.configs import read_request
from motorloop.config.loading import to_yaml
from motorloop.config.parsing import read_overrides
from motorloop.musim import replay_size
from motorloop.musim.keys import MusimKeys


def resolve(path, *overrides):
    request = read_request(path, read_overrides(overrides))
    return request.resolve(accelerator=False), "\n".join(request.notices)


def test_steps_become_seconds_of_the_models_timestep(make_checkout):
    path = make_checkout("sensory_delay_timepoints = 5")
    config, notices = resolve(path)
    task = config.task
    assert (task.hold, task.delay, task.episode_seconds) == pytest.approx((0.028, 0.02, 0.24))
    assert (config.data.rate, task.playback, task.action_repeat) == (250, 1, 3)
    assert config.data.root == str(path.parent.parent)
    assert config.learner.replay_size == 10 * 20
    assert "one sample is played per physics step, 250" in notices


# Another valid value for each key; a flag is simply flipped.
CHANGES = {
    "config": "other.txt", "seed": 1, "root_dir": "a", "checkpoint_folder": "a",
    "checkpoint_file": "a", "statistics_folder": "a", "test_data_filename": "a", "save_iter": 3,
    "sim_dt": 0.001, "frame_repeat": 2, "n_fixedsteps": 1, "timestep_limit": 30,
    "trajectory_scaling": [3], "center": [[0, 0, 0]], "visual_feedback_bodies": ["tip"],
    "visual_distance_bodies": [], "visual_velocity": ["target0"], "sensory_delay_timepoints": 2,
    "alpha_usim": 3, "beta_usim": 3, "gamma_usim": 3, "model": "gru", "hidden_size": 3,
    "rl_algorithm": "ddpg", "gamma": 0.5, "tau": 0.5, "lr": 0.5, "alpha": 0, "zeta_nusim": 2,
    "policy_batch_size": 3, "policy_replay_size": 3, "batch_iters": 3, "total_episodes": 3,
    "condition_selection_strategy": "cycle", "target_noise": 1, "target_noise_clip": 1,
    "policy_delay": 3, "multi_policy_loss": False, "visual_feedback": False,
    "automatic_entropy_tuning": True, "mode": "test", "musculoskeletal_model_path": "a",
    "kinematics_path": "a", "nusim_data_path": "a", "stimulus_data_path": "a",
    "initial_pose_path": "a",
}  # fmt: skip


@pytest.fixture(scope="module")
def full_checkout(make_checkout):
    path = make_checkout(
        "visual_feedback = True", "visual_feedback_bodies = [hand]", "stimulus_feedback = True",
        "automatic_entropy_tuning = False", "zeta_nusim = 1",
    )  # fmt: skip
    for name in ("stimulus_data/stimulus_data.pkl", "nusim_neural_data/neural_activity.pkl"):
        (path.parents[1] / name).parent.mkdir()
        (path.parents[1] / name).touch()
    save_pose(path, np.zeros(3))
    return path


@pytest.mark.parametrize("key", MusimKeys.model_fields)
def test_no_key_is_ignored_in_silence(full_checkout, key):
    flipped = key != "stimulus_feedback" and not MusimKeys.model_fields[key].default
    change = {key: CHANGES.get(key, flipped)}
    base = {"rl_algorithm": "td3"} if key.startswith(("target_", "policy_delay")) else {}
    before = read_request(full_checkout, base)
    try:
        after = read_request(full_checkout, base | change)
    except MotorloopError as error:
        assert key == "mode" or f"{key}: there is no file" in str(error)
    else:
        reported = any(key in notice for notice in set(after.notices) - set(before.notices))
        assert reported or after.resolve(False) != before.resolve(False)


def test_senses_come_in_musims_order(full_checkout):
    config, _ = resolve(
        full_checkout, "muscle_forces=true", "joint_feedback=true", "visual_velocity=[target0]"
    )
    senses = [sense.model_dump() for sense in config.task.senses]
    assert [(s["name"], *s.get("of", ()), *s.get("minus", ())) for s in senses] == [
        ("stimulus",), ("muscle_length",), ("muscle_velocity",), ("muscle_force",),
        ("joint_angle",), ("joint_velocity",), ("position", "hand"),
        ("difference", "tip", "target:tip"), ("velocity", "target:tip"), ("condition",),
    ]  # fmt: skip


def save_pose(config, pose, name="initial_qpos_opt.npy"):
    (config.parents[1] / "initial_pose").mkdir()
    np.save(config.parents[1] / "initial_pose" / name, pose)


@pytest.mark.parametrize("name", ["initial_qpos_opt.npy", "init_qpos.npy"])
def test_a_supplied_pose_is_used_without_the_slides_of_its_target(make_checkout, name):
    path = make_checkout()
    assert "inverse kinematics" in resolve(path)[1]
    save_pose(path, [0.1, 0.2, 0.3, 8, 9], name)
    assert resolve(path)[0].task.initial_pose == (0.1, 0.2, 0.3)


@pytest.mark.parametrize(
    "pose", [[1, 2], [0] * 7, [1, 2, np.nan], np.ones((2, 3)), np.array([1, 2, {}], object)]
)
def test_a_pose_that_does_not_fit_is_refused(make_checkout, pose):
    save_pose(path := make_checkout(), pose)
    with pytest.raises(MotorloopError, match=r"initial_qpos_opt\.npy"):
        resolve(path)


def test_replay_shrinks_to_fit_memory(make_checkout, monkeypatch):
    monkeypatch.setattr(replay_size, "total_bytes", lambda: 16 * 10**6)
    path = make_checkout("policy_replay_size = 100000")
    config, notices = resolve(path)
    assert config.learner.replay_size == 10**6 // (4 * (6 + 4 * 3 + 3 + 3))
    assert "shrunk to fit memory, from 2,000,000" in notices
    config, notices = resolve(path, "learner.replay_size=77")
    assert config.learner.replay_size == 77
    assert "shrunk" not in notices


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("mode=SFE", "--ablate"),
        ("mode=neural_pert", "--experiment"),
        ("hiden_size=3", "Did you mean 'hidden_size'"),
        ("visual_velocity=[target1]", "unknown target 'target1'"),
        ("visual_feedback=true", "visual_feedback_bodies is empty"),
        ("trajectory_scaling=[26,3]", "one for each marker"),
        ("zeta_nusim=1", "nusim_data_path: there is no file"),
    ],
)
def test_mistakes_are_named(make_checkout, override, message):
    with pytest.raises(MotorloopError, match=message):
        resolve(make_checkout(), override)


def test_the_resolved_config_is_an_ordinary_one_on_any_device(make_checkout, tmp_path):
    request = read_request(make_checkout(), {})
    config = request.resolve(accelerator=True)
    (tmp_path / "config.yaml").write_text(to_yaml(config), encoding="utf-8")
    assert resolve(tmp_path / "config.yaml") == (request.resolve(accelerator=False), "")


def test_reading_does_not_start_jax(make_checkout, request):
    script = (
        "import sys; from motorloop.api.configs import read_request; "
        "read_request(sys.argv[1], {}); sys.exit('jax' in sys.modules)"
    )
    command = [sys.executable, "-c", script, make_checkout()]
    subprocess.run(command, check=True, cwd=request.config.rootpath)


def test_musims_own_config_gives_the_monkey_benchmark(data_root):
    ours, _ = resolve(data_root / "musim" / "configs" / "configs.txt")
    benchmark, _ = resolve("monkey_cycling")
    assert ours.data.rate * ours.task.playback == benchmark.data.rate * benchmark.task.playback
    assert (ours.data.scale, ours.data.center) == (benchmark.data.scale, benchmark.data.center)
    assert ours.task.hold == benchmark.task.hold
    assert [s.name for s in ours.task.senses] == [s.name for s in benchmark.task.senses]
