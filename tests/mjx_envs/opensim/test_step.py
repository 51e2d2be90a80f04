"""The fused step on OpenSim's bodies, held to OpenSim and to finite differences."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

from mjx_envs.bodies.alteration import scaled
from mjx_envs.bodies.anatomy import Sphere
from mjx_envs.bodies.effort import passive_torques
from mjx_envs.bodies.locks import with_locks
from mjx_envs.bodies.model import load_model
from mjx_envs.bodies.osim.editing import with_spheres
from mjx_envs.bodies.points import Point, find_point
from mjx_envs.bodies.shown import Shown
from mjx_envs.physics.base import JOINTS
from mjx_envs.physics.fused import FusedPhysics
from mjx_envs.physics.simd import NoSimdWarning
from tests.mjx_envs.physics.conftest import without_simd  # noqa: F401

opensim = pytest.importorskip("opensim", reason="needs the opensim extra")

from tests.mjx_envs.opensim import synthetic  # noqa: E402
from tests.mjx_envs.opensim.oracle import Oracle, side_by_side, state_of  # noqa: E402

HEEL = Sphere("heel", "shank", (0, -0.4, 0), 0.04)
TINY_STEP = 1e-7


def accelerations(model, physics, state, ctrl):
    after = physics.step(state, ctrl[None], 1)
    return Shown(model).of(np.asarray(after.qvel[0, 0] - state.qvel[0])) / model.opt.timestep


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.long) for s in (1, 2))])
def test_a_random_skeleton_moves_as_opensims(tmp_path, seed):
    path, rng = synthetic.tangle(tmp_path / "tangle.osim", seed), np.random.default_rng(seed)
    oracle, model = Oracle(path), load_model(path).with_timestep(TINY_STEP).model
    shown, tip = Shown(model), find_point(model, "tip")
    # OpenSim's speeds of a ball are not its angles' rates, so balls start at rest, unchecked.
    is_rate = np.array([not is_of_a_ball(name) for name in shown.names])
    oracle.command([0.7])
    with jax.enable_x64():
        physics = FusedPhysics(model, [tip])
        for _ in range(4):
            moved, speeds = rng.normal(0, 0.5, (2, len(is_rate)))
            state = state_of(model, shown.of(model.qpos0) + moved, 4 * speeds * is_rate)
            oracle.pose(*(shown.of(np.asarray(x[0])) for x in state[:2]))
            data = mujoco.MjData(model)
            data.qpos = state.qpos[0]
            mujoco.mj_kinematics(model, data)
            wanted = oracle.place(model.body(tip.body).name, tip.offset)
            np.testing.assert_allclose(data.site("tip").xpos, wanted, atol=1e-9)
            found = accelerations(model, physics, state, np.array([0.7]))
            np.testing.assert_allclose(found[is_rate], oracle.accelerations()[is_rate], 1e-3, 1e-3)
    limit = opensim.CoordinateLimitForce.safeDownCast(oracle.model.getForceSet().get(0))
    data.qvel = state.qvel[0]
    torque = passive_torques(model, data)[model.joint("bend").id]
    assert torque and torque == pytest.approx(limit.calcLimitForce(oracle.state))


def is_of_a_ball(name):
    return name.startswith(("Ball", "Free_coord_0", "Free_coord_1", "Free_coord_2"))


def test_a_second_of_swinging_stays_within_a_degree(leg):
    model = leg[1].model
    commands = np.random.default_rng(0).uniform(0.05, 0.4, (5, model.nu))
    physics, start = FusedPhysics(model, []), np.array([0.6, -0.8])
    ours, theirs = np.degrees(side_by_side(Oracle(leg[0]), model, physics, start, commands))
    assert np.abs(ours - theirs).max() < 1 and np.ptp(theirs, axis=0).min() > 20


@pytest.mark.long
def test_read_outs_are_opensims_while_it_moves(leg):
    oracle, model, ctrl = Oracle(leg[0]), leg[1].with_timestep(2e-4).model, np.full(5, 0.3)
    physics, shown = FusedPhysics(model, []), Shown(model)
    oracle.command(ctrl)
    oracle.pose([0.6, -0.8])
    oracle.settled(np.full(5, 0.01))
    path = physics.step(state_of(model, np.array([0.6, -0.8])), ctrl[None], 750)
    readout = physics.read(jax.tree.map(lambda x: x[-1], path), ctrl[None])
    oracle.simulate([0.15])
    oracle.model.realizeDynamics(oracle.state)
    for field, method, tolerance in (
        (readout.fibre_length, "getFiberLength", 1e-3),
        (readout.fibre_velocity, "getFiberVelocity", 0.01),
        (readout.active_force, "getActiveFiberForce", 6),
        (-readout.muscle_force, "getActuation", 6),
    ):
        wanted = [getattr(muscle, method)(oracle.state) for muscle in oracle.muscles]
        np.testing.assert_allclose(field[0], wanted, atol=tolerance)
    moments = wanted @ oracle.arms(np.ones((5, 2), bool))
    np.testing.assert_allclose(shown.of(readout.joint_moment[0]), moments, atol=0.3)


def standing(leg):
    """With its heel on the floor, and a way to step it under everything that can vary."""
    model = with_spheres(leg[1], [HEEL]).model
    physics, rng = FusedPhysics(model, [Point(model.body("shank").id)]), np.random.default_rng(0)
    start = state_of(model, np.array([0.2, -0.4]), np.array([0.5, -1.0]))
    given = {
        "ctrl": rng.uniform(0.1, 0.6, (1, model.nu)),
        "qpos": np.asarray(start.qpos),
        "act": rng.uniform(0.05, 0.3, (1, model.na)),
        "strength": rng.uniform(0.5, 1.5, (1, model.nu)),
        "mass": rng.uniform(0.5, 1.5, (1, model.nbody)),
        "push": rng.normal(0, 5, (1, 6)),
        "torque": rng.normal(0, 1, (1, model.nv)),
    }

    def outcome(x):
        loads, factors = (
            {2: x["push"], JOINTS: x["torque"]},
            {k: x[k] for k in ("strength", "mass")},
        )
        state = start._replace(qpos=x["qpos"], act=x["act"])
        end = jax.tree.map(lambda y: y[-1], physics.step(state, x["ctrl"], 20, loads, **factors))
        readout = physics.read(end, x["ctrl"], **factors)
        forces = readout.contact_force.sum() + readout.muscle_force.sum()
        return jnp.sin(end.qvel).sum() + end.act.sum() + 0.01 * forces

    return outcome, given


def test_gradients_match_finite_differences(leg):
    with jax.enable_x64():
        outcome, given = standing(leg)
        both, rng = jax.jit(jax.value_and_grad(outcome)), np.random.default_rng(1)
        _, gradient = both(given)
        for key, value in given.items():
            nudge = 1e-7 * rng.normal(size=value.shape)
            above, below = (both(given | {key: value + sign * nudge})[0] for sign in (1, -1))
            assert abs(above - below) > 1e-12, key
            found = (gradient[key] * nudge).sum()
            np.testing.assert_allclose(found, (above - below) / 2, 1e-4, err_msg=key)


@pytest.mark.long
def test_plain_jax_agrees_with_compiled_code(leg, request):
    outcome, given = standing(leg)
    compiled = jax.jit(jax.value_and_grad(outcome))(given)
    request.getfixturevalue("without_simd")
    with pytest.warns(NoSimdWarning):
        plain = jax.jit(jax.value_and_grad(standing(leg)[0]))(given)
    for ours, theirs in zip(*map(jax.tree.leaves, (plain, compiled)), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3 * np.abs(theirs).max())


@pytest.mark.long
def test_factors_equal_a_changed_model_and_a_lock_holds(leg):
    model = with_locks(leg[1], ["hip"]).model
    start, ctrl = state_of(model, np.array([0.2, -0.4])), np.full((1, model.nu), 0.3)
    changed = scaled(scaled(model, "strength", 0.5), "mass", 2)
    theirs = FusedPhysics(changed, []).step(start, ctrl, 100).qpos
    ours = FusedPhysics(model, []).step(start, ctrl, 100, strength=0.5, mass=2.0).qpos
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
    hip, knee = np.ptp(Shown(model).of(np.asarray(ours[:, 0])), axis=0)
    assert hip == 0 and knee > 0.02


@pytest.mark.long
@pytest.mark.parametrize("sudden", [False, True])
def test_a_sphere_meets_opensims_force_and_lands_as_it_does(tmp_path, sudden):
    path, rng = synthetic.ball(tmp_path / "ball.osim", sudden), np.random.default_rng(0)
    oracle, loaded, ctrl = Oracle(path), load_model(path), np.zeros(1)
    assert any("smooth form" in notice for notice in loaded.notices) == sudden
    model = loaded.with_timestep(TINY_STEP).model
    with jax.enable_x64():
        physics = FusedPhysics(model, [Point(1)])
        for _ in range(10):
            qpos, qvel = rng.normal((0, 0, 0.065), (0.1, 0.02, 0.002)), rng.normal(0, 0.08, 3)
            oracle.pose(qpos, qvel)
            state, wanted = state_of(model, qpos, qvel), oracle.accelerations()
            found = accelerations(model, physics, state, ctrl)
            np.testing.assert_allclose(found, wanted, 0.01 if sudden else 1e-3, 0.05)
            force = physics.read(state, ctrl[None]).contact_force[0, 0]
            assert force[1] > 50
    start = state_of(loaded.model, np.array([0, 0, 0.15]))
    oracle.pose([0, 0, 0.15])
    fall = FusedPhysics(loaded.model, []).step(start, ctrl[None], 100).qpos[-1, 0]
    np.testing.assert_allclose(Shown(model).of(fall)[1:], oracle.simulate([0.2])[0, 1:], atol=0.003)
    off = load_model(path, contacts=False).model
    assert FusedPhysics(off, []).step(start, ctrl[None], 100).qpos[-1, 0, 1] < -0.04


@pytest.mark.long
def test_rajagopal_lands_on_its_own_spheres_with_opensims_forces(data_root, tmp_path):
    folder = data_root / "opensim" / "rajagopal_walk"
    stem, osim = (
        str(folder / "subject_walk_scaled"),
        opensim.Model(str(folder / "subject_walk_scaled.osim")),
    )
    shapes = opensim.ContactGeometrySet(f"{stem}_ContactGeometrySet.xml")
    forces = opensim.ForceSet(f"{stem}_ContactForceSet.xml")
    for index in range(shapes.getSize()):
        osim.addContactGeometry(shapes.get(index).clone())
    for index in range(forces.getSize()):
        osim.addComponent(forces.get(index).clone())
    path = synthetic.saved(osim, tmp_path / "feet.osim")
    oracle, model = Oracle(path), load_model(path).model
    feet = [Point(model.body(f"{b}_{side}").id) for side in "rl" for b in ("calcn", "toes")]
    physics, shown, rng = FusedPhysics(model, feet), Shown(model), np.random.default_rng(0)
    qpos = shown.of(model.qpos0).copy()
    qpos[shown.names.index("pelvis_ty")] = 1.05
    ctrl = rng.uniform(0, 1, (1, model.nu)) * (model.actuator_actnum > 0)
    fall = physics.step(state_of(model, qpos), ctrl, 200)
    assert np.abs(fall.qvel).max() < 100
    pushes = physics.read(
        jax.tree.map(lambda x: x[:, 0], fall), np.repeat(ctrl, 200, 0)
    ).contact_force
    row = int(pushes[..., 1].sum(1).argmax())
    oracle.pose(*(shown.of(np.asarray(x[row, 0])) for x in fall[:2]))
    oracle.model.realizeDynamics(oracle.state)
    contacts = map(
        opensim.SmoothSphereHalfSpaceForce.safeDownCast, oracle.model.getComponentsList()
    )
    wanted = sum(c.getSphereForce(oracle.state).get(1).to_numpy() for c in contacts if c)
    assert wanted[1] > 500
    np.testing.assert_allclose(pushes[row].sum(0), wanted, atol=0.5)
