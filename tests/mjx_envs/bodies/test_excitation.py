"""The plan of least effort, against SciPy's optimiser and MuJoCo's own activation dynamics."""

import mujoco
import numpy as np
import pytest
from scipy.optimize import minimize

from mjx_envs.bodies import excitation
from mjx_envs.bodies.excitation import Excitation

PERIOD, LAG = 0.01, 0.04
BODY = """<mujoco><option timestep="0.0005"/><worldbody><body><joint name="j" range="-90 90"/>
  <geom size="0.1"/></body></worldbody><actuator>{}</actuator></mujoco>"""
FILTER = f'<general joint="j" dyntype="filter" dynprm="{LAG}"/>'


def planner(actuators):
    model = mujoco.MjModel.from_xml_string(BODY.format(actuators))
    return model, Excitation(model, np.tile([0.0, 1.0], (model.nu, 1)), PERIOD)


def burst(seed, frames):
    """Two agonists and an antagonist, and a torque that ends faster than they can relax."""
    gains = np.random.default_rng(seed).uniform(0.5, 2, (frames, 1, 3)) * [1, 1, -1]
    return gains, 1.2 * (np.arange(frames) % 12 < 5)[:, None]


@pytest.mark.parametrize("seed", range(2))
def test_the_levels_are_those_of_a_general_optimiser(seed):
    gains, wanted = burst(seed, 10)
    weights = excitation.TORQUE_WEIGHT / np.sum(gains**2, -1)

    def cost(x):
        missed = np.einsum("tjm,tm->tj", gains, x.reshape(-1, 3)) - wanted
        return (x @ x + np.sum(weights * missed**2)) / 10

    slow = {"type": "ineq", "fun": lambda x: x[3:] - np.exp(-PERIOD / LAG) * x[:-3]}
    best = minimize(cost, np.full(30, 0.2), bounds=[(0, 1)] * 30, constraints=slow, tol=1e-10)
    levels = planner(3 * FILTER)[1].least_levels(zip(gains, wanted, strict=True))
    np.testing.assert_allclose(levels.ravel(), best.x, atol=3e-3)
    assert levels[5, 2] > 0.1, "the antagonist must cancel what the agonists cannot let go"


def test_a_long_movement_is_solved_in_stretches_without_a_seam(monkeypatch):
    balances, (_, plan) = list(zip(*burst(0, 90), strict=True)), planner(3 * FILTER)
    whole = plan.least_levels(balances)
    monkeypatch.setattr(excitation, "STRETCH", 17)
    monkeypatch.setattr(excitation, "LOOK_AHEAD", 40)
    np.testing.assert_allclose(plan.least_levels(balances), whole, atol=3e-3)


def test_the_commands_lead_mujocos_muscle_along_the_levels():
    model, plan = planner('<muscle joint="j" force="1" lengthrange="-1 1"/><motor joint="j"/>')
    times = PERIOD * np.arange(60)
    levels = np.tile(0.4 + 0.3 * np.sin(12 * times)[:, None], 2)
    commands, data, reached = plan.commands(levels), mujoco.MjData(model), []
    np.testing.assert_array_equal(commands[:, 1], levels[:, 1])
    data.act = levels[0, 0]
    for _ in times:
        reached.append(data.act[0])
        for _ in range(20):
            data.ctrl[0] = np.interp(data.time, times, commands[:, 0])
            mujoco.mj_step(model, data)
    np.testing.assert_allclose(reached, levels[:, 0], atol=5e-3)
