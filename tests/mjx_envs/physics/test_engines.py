"""The general engines against a plain loop over C MuJoCo."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

from mjx_envs.bodies.model import load_model
from mjx_envs.bodies.points import Point, find_point
from mjx_envs.core.errors import MotorloopError
from mjx_envs.physics.base import PhysicsState, Readout
from mjx_envs.physics.c_engine import CEnginePhysics
from mjx_envs.physics.select import make_physics
from tests.mjx_envs.physics.random_models import random_model

HAS_WARP = importlib.util.find_spec("warp") is not None
WARP = pytest.param("warp", marks=pytest.mark.skipif(not HAS_WARP, reason="needs the warp extra"))
ENGINES = ["mujoco", "mjx", WARP]
MJX_IS_LONG = ["mujoco", pytest.param("mjx", marks=pytest.mark.long), WARP]
ENVS, COMMANDS, SUBSTEPS = 3, 20, 10

WRAPPED = """
<mujoco>
  <option timestep="0.002" integrator="implicitfast"/>
  <default><geom contype="0" conaffinity="0"/><joint axis="0 1 0" damping="0.02"/></default>
  <worldbody>
    <site name="top" pos="-0.1 0 0.04"/><site name="bottom" pos="-0.1 0.01 -0.04"/>
    <geom name="ball" size="0.03"/><site name="under" pos="0 0 -0.06"/>
    <body>
      <joint range="-60 60"/><geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.02"/>
      <site name="near" pos="0.1 0 -0.015"/><site name="far" pos="0.15 0 0.04"/>
      <geom name="drum" type="cylinder" pos="0.3 0 0" size="0.03 0.05" euler="90 0 0"/>
      <site name="over" pos="0.3 0 0.06"/>
      <body pos="0.3 0 0">
        <joint range="-20 90"/><geom type="capsule" fromto="0 0 0 0.25 0 0" size="0.02"/>
        <site name="insertion" pos="0.08 0 0.015"/><site name="tip" pos="0.25 0 0"/>
      </body>
    </body>
  </worldbody>
  <tendon>
    <spatial name="flexor">
      <site site="bottom"/><geom geom="ball" sidesite="under"/><site site="near"/>
    </spatial>
    <spatial name="extensor">
      <site site="top"/><site site="far"/><geom geom="drum" sidesite="over"/>
      <site site="insertion"/>
    </spatial>
  </tendon>
  <actuator>
    <muscle tendon="flexor" force="60" lengthrange="0.15 0.25"/>
    <muscle tendon="extensor" force="200" lengthrange="0.44 0.54"/>
  </actuator>
</mujoco>"""

ROLLING = """
<mujoco>
  <option timestep="0.002"/>
  <worldbody>
    <geom type="plane" size="1 1 0.1"/>
    <body pos="0 0 0.06">
      <freejoint/><geom size="0.05"/><site name="tip" pos="0.02 0.01 0"/>
      <body>
        <joint name="wheel" axis="0 1 0" damping="0.01"/>
        <geom size="0.03" pos="0.005 0 0" contype="0" conaffinity="0" mass="1"/>
      </body>
    </body>
  </worldbody>
  <actuator><motor joint="wheel" gear="0.02"/></actuator>
</mujoco>"""


def pendulum(option="", joint="", actuator='<motor name="drive" joint="pin"/>', extra=""):
    return mujoco.MjModel.from_xml_string(f"""
        <mujoco>
          <option {option}/>
          <worldbody>
            <body>
              <joint name="pin" axis="0 1 0" {joint}/>
              <geom name="bob" type="ellipsoid" pos="0.2 0 0" size="0.05 0.04 0.03"/>
            </body>
          </worldbody>
          <actuator>{actuator}</actuator>{extra}
        </mujoco>""")


def quick_jit(physics, function):
    options = {**physics.cpu_options, "xla_backend_optimization_level": 0}
    return jax.jit(function, compiler_options=options)


def at_rest(model, envs=ENVS):
    zeros = [jnp.zeros((envs, size)) for size in (model.nv, model.na, model.nv)]
    return PhysicsState(jnp.tile(jnp.asarray(model.qpos0), (envs, 1)), *zeros)


def oracle_readout(model, points, qpos, qvel, act, ctrl):
    data = mujoco.MjData(model)
    data.qpos, data.qvel, data.act, data.ctrl = qpos, qvel, act, ctrl
    mujoco.mj_forward(model, data)
    positions, velocities, jacobian = [], [], np.empty((3, model.nv))
    for body, offset in points:
        positions.append(data.xpos[body] + data.xmat[body].reshape(3, 3) @ offset)
        mujoco.mj_jac(model, data, jacobian, None, positions[-1], body)
        velocities.append(jacobian @ data.qvel)
    muscles = data.actuator_length, data.actuator_velocity, data.actuator_force
    return Readout(positions, velocities, *muscles, joint_moment=data.qfrc_actuator)


def assert_matches_c_mujoco(backend, model, points, load_size):
    """200 steps of random commands and loads, then the read-outs where they end."""
    rng = np.random.default_rng(0)
    commands = rng.uniform(0, 0.6, (COMMANDS, ENVS, model.nu)).astype(np.float32)
    body = points[0].body
    load = (rng.normal(size=(ENVS, 6)) * load_size * np.repeat([1, 0.02], 3)).astype(np.float32)
    physics, _ = make_physics(model, points, backend)
    step = quick_jit(physics, lambda state, ctrl: physics.step(state, ctrl, SUBSTEPS, {body: load}))
    state, path = at_rest(model), []
    for ctrl in commands:
        path.append(step(state, ctrl))
        state = jax.tree.map(lambda substeps: substeps[-1], path[-1])
    qpos, act = (np.concatenate([getattr(part, f) for part in path]) for f in ("qpos", "act"))
    readout = quick_jit(physics, physics.read)(state, commands[-1])
    assert np.abs(qpos[-1] - model.qpos0).max() > 0.01

    for env in range(ENVS):
        data = mujoco.MjData(model)
        data.xfrc_applied[body] = load[env]
        for index in range(COMMANDS * SUBSTEPS):
            data.ctrl = commands[index // SUBSTEPS, env]
            mujoco.mj_step(model, data)
            np.testing.assert_allclose(qpos[index, env], data.qpos, rtol=0, atol=1e-4)
            np.testing.assert_allclose(act[index, env], data.act, rtol=0, atol=1e-4)
        expected = oracle_readout(model, points, *(x[env] for x in state[:3]), data.ctrl)
        for field in (*Readout._fields[:5], "joint_moment"):
            got, wanted = getattr(readout, field), getattr(expected, field)
            tolerance = 2e-4 * np.abs(wanted).max() + 1e-7
            np.testing.assert_allclose(got[env], wanted, rtol=0, atol=tolerance, err_msg=field)


@pytest.mark.parametrize("backend", MJX_IS_LONG)
def test_monkey_arm(backend, data_root):
    model = load_model(data_root / "musim/musculoskeletal_model/musculoskeletal_model.xml").model
    points = [find_point(model, name) for name in ("hand", "bicep_lh-P3", "sternum")]
    assert_matches_c_mujoco(backend, model, points, load_size=1.0)


@pytest.mark.parametrize("integrator", ["Euler", "RK4", "implicitfast"])
@pytest.mark.parametrize("seed", range(3))
def test_random_limbs_on_the_c_engine(seed, integrator):
    model = random_model(seed, integrator=integrator, limits=True, routing=True, servos=True)
    assert_matches_c_mujoco("mujoco", model, [find_point(model, "site4_0")], load_size=0.5)


@pytest.mark.parametrize("backend", ENGINES[1:])
@pytest.mark.parametrize(("seed", "features"), [(0, {"routing": True}), (2, {"limits": True})])
@pytest.mark.long
def test_random_limbs_on_mjx(backend, seed, features):
    model = random_model(seed, bodies=3, **features)
    assert_matches_c_mujoco(backend, model, [find_point(model, "site3_0")], load_size=0.5)


@pytest.mark.parametrize("backend", MJX_IS_LONG)
def test_wrapped_muscles_with_limits_under_implicitfast(backend):
    model = mujoco.MjModel.from_xml_string(WRAPPED)
    assert_matches_c_mujoco(backend, model, [find_point(model, "tip")], load_size=0.5)


@pytest.mark.parametrize("backend", ENGINES)
def test_free_body_rolling_on_the_floor(backend):
    model = mujoco.MjModel.from_xml_string(ROLLING)
    assert_matches_c_mujoco(backend, model, [find_point(model, "tip")], load_size=0.2)


@pytest.mark.long
def test_mjx_rests_on_a_limit_of_zero_width_where_c_mujoco_does():
    model = pendulum(joint='range="-5 5" solimplimit="0.3 0.9 0" damping="0.01"')
    assert_matches_c_mujoco("mjx", model, [Point(1, (0.2, 0, 0))], load_size=0.1)


@pytest.mark.parametrize("backend", ENGINES)
def test_vmap_over_batches_equals_separate_calls(backend):
    model = pendulum()
    physics, _ = make_physics(model, [Point(1, (0.2, 0, 0))], backend)

    def run(ctrl):
        path = physics.step(at_rest(model), ctrl, 4, {1: jnp.tile(ctrl, 6)})
        return path, physics.read(jax.tree.map(lambda x: x[-1], path), ctrl)

    commands = jnp.linspace(-1, 1, 2 * ENVS).reshape(2, ENVS, 1)
    together = quick_jit(physics, jax.vmap(run))(commands)
    alone = quick_jit(physics, run)(commands[1])
    for got, wanted in zip(jax.tree.leaves(together), jax.tree.leaves(alone), strict=True):
        np.testing.assert_allclose(got[1], wanted, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("substeps", [1, 5])
@pytest.mark.parametrize(
    ("field", "value"), [("qpos", np.nan), ("qvel", np.inf), ("ctrl", np.nan), ("ctrl", 9e9)]
)
def test_c_engine_gives_nan_for_a_diverged_environment_only(
    field, value, substeps, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    model = pendulum()
    physics = CEnginePhysics(model, [Point(1)], threads=2)
    state, ctrl = at_rest(model), jnp.zeros((ENVS, 1))
    healthy = physics.step(state, ctrl, substeps)
    inputs = {**state._asdict(), "ctrl": ctrl}
    inputs[field] = inputs[field].at[1].set(value)
    *spoilt_state, spoilt_ctrl = inputs.values()
    for _ in range(2):  # the second time, MuJoCo's warning counters are already raised
        path = physics.step(PhysicsState(*spoilt_state), spoilt_ctrl, substeps)
        assert np.isnan(path.qpos[:, 1]).all()
        np.testing.assert_array_equal(path.qpos[:, ::2], healthy.qpos[:, ::2])
    forces = physics.read(jax.tree.map(lambda x: x[-1], path), ctrl).muscle_force
    assert np.isnan(forces[:, 0]).tolist() == [False, True, False]
    np.testing.assert_array_equal(physics.step(state, ctrl, substeps).qpos, healthy.qpos)
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr().out == ""


def test_c_engine_calls_back_once_per_control_step():
    model = pendulum()
    physics = CEnginePhysics(model, [])
    traced = jax.jit(lambda s, u: physics.step(s, u, 7)).trace(at_rest(model), jnp.ones((3, 1)))
    program = traced.lower().as_text()
    assert len(re.findall(r"custom_call @\w*callback", program)) == 1
    assert "while" not in program


WIDE_ON_EVERY_THREAD = """
import jax, mujoco, numpy as np
from mjx_envs.physics.base import PhysicsState
from mjx_envs.physics.c_engine import CEnginePhysics

model = mujoco.MjModel.from_xml_string(
    '<mujoco><worldbody><body><freejoint/><geom size="1"/></body></worldbody></mujoco>'
)
physics, zeros = CEnginePhysics(model, []), lambda width: np.zeros((2, 2000, width), "f4")
state = PhysicsState(zeros(7) + model.qpos0, zeros(6), zeros(0), zeros(6))
step = lambda s, _: (jax.tree.map(lambda x: x[-1], physics.step(s, zeros(0)[0], 1)), None)
print(jax.pmap(lambda s: jax.lax.scan(step, s, length=20)[0])(state).qvel[..., 2].max())
"""


def test_c_engine_steps_a_wide_batch_while_every_thread_calls_back():
    two_threads = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "PJRT_NPROC": "2"}
    command = [sys.executable, "-c", WIDE_ON_EVERY_THREAD]
    printed = subprocess.check_output(command, env=two_threads, timeout=300)
    assert float(printed) == pytest.approx(-9.81 * 20 * 0.002, rel=1e-5)


def test_mjx_traces_one_step_at_full_precision():
    model = pendulum()
    physics, _ = make_physics(model, [Point(1)], "mjx")

    def products(function):
        with jax.default_matmul_precision("bfloat16"):
            text = jax.jit(function).lower(at_rest(model), jnp.ones((ENVS, 1))).as_text()
        return [line for line in text.splitlines() if "dot_general" in line]

    short, long = (products(lambda s, u, n=n: physics.step(s, u, n)) for n in (2, 9))
    assert len(short) == len(long) > 0
    assert all("HIGHEST" in line for line in long + products(physics.read))


FLOOR = '<worldbody><geom name="floor" type="box" size="1 1 0.1" pos="0 0 -1"/></worldbody>'
BAR = '<worldbody><geom name="bar" type="capsule" size="0.02 0.1" pos="0 0 -0.3"/></worldbody>'
EARLY = '<general name="drive" joint="pin" dyntype="filter" actearly="true"/>'


@pytest.mark.parametrize(
    ("parts", "named"),
    [
        ({"option": 'integrator="implicit"'}, "implicit integrator"),
        ({"option": 'solver="PGS"'}, "pgs solver"),
        ({"option": 'noslip_iterations="3"'}, "noslip_iterations"),
        ({"option": 'integrator="implicitfast" density="1"'}, "fluid"),
        ({"joint": 'stiffness="1 2 3"'}, "polynomial stiffness .joint 'pin'"),
        ({"joint": 'damping="1 2 3"'}, "polynomial damping .joint 'pin'"),
        ({"joint": 'range="0 9" solimplimit="0.9 0.5"'}, "solimp that falls .joint 'pin'"),
        ({"actuator": EARLY}, "actearly .actuator 'drive'"),
        ({"actuator": '<adhesion name="glue" body="world" ctrlrange="0 1"/>'}, "'glue'"),
        ({"extra": FLOOR}, "ellipsoid-box contacts .*'bob' and 'floor'"),
        ({"extra": BAR}, "accurate capsule-ellipsoid contacts .*'bar' and 'bob'"),
    ],
)
def test_mjx_refuses_what_it_lacks_by_name(parts, named):
    model = pendulum(**parts)
    with pytest.raises(MotorloopError, match=f"{named}.*physics.backend=mujoco"):
        make_physics(model, [], "mjx")
    make_physics(model, [], "mujoco")


def test_mjx_accepts_what_it_lacks_when_that_is_switched_off():
    pair = '<contact><pair geom1="bob" geom2="floor"/></contact>'
    sensor = '<sensor><distance geom1="bob" geom2="floor"/></sensor>'
    model = pendulum(extra=f'{FLOOR}{pair}{sensor}<option><flag contact="disable"/></option>')
    assert_matches_c_mujoco("mjx", model, [Point(1, (0.2, 0, 0))], load_size=0.1)
    assert model.geom("bob").type == mujoco.mjtGeom.mjGEOM_ELLIPSOID


@pytest.mark.parametrize("backend", ENGINES)
def test_state_that_would_be_lost_between_steps_is_refused(backend):
    model = pendulum(actuator='<motor name="late" joint="pin" delay="0.01" nsample="8"/>')
    with pytest.raises(MotorloopError, match=r"command history .actuator 'late'"):
        make_physics(model, [], backend)


@pytest.mark.long
def test_importing_mjx_prints_nothing():
    command = [sys.executable, "-c", "import mjx_envs.physics.mjx"]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, check=True)
    assert done.stdout == b""
