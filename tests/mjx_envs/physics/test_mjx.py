"""What MJX leaves out, and the parts that stand in for its own, against C MuJoCo."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mjx_envs.bodies.builtin import load_builtin
from mjx_envs.bodies.model import load_model
from mjx_envs.bodies.points import Point, find_point
from mjx_envs.core.errors import MotorloopError
from mjx_envs.physics.mjx import mjx
from mjx_envs.physics.mjx_poses import Poses
from mjx_envs.physics.mjx_solver import solve
from mjx_envs.physics.select import make_physics
from motorloop.training.throughput import kernels_of_physics
from tests.mjx_envs.physics.test_engines import (
    assert_matches_c_mujoco,
    at_rest,
    pendulum,
    quick_jit,
)

TREE = """
<mujoco>
  <option timestep="0.002" {option}/>
  <default><geom contype="0" conaffinity="0"/><joint damping="0.02" armature="0.002"/></default>
  <worldbody>
    <geom type="plane" size="1 1 0.1" contype="1"/>
    <body pos="0.1 0.2 0.05" euler="10 20 30">
      <freejoint/><geom size="0.05" conaffinity="1" condim="4" friction="0.3 0.02"/>
      <body pos="0 0 0.1" euler="0 10 0">
        <geom size="0.02"/>
        <body name="upper" pos="0.02 0 0.02" euler="30 0 0">
          <joint name="ball" type="ball" pos="0.01 0 0" range="0 15"/><geom size="0.02"/>
          <body name="lower" pos="0 0.05 0" euler="0 0 40">
            <joint name="slide" type="slide" axis="1 1 0" ref="0.01" range="0 0.02"/>
            <joint name="pin" axis="0 1 1" pos="0 0 0.01" ref="10" frictionloss="0.004"/>
            <geom size="0.02" pos="0.02 0 0"/><site name="tip" pos="0.03 0 0.01" euler="5 6 7"/>
          </body>
        </body>
      </body>
      <body><joint name="twin" axis="1 0 0"/><geom size="0.02" pos="0 0.02 0"/></body>
    </body>
  </worldbody>
  <equality>
    <weld body1="lower" active="false"/><joint joint1="twin" joint2="pin" polycoef="0 0.5 0.1"/>
  </equality>
  <actuator><motor joint="pin" gear="0.03"/><motor joint="ball" gear="0.05 0.02 0"/></actuator>
</mujoco>"""

WRAPS = """
<mujoco>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <site name="origin" pos="-0.1 0.01 0.05"/>
    <geom name="ring" type="{shape}" size="0.02 0.1" euler="90 0 0"/>
    <body pos="0 0 0.2"><site name="side" pos="0 0 {side}"/></body>
    <body pos="0.1 0 0">
      <joint type="slide" axis="0 0 1" range="-0.3 0.3"/><geom size="0.01"/><site name="end"/>
      <site name="rider" pos="-0.1 0 0.1"/>
    </body>
  </worldbody>
  <tendon>
    <spatial name="cord">
      <site site="origin"/><geom geom="ring" sidesite="side"/><site site="end"/>
    </spatial>
  </tendon>
  <actuator><motor tendon="cord"/></actuator>
</mujoco>"""


def rows_and_contacts(model):
    blank = make_physics(model, [], "mjx")[0]._blank._impl
    return blank.nefc, blank.ncon


def test_what_cannot_act_has_no_rows():
    far = '<geom type="box" size="0.1 0.1 0.1" pos="0 0 -1"/>'
    near = '<geom type="plane" size="1 1 0.1" pos="0 0 -0.2"/>'
    weld = '<equality><weld body1="world" body2="rod" active="false"/></equality>'
    rod = '<body name="rod" pos="5 0 5"><joint/><geom size="0.1"/></body>'
    assert rows_and_contacts(pendulum(extra=f"<worldbody>{far}{rod}</worldbody>{weld}")) == (0, 0)
    assert rows_and_contacts(pendulum(extra=f"<worldbody>{far}{near}{rod}</worldbody>")) == (4, 1)


def test_poses_are_c_mujocos():
    model, rng = mujoco.MjModel.from_xml_string(TREE.format(option="")), np.random.default_rng(0)
    data, blank, poses = mujoco.MjData(model), mjx.make_data(model), Poses(model)
    place = jax.jit(lambda qpos: poses.place(blank.replace(qpos=qpos)))
    for data.qpos in rng.normal(size=(5, model.nq)):
        placed = place(data.qpos.copy())
        mujoco.mj_kinematics(model, data)
        for field in ("xpos", "xquat", "xmat", "xipos", "ximat", "geom_xmat", "site_xpos"):
            wanted = getattr(data, field)
            np.testing.assert_allclose(
                getattr(placed, field).reshape(wanted.shape), wanted, 0, 5e-6
            )


@given(st.integers(0, 2**32), st.sampled_from([1, 9]))
def test_elimination_solves_what_lapack_does(seed, size):
    rng = np.random.default_rng(seed)
    root, scales = rng.normal(size=(size, 2 * size + 2)), 10 ** rng.uniform(-4, 2, size)
    matrix, vector = root @ root.T * np.outer(scales, scales), rng.normal(size=size) * scales
    found, wanted = jax.jit(solve)(matrix, vector), np.linalg.solve(matrix, vector)
    np.testing.assert_allclose(found * scales, wanted * scales, rtol=1e-4, atol=1e-5)


def test_a_servo_at_the_end_of_its_force_under_implicitfast():
    servo = '<position joint="pin" kp="50" kv="5" forcerange="-0.3 0.3"/>'
    model = pendulum('integrator="implicitfast" gravity="0 0 0"', actuator=servo)
    assert_matches_c_mujoco("mjx", model, [Point(1, (0.2, 0, 0))], load_size=0.1)


@pytest.mark.long
@pytest.mark.parametrize(
    "option", ['solver="CG" tolerance="0"', 'cone="elliptic" impratio="3"', 'integrator="RK4"']
)
def test_every_kind_of_joint_and_constraint_together(option):
    model = mujoco.MjModel.from_xml_string(TREE.format(option=option))
    assert_matches_c_mujoco("mjx", model, [find_point(model, "tip")], load_size=0.05)


def lengths_and_speeds(model, qpos):
    state = at_rest(model, len(qpos))._replace(qpos=jnp.asarray(qpos), qvel=jnp.ones(qpos.shape))
    for backend in ("mjx", "mujoco"):
        physics, _ = make_physics(model, [], backend)
        found = quick_jit(physics, physics.read)(state, jnp.zeros((len(qpos), model.nu)))
        yield np.array([found.muscle_length, found.muscle_velocity])


@pytest.mark.long
@pytest.mark.parametrize("shape", ["sphere", "cylinder"])
def test_a_tendon_through_a_ring_whose_side_site_is_on_another_body(shape):
    model = mujoco.MjModel.from_xml_string(WRAPS.format(shape=shape, side=-0.195))
    ours, theirs = lengths_and_speeds(model, np.linspace(-0.3, 0.3, 2000)[:, None])
    np.testing.assert_allclose(ours[0], theirs[0], atol=2e-6)
    np.testing.assert_allclose(ours[1], theirs[1], atol=2e-3)


@pytest.mark.long
def test_a_tendon_that_grazes_its_geom_never_goes_the_long_way():
    model = mujoco.MjModel.from_xml_string(WRAPS.format(shape="cylinder", side=-0.15))
    tangent = np.arcsin(0.02 / np.hypot(0.1, 0.05)) - np.arctan2(0.05, 0.1)
    heights = 0.05 + 0.2 * np.tan(tangent) + np.linspace(-3e-5, 3e-5, 4000)
    ours, _ = lengths_and_speeds(model, heights[:, None])
    straight = np.sqrt(0.2**2 + 0.01**2 + (heights - 0.05) ** 2)
    np.testing.assert_allclose(ours[0, :, 0], straight, atol=1e-6)


def test_a_side_site_that_passes_through_its_geom_is_refused():
    text = WRAPS.format(shape="sphere", side=0).replace('sidesite="side"', 'sidesite="rider"')
    with pytest.raises(MotorloopError, match=r"side site that moves .*'ring'"):
        make_physics(mujoco.MjModel.from_xml_string(text), [], "mjx")


@pytest.mark.long
def test_myo_arms_muscles_have_c_mujocos_lengths():
    pytest.importorskip("myo_sim")
    model = load_builtin("myo_arm", contacts=False).model
    poses = np.random.default_rng(0).uniform(*model.jnt_range.T, (256, model.nq))
    ours, theirs = lengths_and_speeds(model, poses)
    np.testing.assert_allclose(ours[0], theirs[0], atol=2e-5)


@pytest.mark.long
@pytest.mark.parametrize(
    ("path", "most"),
    [
        ("musim/musculoskeletal_model/musculoskeletal_model.xml", 3200),
        ("mouse/mouse_arm.xml", 12_000),
    ],
)
def test_kernels_in_a_control_step(path, most, data_root):
    model = load_model(data_root / path).model
    assert 100 < kernels_of_physics(make_physics(model, [], "mjx")[0], model, substeps=5) <= most


def test_no_step_calls_lapack():
    model = pendulum('integrator="implicitfast"', joint='range="-5 5"')
    physics, _ = make_physics(model, [], "mjx")
    step = jax.jit(lambda state, ctrl: physics.step(state, ctrl, 1))
    assert "custom_call" not in step.lower(at_rest(model), jnp.ones((3, 1))).as_text()
