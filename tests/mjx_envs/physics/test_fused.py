"""The specialised step against C MuJoCo."""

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

from mjx_envs.bodies.points import Point
from mjx_envs.core.errors import MotorloopError
from mjx_envs.physics.base import PhysicsState
from mjx_envs.physics.fused import FusedPhysics
from mjx_envs.physics.simd import NoSimdWarning
from tests.mjx_envs.physics.random_models import random_model, random_xml

ENVS = 8
HOLDS, SUBSTEPS = 10, 20

RANDOM_MODELS = {
    "plain": {"seed": 0},
    "many joints": {"seed": 1, "bodies": 8, "servos": True},
    "limits": {"seed": 2, "limits": True, "routing": True},
    "rk4": {"seed": 3, "integrator": "RK4", "limits": True, "servos": True},
    "implicitfast": {"seed": 4, "integrator": "implicitfast", "routing": True, "servos": True},
    "implicitfast with limits": {"seed": 5, "integrator": "implicitfast", "limits": True},
    "couplings": {"seed": 13, "couplings": True, "limits": True},
    "rings": {"seed": 14, "bodies": 3, "rings": True},
    "free and ball": {"seed": 15, "bodies": 2, "floating": True, "limits": True},
    "tendon limits": {"seed": 16, "bodies": 3, "routing": True, "tendon_limits": True},
}


def published_model(data_root, name):
    if name == "monkey":
        path = data_root / "musim/musculoskeletal_model/musculoskeletal_model.xml"
        return mujoco.MjModel.from_xml_path(str(path))
    if name == "mouse":
        xml = (data_root / "mouse/mouse_arm.xml").read_text()
        return mujoco.MjModel.from_xml_string(
            xml.replace("/mnt/lab/mouse_arm", f"{data_root}/mouse")
        )
    spec = mujoco.MjSpec.from_file(str(data_root / "models/mujoco_arm26.xml"))
    spec.compiler.LRopt.tolrange = 10  # MuJoCo 4's search for length ranges does not settle here
    return spec.compile()


def some_points(model):
    return [Point(0, (0.1, 0.2, 0.3)), Point(1), Point(model.nbody - 1, (0.01, -0.02, 0.005))]


def random_state(model, rng, envs=ENVS):
    kinds, joint = model.jnt_type[model.dof_jntid], mujoco.mjtJoint
    low, high = model.jnt_range[model.dof_jntid].T
    spread = np.where(np.isin(kinds, [int(joint.mjJNT_SLIDE), int(joint.mjJNT_FREE)]), 0.03, 0.5)
    low, high = np.where(low < high, (low, high), (-spread, spread))
    # Some joints start a little past their limits.
    travel = low + (high - low) * rng.uniform(-0.03, 1.03, (envs, model.nv))
    qpos = np.tile(model.qpos0, (envs, 1))
    qpos[:, model.jnt_qposadr[model.jnt_type >= int(joint.mjJNT_SLIDE)]] = 0
    for row, motion in zip(qpos, travel, strict=True):
        mujoco.mj_integratePos(model, row, motion, 1)
    qvel = spread * rng.normal(0, 2, travel.shape)
    state = PhysicsState(qpos, qvel, rng.uniform(0, 1, (envs, model.na)), np.zeros_like(qvel))
    return jax.tree.map(jnp.asarray, state)


def oracle_at(model, state, env):
    data = mujoco.MjData(model)
    data.qpos, data.qvel, data.act = (np.asarray(x)[env] for x in state[:3])
    return data


def assert_steps_match(model, *, loaded=(), tolerance=1e-4, envs=ENVS, start=None, effort=1):
    """Gives the most limits and contact rows that MuJoCo had at once."""
    rng = np.random.default_rng(0)
    start = start or random_state(model, rng, envs)
    ctrl = effort * rng.uniform(-0.2, 1.2, (HOLDS, envs, model.nu))
    loads = {body: rng.normal(0, [2, 2, 2, 0.2, 0.2, 0.2], (envs, 6)) for body in loaded}

    step = jax.jit(FusedPhysics(model, []).step, static_argnums=2)
    state, paths = start, []
    for held in ctrl:
        paths.append(jax.device_get(step(state, held, SUBSTEPS, loads)))
        state = jax.tree.map(lambda x: x[-1], paths[-1])
    path = jax.tree.map(lambda *parts: np.concatenate(parts), *paths)

    most_limits = 0
    for env in range(envs):
        data, rows = oracle_at(model, start, env), []
        for body, load in loads.items():
            data.xfrc_applied[body] = load[env]
        for data.ctrl in np.repeat(ctrl[:, env], SUBSTEPS, axis=0):
            mujoco.mj_step(model, data)
            rows.append((data.qpos.copy(), data.qvel.copy(), data.act.copy()))
            most_limits = max(most_limits, data.nefc - data.ne)
        qpos, qvel, act = map(np.array, zip(*rows, strict=True))
        np.testing.assert_allclose(path.qpos[:, env], qpos, rtol=0, atol=tolerance)
        np.testing.assert_allclose(path.qvel[:, env], qvel, rtol=0, atol=100 * tolerance)
        np.testing.assert_allclose(path.act[:, env], act, rtol=0, atol=tolerance / 10)
    return most_limits


def contact_forces(model, data):
    forces, wrench = np.zeros((model.nbody, 3)), np.zeros(6)
    for index, contact in enumerate(data.contact):
        mujoco.mj_contactForce(model, data, index, wrench)
        force = wrench[:3] @ contact.frame.reshape(3, 3)
        forces[model.geom_bodyid[contact.geom]] += -force, force
    return forces


def assert_readouts_match(model, state, tolerance=1e-5):
    points = some_points(model)
    ctrl = np.random.default_rng(0).uniform(-1, 2, (len(state.qpos), model.nu))
    readout = jax.device_get(jax.jit(FusedPhysics(model, points).read)(state, ctrl))
    rows = []
    for env, held in enumerate(ctrl):
        data = oracle_at(model, state, env)
        data.ctrl = held
        mujoco.mj_forward(model, data)
        positions = [data.xpos[b] + data.xmat[b].reshape(3, 3) @ offset for b, offset in points]
        jacobians = np.zeros((len(points), 3, model.nv))
        for point, position, jacobian in zip(points, positions, jacobians, strict=True):
            mujoco.mj_jac(model, data, jacobian, None, position, point.body)
        muscles = data.actuator_length, data.actuator_velocity, data.actuator_force
        touch = contact_forces(model, data)[[point.body for point in points]]
        rows.append((positions, jacobians @ data.qvel, *muscles, touch, data.qfrc_actuator))
    for name, expected in zip(readout._fields[:7], zip(*rows, strict=True), strict=True):
        atol = tolerance * np.abs(expected).max()
        np.testing.assert_allclose(getattr(readout, name), expected, 0, atol, err_msg=name)
    return readout


@pytest.mark.parametrize("name", ["monkey", "mouse", "arm26"])
def test_published_models_match_mujoco(data_root, name):
    model = published_model(data_root, name)
    most_limits = assert_steps_match(model)
    assert (most_limits > 0) == (name != "monkey")
    assert_readouts_match(model, random_state(model, np.random.default_rng(1), envs=64))


@pytest.mark.parametrize("name", RANDOM_MODELS)
def test_random_models_match_mujoco(name):
    model = random_model(**RANDOM_MODELS[name])
    most_limits = assert_steps_match(model)
    assert (most_limits > 1) == (model.jnt_limited.any() or model.tendon_limited.any())


def test_loads_match_mujoco():
    model = random_model(6)
    assert_steps_match(model, loaded=[0, 1, 2, model.nbody - 1], envs=19)


def test_double_precision_matches_mujoco_to_rounding():
    with jax.enable_x64():
        model = random_model(7, limits=True, routing=True, servos=True)
        assert_steps_match(model, loaded=[2], tolerance=1e-9)


def test_wraps_take_mujocos_route_in_any_pose():
    model = random_model(8, bodies=6, routing=True, servos=True)
    with jax.enable_x64():
        state = random_state(model, np.random.default_rng(0), envs=500)
        assert_readouts_match(model, state._replace(qpos=6 * state.qpos), tolerance=1e-9)


def test_paths_through_rings_take_mujocos_route_in_any_pose():
    model = random_model(17, bodies=4, rings=True)
    state = random_state(model, np.random.default_rng(0), envs=200)
    assert_readouts_match(model, state._replace(qpos=6 * state.qpos), tolerance=1e-4)


@pytest.mark.parametrize(
    "integrator", [pytest.param(name, marks=pytest.mark.long) for name in ("RK4", "implicitfast")]
)
def test_other_integrators_match_mujoco_with_every_feature(integrator):
    features = dict.fromkeys(["limits", "couplings", "tendon_limits", "floor"], True)
    features["floating"] = integrator != "RK4"  # the lone body below has RK4's rotations
    xml = random_xml(18, bodies=3, integrator=integrator, servos=True, **features)
    # MuJoCo's versions differ on implicitfast with a tendon that joins two branches.
    xml = re.sub(r'site1_\d(?="/><site site="swinging")', "site0_0", xml)
    with jax.enable_x64():
        model = mujoco.MjModel.from_xml_string(xml)
        assert_steps_match(model, loaded=[2], tolerance=1e-7)


@pytest.mark.parametrize("integrator", ["Euler", "RK4"])
def test_a_lone_body_tumbles_as_in_mujoco(integrator):
    geom = '<geom type="box" size="0.1 0.2 0.3" pos="0.1 0 0.05"/>'
    model = mujoco.MjModel.from_xml_string(f"""<mujoco><option integrator="{integrator}"/>
        <worldbody><body pos="30 0 0"><freejoint/>{geom}</body></worldbody></mujoco>""")
    # MuJoCo 4 adds a term of higher order to RK4's rotations.
    tolerance = 2e-5 if integrator == "RK4" and not mujoco.__version__.startswith("3.") else 1e-9
    with jax.enable_x64():
        start = random_state(model, np.random.default_rng(0))
        assert_steps_match(model, tolerance=tolerance, start=start._replace(qvel=100 * start.qvel))


def test_contacts_and_their_forces_match_mujoco():
    model = random_model(19, floating=True, floor=True)
    model.opt.gravity, model.opt.impratio = (0, 0, -9.81), 2
    # A contact's force jumps when it begins, so single precision could begin it a step apart.
    with jax.enable_x64():
        assert assert_steps_match(model, tolerance=1e-7) > 12
    readout = assert_readouts_match(model, random_state(model, np.random.default_rng(1), 64), 1e-3)
    assert readout.contact_force[:, [0, 2]].any(axis=(0, 2)).all()


def test_a_listed_pair_and_an_upright_capsule_match_mujoco():
    xml = """<mujoco><default><geom contype="0"/></default><worldbody>
        <body pos="0 0 0.29"><freejoint/><geom name="rod" type="capsule" size="0.1 0.2"/></body>
        <body><geom name="floor" type="plane" size="0 0 1"/></body></worldbody>
        <contact><pair geom1="rod" geom2="floor" friction="0.5 0.9" margin="0.01" gap="0.004"/>
        </contact></mujoco>"""
    model = mujoco.MjModel.from_xml_string(xml)
    with jax.enable_x64():
        start = random_state(model, np.random.default_rng(0))
        start = start._replace(qpos=start.qpos.at[0].set(model.qpos0))
        assert assert_steps_match(model, tolerance=1e-7, start=start) >= 4


def test_contacts_that_overflow_the_models_memory_are_not_lost_silently():
    balls = '<geom size="0.1"/>' * 100
    model = mujoco.MjModel.from_xml_string(f"""<mujoco><size memory="40K"/><worldbody>
        <geom type="plane" size="0 0 1"/><body pos="0 0 1"><freejoint/>{balls}</body>
        </worldbody></mujoco>""")
    with pytest.raises(MotorloopError, match="room for its contacts"):
        FusedPhysics(model, [])


def test_strength_mass_and_damping_act_as_edits_of_the_model():
    xml = random_xml(20, bodies=3, limits=True, servos=True)
    model, rng = mujoco.MjModel.from_xml_string(xml), np.random.default_rng(0)
    sizes = {"strength": model.nu, "mass": model.nbody, "damping": model.nv}
    factors = {name: rng.uniform(0.5, 2, (ENVS, size)) for name, size in sizes.items()}
    start, ctrl = random_state(model, rng), rng.uniform(0, 1, (ENVS, model.nu))
    physics = FusedPhysics(model, [])
    path, readout = physics.step(start, ctrl, 100, **factors), physics.read(start, ctrl, **factors)
    for env, (strength, mass, damping) in enumerate(zip(*factors.values(), strict=True)):
        edited = mujoco.MjModel.from_xml_string(xml)
        is_muscle = edited.actuator_gaintype == int(mujoco.mjtGain.mjGAIN_MUSCLE)
        edited.actuator_gainprm[is_muscle, 2:4] *= strength[is_muscle, None]
        for parameters in edited.actuator_gainprm, edited.actuator_biasprm:
            parameters[~is_muscle] *= strength[~is_muscle, None]
        edited.body_mass *= mass
        edited.body_inertia *= mass[:, None]
        edited.dof_damping *= damping
        data = oracle_at(edited, start, env)
        data.ctrl = ctrl[env]
        mujoco.mj_forward(edited, data)
        np.testing.assert_allclose(readout.muscle_force[env], data.actuator_force, atol=1e-3)
        mujoco.mj_step(edited, data, 100)
        np.testing.assert_allclose(path.qpos[-1, env], data.qpos, rtol=0, atol=1e-4)


def test_the_warm_start_does_not_change_the_result():
    model = random_model(**RANDOM_MODELS["couplings"])
    rng, physics = np.random.default_rng(0), FusedPhysics(model, [])
    state, ctrl = random_state(model, rng, 64), rng.uniform(0, 1, (64, model.nu))
    misled = state._replace(warmstart=rng.normal(0, 1e4, state.qvel.shape))
    np.testing.assert_array_equal(*(physics.step(s, ctrl, 1).qvel for s in (state, misled)))


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:Attaching a spec")
@pytest.mark.parametrize("name", ["myofinger", "myohand_r", "myoarm_r", "myolegs", "myotorso"])
def test_myo_sim_models_match_mujoco(name):
    model = pytest.importorskip("myo_sim").load_spec(name).compile()
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    rest = [np.tile(x, (ENVS, 1)) for x in (model.qpos0, *map(np.zeros, (model.nv, model.na)))]
    # Strong commands make the finger's step unstable, in MuJoCo too.
    assert_steps_match(model, start=PhysicsState(*map(jnp.asarray, (*rest, rest[1]))), effort=0.1)


@pytest.mark.parametrize(
    "features",
    [[], pytest.param(["couplings", "floating", "tendon_limits", "floor"], marks=pytest.mark.long)],
)
def test_the_plain_form_that_accelerators_run_matches_mujoco(features, without_simd):
    model = random_model(24, bodies=3, limits=True, **dict.fromkeys(features, True))
    with jax.enable_x64(), pytest.warns(NoSimdWarning):
        assert_steps_match(model, loaded=[2], tolerance=1e-7, envs=2)


def test_accelerators_get_no_custom_call():
    features = dict.fromkeys(["limits", "rings", "routing", "couplings", "floating", "floor"], True)
    model = random_model(25, bodies=3, **features)
    physics, state = FusedPhysics(model, []), random_state(model, np.random.default_rng(0))
    step = jax.jit(lambda ctrl: physics.step(state, ctrl, 2))
    text = step.trace(np.zeros((ENVS, model.nu))).lower(lowering_platforms=("cuda",)).as_text()
    assert "stablehlo.atan2" in text and "custom_call" not in text


def test_disabled_features_match_mujoco():
    flags = '<flag gravity="disable" eulerdamp="disable" limit="disable"/>'
    xml = random_xml(9, limits=True).replace("<default>", f"<option>{flags}</option><default>")
    assert assert_steps_match(mujoco.MjModel.from_xml_string(xml)) == 0


def test_a_pendulum_without_actuators_matches_mujoco():
    body = '<body><joint axis="0 1 0"/><geom size="0.05" pos="0.1 0 -0.3"/></body>'
    model = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{body}</worldbody></mujoco>")
    assert_steps_match(model)
    readout = FusedPhysics(model, []).read(
        random_state(model, np.random.default_rng(0)), np.zeros((ENVS, 0))
    )
    assert readout.point_position.shape == (ENVS, 0, 3)
    assert readout.muscle_force.shape == (ENVS, 0)


def test_vmap_matches_a_loop_and_a_diverged_environment_stays_apart():
    model = random_model(10, bodies=3, limits=True)
    physics = FusedPhysics(model, [])
    rng = np.random.default_rng(0)
    state, ctrl = random_state(model, rng), rng.uniform(0, 1, (3, ENVS, model.nu))
    step = jax.jit(lambda state, ctrl: physics.step(state, ctrl, 5).qpos)
    expected = np.array([step(state, held) for held in ctrl])

    diverged = state._replace(qvel=state.qvel.at[0].set(np.nan))
    mapped = np.asarray(jax.vmap(step, in_axes=(None, 0))(diverged, ctrl))
    assert np.isnan(mapped[:, :, 0]).all()
    np.testing.assert_allclose(mapped[:, :, 1:], expected[:, :, 1:], atol=1e-6)


def check_sharding():
    model = random_model(11, bodies=3)
    physics = FusedPhysics(model, some_points(model))
    rng = np.random.default_rng(0)
    inputs = random_state(model, rng), jnp.asarray(rng.uniform(0, 1, (ENVS, model.nu)))

    def step(state, ctrl):
        state = jax.tree.map(lambda x: x[-1], physics.step(state, ctrl, 5))
        return physics.read(state, ctrl).point_velocity

    expected = jax.jit(step)(*inputs)
    mesh, by_env = jax.sharding.Mesh(jax.devices(), "envs"), jax.P("envs")
    sharded = jax.device_put(inputs, jax.NamedSharding(mesh, by_env))
    for version in step, jax.shard_map(step, mesh=mesh, in_specs=by_env, out_specs=by_env):
        compiled = jax.jit(version).lower(*sharded).compile()
        result = compiled(*sharded)
        np.testing.assert_allclose(result, expected, atol=1e-5)
        assert result.addressable_shards[0].data.shape[0] == ENVS // 4
        assert "all-gather" not in compiled.as_text()


@pytest.mark.long
def test_sharded_environments_stay_on_their_devices():
    # The number of devices is fixed when JAX starts, so this needs a process of its own.
    code = "from tests.mjx_envs.physics.test_fused import check_sharding; check_sharding()"
    devices = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    repository = Path(__file__).parents[3]
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | devices, cwd=repository, check=True
    )
