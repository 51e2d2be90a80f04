from dataclasses import replace

import jax
import mujoco
import numpy as np
import pytest

from mjx_envs.bodies.model import load_model
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Signal
from mjx_envs.tasks.tracking import synthetic
from mjx_envs.tasks.tracking.settings import TrackingSettings
from mjx_envs.tasks.tracking.setup import control_range, to_ctrl
from tests.mjx_envs.rolling import roll_out
from tests.mjx_envs.small_task import (
    ARM,
    CENTER,
    MOTORS,
    PLANE,
    circles,
    make_rig,
    make_task,
    play,
    random_actions,
)


def hand_errors(task, start_qpos, ctrls):
    """After each physics step of condition 0, from C MuJoCo and the circle's closed form."""
    model, data = task.setup.model, mujoco.MjData(task.setup.model)
    data.qpos, errors = start_qpos, []
    for ctrl in np.repeat(ctrls, task.repeat, 0):
        data.ctrl = ctrl
        mujoco.mj_step(model, data)
        mujoco.mj_kinematics(model, data)
        angle = 2 * np.pi * max(data.time - task.settings.hold, 0)
        errors.append(
            data.site("hand").xpos - CENTER - 0.03 * np.array([np.cos(angle), np.sin(angle), 0])
        )
    return np.array(errors).reshape(len(ctrls), task.repeat, 3)


def first_episode(task, steps):
    """Its timesteps after each action, its commands and its true errors."""
    actions = random_actions(task, steps, 1)
    states, timesteps = play(task, actions)
    end = min(steps, np.argmax(np.append(timesteps.last, True)))
    ctrl = (actions[:end, 0] + 1) / 2
    errors = hand_errors(task, states.episodes.past.qpos[0, 0, -1], ctrl)
    return jax.tree.map(lambda x: x[1 : end + 1, 0], timesteps._replace(metrics={})), ctrl, errors


def test_reward_cost_and_bound_follow_their_formulas():
    task = make_task(
        random_start=0, action_repeat=3, effort_cost=0.5, episode_seconds=100, error_bound=0.03
    )
    timesteps, ctrl, errors = first_episode(task, 150)
    distance, effort = np.linalg.norm(errors[:, -1], axis=-1), 0.5 * np.mean(ctrl**2, -1)
    kernels = (np.exp(-distance / 0.02) + np.exp(-distance / 0.004)) / 2
    np.testing.assert_allclose(timesteps.reward, kernels - effort, atol=5e-4)
    np.testing.assert_allclose(timesteps.cost, distance / 0.02 + effort, atol=5e-4)
    np.testing.assert_array_equal(timesteps.terminated, distance > 0.03)
    assert timesteps.terminated[-1]


@pytest.mark.parametrize("hold", [0.05, 0.35])
def test_musims_reward_and_bound(hold):
    task = make_task(
        random_start=0,
        reward="musim",
        error_bound="musim",
        hold=hold,
        effort_cost=0.1,
        episode_seconds=100,
    )
    timesteps, ctrl, errors = first_episode(task, 100)
    expected = np.zeros(len(ctrl))
    for step, error in enumerate(errors.reshape(-1, 3), 1):
        row = (step - 1) // 5
        bound = (
            0.064
            if step * 0.002 < hold
            else 0.032
            if step < 100
            else 0.016
            if step < 150
            else 0.008
        )
        if np.abs(error).max() > bound:
            expected[row] -= 25
            break
        expected[row] += 5 * np.sum(1000 ** -np.abs(error)) - 0.1 * ctrl[row].sum()
    assert row == len(ctrl) - 1
    assert timesteps.terminated[-1]
    np.testing.assert_allclose(timesteps.reward, expected, atol=5e-3)


@pytest.fixture(scope="module")
def short_episodes():
    task = make_task(episode_seconds=0.1, error_bound=None, delay=0.024, random_start=0.5)
    return task, *play(task, random_actions(task, 60, 32))


def test_a_time_limit_truncates_without_terminating(short_episodes):
    _, _, timesteps = short_episodes
    assert not timesteps.terminated.any()
    np.testing.assert_array_equal(timesteps.first[1:], timesteps.last[:-1])
    for ends in timesteps.last.T:
        assert set(np.diff(np.flatnonzero(ends))) == {11}  # ten actions and the restart


def test_a_restart_draws_anew_and_clears_everything(short_episodes):
    task, states, timesteps = short_episodes
    new = jax.tree.map(lambda x: x[timesteps.first], states.episodes)
    assert not (new.age.any() or new.past.act.any() or new.past_ctrl.any())
    assert not (timesteps.obs[timesteps.first].any() or timesteps.reward[timesteps.first].any())
    assert new.past.qpos.shape[1] == 3 and np.ptp(new.past.qpos, axis=1).max() == 0
    for delay in states.senses:
        assert delay.line[timesteps.last, 0].any() and not delay.line[timesteps.first, 0].any()
    assert len(set(new.clock)) > 20
    assert np.mean(new.clock == 0) == pytest.approx(0.5, abs=0.12)
    assert abs(np.sum(new.condition == 0) - np.sum(new.condition == 1)) <= 1
    assert new.condition.max() == 1  # the third condition is for testing
    assert np.abs(task.moment(new).error).max() < 2e-4


def test_a_reach_ends_with_its_movement():
    reaches = synthetic.centre_out("hand", CENTER, PLANE, 0.05, 0.2, 0.05, [0, 90], [])
    task = make_task(reaches, loop=False, error_bound=None)
    states, timesteps = play(task, random_actions(task, 80, 8))
    later = timesteps.last & (np.cumsum(timesteps.first, 0) > 1)
    assert later.sum() > 8
    np.testing.assert_allclose(states.episodes.clock[later], 150, atol=4)


def test_a_diverged_environment_is_reset_and_counted_and_harms_no_other():
    task = make_task(error_bound=None, episode_seconds=100)
    actions = random_actions(task, 5, 3)
    clean = play(task, actions)[1]
    actions[2, 1] = np.nan
    states, timesteps = play(task, actions)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((states, timesteps)))
    assert timesteps.metrics["task/diverged_count"].tolist() == [0, 0, 0, 1, 0, 0]
    assert timesteps.terminated[3, 1] and timesteps.first[4, 1]
    np.testing.assert_array_equal(timesteps.obs[:, [0, 2]], clean.obs[:, [0, 2]])


def test_a_second_marker_in_a_gap_neither_costs_nor_ends_the_episode():
    one = circles(test_hz=())
    model = load_model(ARM).model
    shoulder = model.body(model.jnt_bodyid[0])
    conditions = []
    for condition in one.conditions:
        still = np.full_like(condition.markers.values, np.nan)
        still[0] = shoulder.pos + np.array([0, 0, 0.5])
        both = np.concatenate([condition.markers.values, still], 1)
        conditions.append(replace(condition, markers=Signal(both, condition.markers.rate)))
    two = replace(
        one,
        marker_names=("hand", shoulder.name),
        recorded_axes=np.ones((2, 3), bool),
        conditions=tuple(conditions),
    )
    settings = {
        "hold": 0,
        "random_start": 0,
        "initial_pose": model.qpos0.tolist(),
        "error_bound": 0.1,
    }
    tasks = [make_task(movements, **settings) for movements in (one, two)]
    alone, together = (play(task, random_actions(task, 5, 2))[1] for task in tasks)
    np.testing.assert_allclose(together.reward, alone.reward, atol=1e-6)
    assert alone.reward[1:].all() and not together.terminated.any()


def test_a_supplied_pose_is_where_episodes_start():
    task = make_task(initial_pose=[0.3, 1.2], random_start=0)
    states, _ = play(task, random_actions(task, 1, 2))
    np.testing.assert_allclose(states.episodes.past.qpos[0, :, -1], [[0.3, 1.2]] * 2)
    with pytest.raises(MotorloopError, match="has 1 values, but the model needs 2"):
        make_task(initial_pose=[0.3])


def test_actions_span_each_control_range():
    ranges = control_range(mujoco.MjModel.from_xml_string(MOTORS))
    found = to_ctrl(np.array([[-1.0, -1], [0, 0], [1, 3]]), ranges)
    assert found.tolist() == [[-2, -1], [2, 0], [6, 1]]


def test_a_rollout_of_motors_gives_each_rows_own_force():
    task = make_task(circles((4.0,), ()), model=mujoco.MjModel.from_xml_string(MOTORS))
    rows = roll_out([task], lambda obs, h, _: (jax.numpy.sin(h), h + 1, h + 1), np.zeros(2))
    np.testing.assert_allclose(rows["ctrl"][0, :, 1], np.sin(np.arange(105)), atol=1e-5)
    np.testing.assert_allclose(rows["muscle_force"], rows["ctrl"], atol=1e-5)


def test_a_program_does_not_grow_with_the_recordings():
    settings = TrackingSettings(senses=["difference", "preview", "goal", "condition"])

    def sizes(hertz):
        """With the trials as an argument, and as constants."""
        rig = make_rig(settings, circles((hertz, 2 * hertz), ()))

        def run(key, trials=rig.trials):
            env = settings.build_env(rig._replace(trials=trials))
            return env.step(env.reset(key, 2)[0], np.zeros((2, 6)), key)

        key, lower = jax.random.key(0), jax.jit(run).lower
        return np.array([len(lower(key, rig.trials).as_text()), len(lower(key).as_text())])

    # The slow circles are long enough to outgrow the least room that a table is given.
    as_argument, as_constants = sizes(0.01) - sizes(2.0)
    # The shapes that the program's text spells out gain a digit.
    assert abs(as_argument) < 500 and as_constants > 50_000
