"""Leaky rectified units, and the penalties on change."""

import jax
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from agents.networks.controller import Activity, Controller
from agents.networks.rnn import Recurrent
from agents.terms.loss import Loss
from agents.terms.term import PenaltySettings
from mjx_envs.core.env import EnvSpec, Timestep


def controller_of(period=0.01, **fields):
    spec = EnvSpec(3, 1, 2, np.eye(2), 10, period=period, command_scale=4.0)
    controller = Controller(Recurrent(cell="leaky", units=5, **fields), spec)
    return controller, jax.device_get(jax.jit(controller.new_params)(jax.random.key(0)))


def unrolled(controller, params, obs):
    start, first = np.zeros((obs.shape[1], 5), np.float32), np.zeros(obs.shape[:2], bool)
    return np.asarray(jax.jit(controller.unroll)(params, obs, start, first).units)


def test_the_units_follow_their_differential_equation():
    controller, params = controller_of(5e-4, time_constant=(0.01, 0.16), input_gain=2.5)
    weights, obs = params["params"]["network"], np.array([1.0, -0.5, 0.3], np.float32)

    def slope(_, rates):
        drive = obs @ weights["drive"]["kernel"] + rates @ weights["recurrent"]
        return (np.tanh(np.logaddexp(0, 4 * drive) / 4) - rates) / [0.01, 0.02, 0.04, 0.08, 0.16]

    times = 5e-4 * np.arange(1, 201)
    exact = solve_ivp(slope, (0, 0.1), np.zeros(5), t_eval=times, rtol=1e-8).y.T
    found = unrolled(controller, params, np.tile(obs, (200, 1, 1)))[:, 0]
    assert exact.max() > 0.3
    np.testing.assert_allclose(found, exact, atol=3e-3)
    plain = controller_of(5e-4)[1]["params"]["network"]["drive"]["kernel"]
    np.testing.assert_allclose(weights["drive"]["kernel"], 2.5 * plain, rtol=1e-5)


def test_noise_is_the_same_at_any_period_and_absent_from_evaluations():
    spreads = []
    for period in (0.01, 0.0025):
        controller, params = controller_of(period, noise=0.05, recurrent_gain=0)
        obs = np.zeros((round(0.2 / period), 400, 3), np.float32)
        spreads.append(unrolled(controller, params, obs)[-1].std(0).mean())
    # The rectifier's slope at 0, times the deviation of white noise after a leak.
    expected = 0.5 / np.cosh(np.log(2) / 4) ** 2 * 0.05 * np.sqrt(0.01 / (2 * 0.05))
    np.testing.assert_allclose(spreads, expected, rtol=0.07)
    units = jax.jit(controller.act)(params, obs[0], np.zeros((400, 5), np.float32))[1]
    assert not np.ptp(units, axis=0).any()


def test_change_is_counted_over_10_ms_and_not_across_a_restart():
    controller, params = controller_of(0.005)
    ramp = np.arange(6.0)[:, None, None] % 3
    units, mean = 0.1 * ramp * np.ones(5), np.arctanh(0.02 * ramp * np.ones(2))
    first, nothing = ramp[..., 0] == 0, np.zeros((6, 1), bool)
    seen = Timestep(ramp, None, None, {}, first, nothing, nothing, ramp, nothing, {})
    loss = Loss(PenaltySettings(command_change=1, unit_change=1), controller)
    activity = Activity(None, units, units, units, mean, mean)
    _, terms = jax.jit(loss)(params, activity, seen, jax.random.key(0))
    assert terms["penalty/unit_change"] == pytest.approx(4 / 6 * 5 * 0.2**2, rel=1e-4)
    assert terms["penalty/command_change"] == pytest.approx(4 / 6 * (4 * 0.02) ** 2, rel=1e-4)
