from dataclasses import replace

import jax
import mujoco
import numpy as np
import pytest
from pydantic import ValidationError

from mjx_envs.core import registry
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Signal
from mjx_envs.senses.sense import Sense
from tests.mjx_envs.rolling import roll_out
from tests.mjx_envs.small_task import circles, evaluation_episode, make_task, play, random_actions

CTRL = np.random.default_rng(0).uniform(0, 0.2, (12, 6)).astype(np.float32)


def circle(seconds):
    angle = 2 * np.pi * max(seconds - 0.05, 0)
    return np.array([0.03 * np.cos(angle), 0.25 + 0.03 * np.sin(angle), 0])


def plain_mujoco(task):
    """Every sense after each physics step, from C MuJoCo and the circle's closed form."""
    model, data = task.setup.model, mujoco.MjData(task.setup.model)
    data.qpos = task.calibration.starts.qpos[0, 0]
    rows = []
    for step, ctrl in enumerate(np.repeat(CTRL, 5, 0)):
        mujoco.mj_forward(model, data)
        target = circle(step * 0.002)
        hand, velocity = data.site("hand").xpos, np.zeros(6)
        mujoco.mj_objectVelocity(
            model, data, mujoco.mjtObj.mjOBJ_SITE, model.site("hand").id, velocity, 0
        )
        row = {
            "stimulus": [step, -step],
            "muscle_length": data.actuator_length,
            "muscle_velocity": data.actuator_velocity,
            "muscle_force": data.actuator_force,
            "activation": data.act,
            "joint_angle": data.qpos,
            "joint_velocity": data.qvel,
            "position": hand,
            "difference": np.tanh(100 * (hand - target)),
            "preview": np.ravel([circle(step * 0.002 + s) - target for s in (0.02, 0.05, 0.1)]),
            "velocity": velocity[3:],
            "condition": [1.0],
            "target": target,
        }
        rows.append({name: np.array(values) for name, values in row.items()})
        data.ctrl = ctrl
        mujoco.mj_step(model, data)
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


def test_every_sense_reads_what_mujoco_gives():
    stimulus = Signal(np.arange(200.0)[:, None] * [1, -1], 500.0)
    movements = circles()
    conditions = tuple(replace(c, stimulus=stimulus) for c in movements.conditions)
    # The camera, and the senses of trials, joint angles and gait, are tested with those tasks.
    ours = [
        name for name, code in registry.registered("sense").items() if registry.is_built_in(code)
    ]
    apart = ("camera", "goal", "goal_width", "go", "angle_error", "load")
    apart += ("spindle_ia", "spindle_ii", "tendon_organ", "gait_phase", "speed_error")
    apart += ("ground_force",)
    plain = [name for name in ours if name not in apart]
    senses = [*plain, {"name": "position", "of": ["target:hand"]}]
    task = make_task(replace(movements, conditions=conditions), senses=senses)
    expected = plain_mujoco(task)
    found, _ = evaluation_episode(task, CTRL)
    assert {*plain, "target"} == set(expected)
    columns = np.hstack([expected[name] for name in [*plain, "target"]])
    np.testing.assert_allclose(found, columns[::5], atol=2e-4, rtol=1e-4)
    assert task.setup.obs_names[-1] == "position/target:hand.z"


def test_a_delay_is_exact_to_the_physics_step_and_silent_until_then():
    senses = [
        "joint_angle",
        {"name": "difference", "delay": 0.024},
        {"name": "joint_velocity", "delay": 0},
    ]
    task = make_task(senses=senses, delay=0.014)
    expected = plain_mujoco(task)
    found, scaled = evaluation_episode(task, CTRL)
    np.testing.assert_allclose(found[2:, :2], expected["joint_angle"][3::5][:10], atol=1e-5)
    np.testing.assert_allclose(found[3:, 2:5], expected["difference"][3::5][:9], atol=2e-4)
    np.testing.assert_allclose(found[:, 5:], expected["joint_velocity"][::5], atol=1e-4)
    assert not scaled[:2, :2].any()
    assert not scaled[:3, 2:5].any()


def test_in_every_episode_a_delayed_sense_is_mujocos_rollout_shifted():
    # In physics steps, of which a command lasts five: under one, over one, whole, and over three.
    shifts = {"joint_angle": 2, "joint_velocity": 7, "muscle_length": 10, "muscle_force": 19}
    senses = [{"name": name, "delay": 0.002 * steps} for name, steps in shifts.items()]
    task = make_task(senses=senses, episode_seconds=0.08, error_bound=None, random_start=1)
    actions = random_actions(task, 27, 2)
    states, timesteps = play(task, actions)
    model, starts = task.setup.model, np.argwhere(timesteps.first[1:-8]) + np.array([1, 0])
    assert len(starts) >= 4
    for row, env in starts:
        data, path = mujoco.MjData(model), []
        past = states.episodes.past
        data.qpos, data.qvel = past.qpos[row, env, -1], past.qvel[row, env, -1]
        for ctrl in np.repeat((actions[row : row + 8, env] + 1) / 2, 5, 0):
            mujoco.mj_forward(model, data)
            path.append(
                np.hstack([data.qpos, data.qvel, data.actuator_length, data.actuator_force])
            )
            data.ctrl = ctrl
            mujoco.mj_step(model, data)
        sensed_at = 5 * np.arange(9)[:, None] - np.repeat(list(shifts.values()), [2, 2, 6, 6])
        expected = np.take_along_axis(np.array(path), np.maximum(sensed_at, 0), 0)
        scaled, arrived = timesteps.obs[row : row + 9, env], sensed_at >= 0
        found = scaled * task.calibration.obs.scale + task.calibration.obs.center
        np.testing.assert_allclose(found[arrived], expected[arrived], atol=1e-4, rtol=1e-4)
        assert not scaled[~arrived].any()


class SluggishAngle(Sense):
    """Starts from the opposite of the first pose, so that a missed restart shows."""

    standardise = False

    def names(self, body):
        return body.joints

    def init(self, moment):
        return -moment.qpos

    def step(self, state, moment, key):
        state += 0.3 * (moment.qpos - state)
        return state, state


def sluggish(angles):
    """Of one episode: the filter's values, beside the same two commands later."""
    values = [-angles[0]]
    for angle in angles:
        values.append(0.7 * values[-1] + 0.3 * angle)
    return np.hstack([values[1:], np.pad(values[1:], [(2, 0), (0, 0)])[:-2]])


def test_a_sense_with_state_is_a_filter_that_restarts_with_its_episode():
    senses = [SluggishAngle(), SluggishAngle(delay=0.02)]
    task = make_task(circles((4.0,), ()), senses=senses, episode_seconds=0.06, error_bound=None)
    _, timesteps = play(task, random_actions(task, 24, 3))
    for env in range(3):
        restarts = np.flatnonzero(timesteps.first[:, env])[1:]
        episodes = np.split(timesteps.moment.qpos[:, env], restarts)
        assert len(episodes) > 3
        expected = np.vstack([sluggish(angles) for angles in episodes])
        np.testing.assert_allclose(timesteps.obs[:, env], expected, atol=1e-5)

    rows = jax.jit(lambda: roll_out([task], lambda obs, h, _: (h, h, h), np.full(6, -0.8)))()
    np.testing.assert_allclose(rows["obs"][0], sluggish(np.asarray(rows["qpos"][0])), atol=1e-5)


def test_scales_ignore_test_conditions():
    few, many = make_task(circles(test_hz=())), make_task(circles(test_hz=(0.3, 4.0)))
    np.testing.assert_array_equal(few.calibration.obs, many.calibration.obs)


def test_sensory_noise_has_the_stated_size_per_sense():
    senses = ["joint_angle", {"name": "condition", "noise": 0}]
    task = make_task(senses=senses, sensory_noise=0.2, random_start=0, error_bound=None)
    actions = random_actions(task, 1, 1000)
    noise = play(task.noisy(task), actions)[1].obs - play(task, actions)[1].obs
    np.testing.assert_allclose(noise.std((0, 1)), [0.2, 0.2, 0], atol=0.015)


def test_motor_noise_is_a_share_of_the_control_range():
    task = make_task(motor_noise=0.05)
    states, _ = play(task.noisy(task), np.zeros((1, 500, 6)))
    ctrl = states.episodes.past_ctrl[1]
    assert (ctrl.mean(), ctrl.std()) == pytest.approx((0.5, 0.05), abs=0.004)


@pytest.mark.parametrize(
    ("sense", "message"),
    [
        ("muscle_lenght", "Did you mean 'muscle_length'"),
        ({"name": "position", "of": ["paw"]}, "paw.*hand"),
        ({"name": "position", "of": ["target:paw"]}, "target:hand"),
        ({"name": "difference", "of": ["hand"], "minus": ["hand", "hand"]}, "1 and 2 points"),
        ("stimulus", "none for: cycle_1hz"),
    ],
)
def test_a_bad_sense_is_refused_by_name(sense, message):
    with pytest.raises(MotorloopError, match=message):
        make_task(senses=[sense])


def test_a_sense_of_no_points_refuses_them_as_its_config_is_read():
    with pytest.raises(ValidationError, match="sense 'joint_angle' takes no `of`"):
        make_task(senses=[{"name": "joint_angle", "of": ["elbow"]}])
