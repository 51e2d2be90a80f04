"""The examples in docs/extending.md are run as they are written."""

import json
import re
import warnings

import jax
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env

import motorloop
from motorloop import MotorloopError
from tests.motorloop.tiny import REPOSITORY

PAGE = (REPOSITORY / "docs" / "extending.md").read_text(encoding="utf-8")
NETWORK, REWARD, SENSE, TASK, BODY, GYMNASIUM = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def define(example):
    """All of it but any last statement that trains."""
    names = {"__name__": "example", "ml": motorloop, "jax": jax, "jnp": jax.numpy}
    exec(re.split(r"^\w+\.train\(", example, flags=re.MULTILINE)[0], names)
    return names


def test_the_pages_network_is_the_example_that_is_trained_and_its_sense_adapts():
    example = (REPOSITORY / "examples" / "own_network.py").read_text(encoding="utf-8")
    assert NETWORK[NETWORK.index("class ") :] == example[example.index("class ") :]
    senses = [define(SENSE)["Adapting"](seconds=0.02), "muscle_length"]
    body = motorloop.make_body(
        {"task.senses": senses, "physics.backend": "mujoco"}, gradients=False
    )
    state, seen = jax.jit(body.reset)(jax.random.key(0))
    _, after = jax.jit(body.step)(state, np.ones((1, 6), np.float32))
    stretch = after.moment.muscle_length - seen.moment.muscle_length
    np.testing.assert_allclose(after.obs[:, :6], 100 * stretch / 2, atol=1e-5)
    assert np.abs(after.obs[:, :6]).max() > 1e-3


def test_an_added_sense_is_observed_and_an_added_term_is_paid():
    define(REWARD)
    motorloop.add_sense("stretch", lambda moment: jax.numpy.maximum(moment.muscle_velocity, 0))
    settings = [
        "physics.backend=mujoco",
        "task.senses=[muscle_velocity, stretch]",
        "task.rewards=[{name: stillness, weight: 2}]",
    ]
    env = motorloop.make_env("arm_cycling", settings)
    env.reset(seed=0)
    obs, reward, *_, info = env.step(np.linspace(-1, 1, env.action_space.shape[0]))
    qvel = env._state.episodes.body().qvel
    assert info["reward/stillness"] == pytest.approx(-2 * np.mean(np.square(qvel)), rel=1e-5)
    assert reward == pytest.approx(sum(v for k, v in info.items() if k.startswith("reward/")), 1e-5)
    velocity, stretch = obs.reshape(2, -1)
    assert np.corrcoef(velocity, stretch)[0, 1] > 0.3 and not np.allclose(velocity, stretch)


def test_an_added_task_trains_sweeps_and_reports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(TASK, {"__name__": "example"})
    run = tmp_path / "runs" / "slide"
    scores = json.loads((run / "eval" / "metrics.json").read_text())["conditions"]["test"]
    saved = np.load(run / "eval" / "test.npz")
    assert scores["success"] > 0.9
    assert scores["return"] == pytest.approx(saved["reward"].sum(1).mean(), 1e-5)
    miss = np.linalg.norm(saved["position"] - saved["goal"], axis=-1)
    assert scores["success"] == np.mean(miss[:, -1] < 0.1)
    np.testing.assert_allclose(saved["reward"][:, 1:], -miss[:, 1:], atol=1e-5)

    policy = motorloop.load_run(run).policy
    ctrl, _ = policy(saved["obs"][0, 0], policy.initial_state())
    np.testing.assert_allclose(ctrl, saved["ctrl"][0, 0], atol=1e-5)
    assert motorloop.evaluate(run, out=tmp_path / "again")["conditions"]["test"] == scores
    assert "<td>test</td>" in motorloop.report(run).read_text(encoding="utf-8")

    grid = ["seed=0,1", "task.speed=0.2", "train.max_steps=10240"]
    members = motorloop.sweep(run / "config.yaml", grid, out=tmp_path / "sweep")
    returns = [np.load(member / "eval" / "test.npz")["reward"].sum(1).mean() for member in members]
    (row,) = json.loads((tmp_path / "sweep" / "sweep.json").read_text())
    assert row["runs"] == ["seed=0", "seed=1"] and returns[0] != returns[1]
    assert row["test_return"]["mean"] == pytest.approx(np.mean(returns), 1e-5)
    page = motorloop.report(tmp_path / "sweep").read_text(encoding="utf-8")
    assert f"<td>{row['test_return']['mean']:.2f} ± " in page

    with pytest.raises(MotorloopError, match="need a run that tracks a movement"):
        motorloop.analyze(run)
    with pytest.raises(MotorloopError, match="has no 'model' section"):
        motorloop.train(run / "config.yaml", ["model.mass=2"])


@pytest.mark.parametrize(
    ("config", "settings"),
    [
        ("arm_reach", ["physics.backend=mujoco", "task.sensory_noise=0.1"]),
        ("arm_cycling", ["task.name=slide"]),
    ],
)
def test_gymnasiums_checker_passes_without_a_warning(config, settings):
    define(TASK)
    env = motorloop.make_env(config, settings)
    with warnings.catch_warnings(action="error", category=UserWarning):
        check_env(env, skip_render_check=True)


def test_gymnasium_episodes_run_to_their_limit_in_every_condition():
    settings = ["physics.backend=mujoco", "task.senses=[condition]", "task.error_bound=null"]
    env = motorloop.make_env("arm_cycling", [*settings, "task.episode_seconds=0.05"])
    assert len({env.reset(seed=seed)[0].item() for seed in range(30)}) == 4
    ends = [env.step(np.zeros(env.action_space.shape))[2:4] for _ in range(5)]
    assert ends == [(False, False)] * 4 + [(False, True)]
    with pytest.raises(ResetNeeded):
        env.step(np.zeros(env.action_space.shape))
    define(GYMNASIUM)


def test_mistakes_in_extending_are_named():
    with pytest.raises(MotorloopError, match="built in"):
        motorloop.add_sense("position", lambda moment: moment.qpos)
    with pytest.raises(MotorloopError, match="must define action_size, describe, observe"):
        motorloop.add_task("empty", type("Empty", (motorloop.Task,), {}))
    with pytest.raises(MotorloopError, match=r"unknown reward 'unheard_of'.*--plugin FILE"):
        motorloop.make_env("arm_cycling", ["task.rewards=[unheard_of]"])
