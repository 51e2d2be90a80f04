"""Receptors, the path from a command to the muscles, noise and costs, against their formulas."""

import jax
import mujoco
import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.signal import lfilter

from mjx_envs.bodies.effort import Effort, least_effort
from mjx_envs.bodies.model import load_model
from mjx_envs.core.env import EnvSpec, Timestep
from mjx_envs.senses.noise import with_noise
from mjx_envs.tasks.tracking.rollout import Changes
from tests.mjx_envs.rolling import roll_out
from tests.mjx_envs.small_task import ARM, MOTORS, make_task, play, random_actions

# From the table in docs/primate-arm.md.
FIBRES = np.array([73.2, 32.6, 64.0, 42.6, 59.5, 40.4]) / 1000
STRENGTHS = np.array([214, 162, 155, 272, 162, 266])
SETTINGS = {
    "senses": ["spindle_ia", "spindle_ii", "tendon_organ", "position"], "delay": 0.05,
    "proprioceptive_delay": 0.01, "command_delay": 0.02, "reflex_gain": 1.5, "reflex_delay": 0.03,
    "effort_on": "activation", "effort_cost": 0.7, "tolerance": 0.002, "velocity_weight": 0.05,
    "random_start": 0, "error_bound": None, "signal_noise": 0.1,
}  # fmt: skip
STEPS = 24


@pytest.fixture(scope="module")
def task():
    return make_task(**SETTINGS)


@pytest.fixture(scope="module")
def played(task):
    """One environment's actions, and its timesteps."""
    actions = random_actions(task, STEPS, 1)
    return actions[:, 0], jax.tree.map(
        lambda x: x[:, 0] if x.ndim > 1 else x, play(task, actions)[1]
    )


def ia_stretch(task, moment):
    stretch = 40 * (moment.muscle_length - task.calibration.usual.muscle_length) / FIBRES
    speed = 40 * moment.muscle_velocity / FIBRES
    return stretch, 2 * stretch + 4.3 * speed / (speed**2 + 1) ** 0.2


def test_receptors_fire_as_their_formulas_say_after_the_delay_of_their_kind(task, played):
    seen, scaling = played[1], task.calibration.obs
    moment, sensed = seen.moment, seen.obs * scaling.scale + scaling.center
    stretch, response = ia_stretch(task, moment)
    static = 60 * np.log(1 + np.abs(moment.muscle_force) / (0.04 * STRENGTHS))
    golgi = static.copy()
    for weight, seconds in ((0.133, 5), (0.567, 0.5)):
        kept = np.exp(-0.01 / seconds)
        golgi += weight * (
            static - static[0] - lfilter([0, 1 - kept], [1, -kept], static - static[0], 0)
        )
    spindles = 82 + response + 50 * moment.act, 80 + 13.5 * stretch + 20 * moment.act
    expected = np.hstack([*np.logaddexp(0, spindles), golgi.clip(0)])
    assert np.ptp(expected, axis=0).min() > 5
    np.testing.assert_allclose(sensed[1:, :18], expected[:-1], rtol=0.01, atol=0.2)
    np.testing.assert_allclose(sensed[5:, 18:], moment.marker[:-5, 0], atol=1e-5)


def test_a_command_arrives_late_and_the_reflex_scales_it_by_an_earlier_stretch(task, played):
    actions, seen = played
    commands = np.vstack([np.zeros((2, 6)), (actions[:-2] + 1) / 2])
    felt = np.vstack([np.zeros((3, 6)), ia_stretch(task, seen.moment)[1][:-4] / 82])
    assert np.abs(felt).max() > 0.1
    np.testing.assert_allclose(
        seen.moment.ctrl[1:], (commands * (1 + 1.5 * felt)).clip(0), atol=1e-3
    )


def test_an_evaluation_takes_the_same_path_and_can_cut_the_reflex(task, played):
    actions, seen = played

    def replay(obs, count, _):
        action = jax.numpy.asarray(actions)[count[:, 0].astype(int).clip(max=STEPS - 1)]
        return action, count, count + 1

    @jax.jit
    def rolled(gain):
        changes = Changes(reflex_gain=jax.numpy.full(task.setup.evaluation_steps, gain))
        rows = roll_out([task], replay, np.zeros(1), changes)
        return {name: values[0, :STEPS] for name, values in rows.items()}

    whole, cut = rolled(1.0), rolled(0.0)
    np.testing.assert_allclose(whole["command"], (actions + 1) / 2, atol=1e-6)
    np.testing.assert_allclose(whole["ctrl"], seen.moment.ctrl[1:], atol=1e-5)
    np.testing.assert_allclose(cut["ctrl"][2:], cut["command"][:-2], atol=1e-6)


def test_costs_tolerate_small_errors_and_weigh_activation_against_need(task, played):
    seen = jax.tree.map(lambda x: x[1:], played[1])
    moment, need = seen.moment, task.calibration.usual.activation
    distance = np.linalg.norm(moment.marker - moment.target, axis=-1)[:, 0]
    speed = np.linalg.norm(moment.marker_velocity - moment.target_velocity, axis=-1)[:, 0]
    miss = np.hypot(distance, 0.002) - 0.002 + 0.05 * speed
    effort = 0.7 * 0.15**2 * np.mean((moment.act / need + 1) ** 2 - 1, -1)
    np.testing.assert_allclose(seen.costs["tracking"], miss / 0.02, rtol=1e-3)
    np.testing.assert_allclose(seen.costs["effort"], effort, rtol=1e-3, atol=1e-7)
    # However great the effort, staying in the episode never costs reward.
    closeness = (np.exp(-miss / 0.02) + np.exp(-miss / 0.004)) / 2
    assert (effort > closeness).any()
    np.testing.assert_allclose(seen.reward, closeness / (1 + effort), rtol=1e-3)


@pytest.mark.parametrize("period", [0.01, 0.0025])
def test_signal_noise_grows_with_the_command_and_with_the_rate_of_draws(task, period):
    class Echo:
        spec = EnvSpec(21, 1, 2, np.eye(2), 1, period=period)

        def step(self, state, action, key):
            return action, timestep

    timestep = Timestep(np.zeros((1, 21)), *[None] * 9)
    ranges = np.array([[0.0, 1.0], [-2.0, 6.0]])
    noisy = with_noise(Echo(), task.setup.senses, task.settings, ranges)
    for ctrl in ([0.0, 0.0], [0.2, -1.0]):
        action = np.tile(2 * (ctrl - ranges[:, 0]) / np.ptp(ranges, axis=1) - 1, (4000, 1))
        shaken = np.asarray(noisy.step(None, action, jax.random.key(0))[0])
        deviation = shaken.std(0, float) * np.ptp(ranges, axis=1) / 2
        expected = 0.1 * (0.01 / period) ** 0.5 * np.abs(ctrl)
        np.testing.assert_allclose(deviation, expected, rtol=0.05, atol=1e-6)


def test_a_delay_that_a_command_cannot_resolve_is_noticed_and_motors_have_no_reflex():
    model = mujoco.MjModel.from_xml_string(MOTORS)
    task = make_task(model=model, **SETTINGS | {"command_delay": 0.004})
    assert "task.command_delay=0.004 is rounded to 0 s" in task.setup.body_index.notices[0]
    actions = np.full((6, 1, 2), 0.5)
    seen = play(task, actions)[1]
    assert np.isfinite(seen.obs).all()
    np.testing.assert_allclose(seen.moment.ctrl[1:, 0], [[4, 0.5]] * 6)
    # A kilogram on circles of 30 mm at 1 and 2 Hz, by motors of 6 and 1 N that saturate.
    need, phase = task.calibration.usual.activation, np.linspace(0, 2 * np.pi, 64)
    forces = np.outer(0.03 * (2 * np.pi * np.array([1, 2])) ** 2, np.cos(phase))
    levels = [forces.clip(-2, 6) / 6, forces.clip(-1, 1)]
    assert need == pytest.approx(np.sqrt(np.mean(np.square(levels))), rel=0.08)
    used = 0.15 * np.array([4 / 6, 0.5]) / need
    assert seen.costs["effort"][-1, 0] == pytest.approx(
        0.7 * np.mean(used * (used + 0.3)), rel=1e-3
    )


@pytest.mark.parametrize("seed", range(5))
def test_least_effort_agrees_with_a_general_optimiser(seed):
    random = np.random.default_rng(seed)
    gains = random.normal(size=(3, 9))
    wanted = gains @ random.random(9)
    rule = {"type": "eq", "fun": lambda a: gains @ a - wanted}
    best = minimize(lambda a: a @ a, np.zeros(9), bounds=[(0, 1)] * 9, constraints=rule, tol=1e-12)
    np.testing.assert_allclose(least_effort(gains, wanted), best.x, atol=1e-4)


def test_the_least_activations_give_mujocos_torques():
    model = load_model(ARM).model
    data, stiff, torques = mujoco.MjData(model), np.array([0.5, 0.3, 0.2, 0.4, 0.3, 0.3]), []
    data.qvel = [1.0, -2.0]
    least = Effort(model).least_like(data.qpos, data.qvel, stiff)
    for data.act in (stiff, least):
        mujoco.mj_forward(model, data)
        torques.append(data.qfrc_actuator.copy())
    np.testing.assert_allclose(*torques, atol=1e-4)
    assert least.sum() < stiff.sum() / 3
