"""The torque that a motion needs is held to MuJoCo's inverse dynamics."""

import mujoco
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mjx_envs.bodies.points import find_point
from mjx_envs.tasks.tracking.demands import Demands
from tests.mjx_envs.small_task import ARM

MODEL = mujoco.MjModel.from_xml_path(str(ARM))


def driven(seed):
    """The arm, in motion under random activations."""
    rng, data = np.random.default_rng(seed), mujoco.MjData(MODEL)
    data.qpos += rng.uniform(-0.4, 0.4, MODEL.nq)
    data.qvel = rng.uniform(-2, 2, MODEL.nv)
    data.act = data.ctrl = rng.uniform(0, 1, MODEL.nu)
    mujoco.mj_forward(MODEL, data)
    return data, Demands(MODEL, [find_point(MODEL, "hand")], None)


@given(st.integers(0, 1000))
def test_what_the_muscles_did_they_can_do(seed):
    data, demands = driven(seed)
    torques = demands.torques(data.qpos, data.qvel, data.qacc)
    np.testing.assert_allclose(torques.lacking, 0, atol=1e-6)
    np.testing.assert_allclose(demands.muscle_lengths(data.qpos), data.actuator_length)

    data.act[:] = 0
    wanted = data.qacc.copy()
    mujoco.mj_forward(MODEL, data)
    data.qacc = wanted
    mujoco.mj_inverse(MODEL, data)
    np.testing.assert_allclose(torques.needed, data.qfrc_inverse - data.qfrc_actuator, atol=1e-9)


@given(st.integers(0, 1000))
def test_a_huge_demand_goes_nearly_all_unmet(seed):
    data, demands = driven(seed)
    torques = demands.torques(data.qpos, data.qvel, 1e7 * data.qacc / np.linalg.norm(data.qacc))
    assert 0.99 < torques.lacking_size / torques.needed_size <= 1
