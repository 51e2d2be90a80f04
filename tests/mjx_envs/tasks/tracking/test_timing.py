from dataclasses import replace

import jax
import mujoco
import numpy as np
import pytest

from mjx_envs.bodies.alteration import scaled
from mjx_envs.bodies.model import load_model
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Signal
from mjx_envs.tasks.tracking import synthetic
from tests.mjx_envs.rolling import roll_out
from tests.mjx_envs.small_task import ARM, CENTER, PLANE, make_task, play

TRIALS = {
    "loop": False, "wait": (0.1, 0.3), "cue": 0.05, "reaction": 0.1, "catch": 0.25, "delay": 0.03,
    "senses": ["goal", "go"], "push_chance": 0.5, "error_bound": None, "episode_seconds": 0.8,
}  # fmt: skip


def reaches():
    return synthetic.centre_out("hand", CENTER, PLANE, 0.05, 0.2, 0.05, (0, 90, 200), (45,))


def relaxed(task):
    def controller(obs, hidden, _):
        return -jax.numpy.ones((len(obs), 6)), hidden, hidden

    return jax.device_get(jax.jit(lambda: roll_out([task], controller, np.zeros(1)))())


@pytest.fixture(scope="module")
def task():
    return make_task(reaches(), **TRIALS)


def test_signals_follow_their_events_by_the_delay_and_the_target_waits(task):
    rows, time = relaxed(task), 0.01 * np.arange(task.setup.evaluation_steps) + 1e-6
    sensed = rows["obs"] * task.calibration.obs.scale + task.calibration.obs.center
    names = [trial.name for trial in task.setup.trials]
    assert names == ["reach_000", "reach_090", "reach_200", "reach_045", "catch", "catch_pushed"]
    for trial, seen, target in zip(task.setup.trials, sensed, rows["target"], strict=True):
        events = dict(trial.events)
        np.testing.assert_array_equal(seen[:, 3] > 0.5, time >= events["go"] + 0.03)
        np.testing.assert_allclose(seen[3:8, :3], 0, atol=1e-6)
        np.testing.assert_allclose(np.linalg.norm(seen[8:, :3], axis=-1), 0.05, atol=1e-6)
        has_moved = np.abs(target[:, 0] - CENTER).max(-1) > 1e-7
        assert not has_moved[~(time > events["go"] + 0.1)].any()
        assert has_moved[time > events["go"] + 0.11].all()
    apart = np.abs(rows["qpos"][-1] - rows["qpos"][-2]).max(-1) > 0
    np.testing.assert_array_equal(apart, time > dict(trial.events)["push"] + 1e-5)


def test_training_draws_waits_catch_trials_and_pushes_as_asked(task):
    episodes = jax.device_get(jax.jit(lambda key: task._draw(
        task.reset(key, 1)[0].sampler, np.ones(4000, bool), key
    ))(jax.random.key(0))).episodes  # fmt: skip
    wait = 0.002 * (task.trials.events["go"][0] - episodes.clock) - 0.05
    assert (wait > 100).mean() == pytest.approx(0.25, abs=0.03)
    np.testing.assert_allclose(
        np.percentile(wait[wait < 100], [0, 50, 100]), [0.1, 0.2, 0.3], atol=0.01
    )
    assert (episodes.push.onset < 400).mean() == pytest.approx(0.5, abs=0.03)
    assert np.linalg.norm(episodes.push.force, axis=-1).max() == pytest.approx(1, abs=0.01)
    assert not episodes.push.force[:, 2].any()


def test_a_moment_tells_its_time_its_events_and_the_emg_of_the_movement():
    movements, recorded = reaches(), np.random.default_rng(0).random((4, 76, 2))
    conditions = tuple(
        replace(condition, emg=Signal(emg, 300.0))
        for condition, emg in zip(movements.conditions, recorded, strict=True)
    )
    task = make_task(replace(movements, conditions=conditions), **TRIALS | {"push_chance": 0})
    states, steps = play(task, np.full((170, 8, 6), -1.0))
    moment, rows = steps.moment, np.arange(171)[:, None]
    time, events = moment.time, moment.events
    began = np.maximum.accumulate(rows * steps.first, 0)
    np.testing.assert_allclose(time, 0.01 * (rows - began), atol=1e-6)

    for seconds in events.values():
        np.testing.assert_array_equal(seconds, np.take_along_axis(seconds, began, 0))
    real = events["go"] < 1
    assert real.any() and not real.all()
    assert min(events[name][~real].min() for name in ("go", "move", "end")) > 86_400
    np.testing.assert_allclose(events["cue"], 0.05, atol=1e-6)
    np.testing.assert_allclose((events["go"] - events["cue"])[real], 0.2, atol=0.1 + 1e-6)
    np.testing.assert_allclose((events["move"] - events["go"])[real], 0.1, atol=1e-6)
    np.testing.assert_allclose((events["end"] - events["move"])[real], 0.25, atol=1e-6)
    has_moved = np.abs(moment.target[..., 0, :] - CENTER).max(-1) > 1e-7
    assert not has_moved[time < events["move"] + 1e-6].any()
    assert has_moved[time > events["move"] + 0.01].all()
    whole = steps.last & real & (began > 0)
    assert whole.sum() > 4
    np.testing.assert_allclose((events["end"] - time)[whole], 0.004, atol=0.004 + 1e-6)

    for index in range(3):
        own = states.episodes.condition == index
        played = (time - events["move"])[own]
        expected = [np.interp(played, np.arange(76) / 300, emg) for emg in recorded[index].T]
        assert played.max() > 0.2
        np.testing.assert_allclose(moment.emg[own].T, expected, atol=1e-4)


def test_trials_longer_than_an_episode_are_refused():
    with pytest.raises(MotorloopError, match=r"task\.episode_seconds is 0\.5"):
        make_task(reaches(), **TRIALS | {"episode_seconds": 0.5})


def test_a_load_and_a_curl_field_in_training_match_c_mujoco():
    task = make_task(load=(0.3, 0, 0), curl=(0, 0, 5), error_bound=None, random_start=1)
    actions = np.full((12, 8, 6), -0.8)
    states, steps = play(task, actions)
    env = np.argmin(steps.last.any(0))
    model, body = task.setup.model, jax.tree.map(lambda x: x[:, env, -1], states.episodes.past)
    data, jacobian, site = mujoco.MjData(model), np.zeros((3, 2)), model.site("hand")
    data.qpos, data.qvel, data.ctrl = body.qpos[0], body.qvel[0], 0.1
    for _ in range(60):
        mujoco.mj_forward(model, data)
        mujoco.mj_jacSite(model, data, jacobian, None, site.id)
        data.qfrc_applied = (
            np.add([0.3, 0, 0], np.cross([0, 0, 5], jacobian @ data.qvel)) @ jacobian
        )
        mujoco.mj_step(model, data)
    np.testing.assert_allclose(body.qpos[-1], data.qpos, atol=1e-5)


def test_a_scaled_model_moves_as_one_written_that_way():
    xml = ARM.read_text(encoding="utf-8")
    for old, new in {
        'force="155"': 'force="77.5"',
        'mass="0.0632" diaginertia="6.19e-6 4.28e-5 4.28e-5"':
            'mass="0.632" diaginertia="6.19e-5 4.28e-4 4.28e-4"',
        'damping="0.1"': 'damping="0.3"',
    }.items():  # fmt: skip
        assert old in xml
        xml = xml.replace(old, new)
    original = load_model(ARM).model
    model = scaled(scaled(original, "mass", 10, ["palm"]), "damping", 3)
    ends = []
    for body in (
        scaled(model, "strength", 0.5, ["elbow_flexor"]),
        mujoco.MjModel.from_xml_string(xml),
        original,
    ):
        data = mujoco.MjData(body)
        data.ctrl = [0, 0, 0.1, 0, 0, 0]
        mujoco.mj_step(body, data, 30)
        ends.append(data.qpos)
    np.testing.assert_allclose(ends[0], ends[1], atol=1e-9)
    assert np.abs(ends[0] - ends[2]).max() > 0.01
