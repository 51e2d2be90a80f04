import itertools
from importlib.resources import files

import mujoco
import numpy as np
import pytest
from mujoco import rollout
from scipy.optimize import nnls

from mjx_envs.tasks.tracking.synthetic import centre_out, cycling

CENTER = (0.0, 0.25, 0.0)
PLANE = ((1, 0, 0), (0, 1, 0))
WORKSPACE_RADIUS = 0.06
UPPER_ARM, ELBOW_TO_HAND = 0.144, 0.206

# The published figures; docs/primate-arm.md gives their sources.
BODY_MASS = 7.9
SEGMENTS = {  # length; share of body mass; centre of mass and radius of gyration, in lengths
    "upper_arm": (UPPER_ARM, 0.036, 0.49, 0.249),
    "forearm": (1.07 * UPPER_ARM, 0.024, 0.44, 0.261),
    "palm": (0.72 * UPPER_ARM, 0.008, 0.40, 0.251),
}
MUSCLES = {  # moment arms at shoulder and elbow, cm; optimal length, cm; cross-section, cm²
    "shoulder_flexor": ((2, 0), 7.32, 7.6 + 1.9),
    "shoulder_extensor": ((-2, 0), 3.26, 2.0 + 5.2),
    "elbow_flexor": ((0, 2), 6.40, 3.7 + 1.7 + 1.5),
    "elbow_extensor": ((0, -2), 4.26, 7.7 + 4.4),
    "biarticular_flexor": ((1.5, 2), 5.95, 4.6 + 2.6),
    "biarticular_extensor": ((-2, -1.5), 4.04, 1.4 + 10.4),
}
MOMENT_ARMS = np.array([arms for arms, _, _ in MUSCLES.values()]) / 100
NEWTONS_PER_CM2 = 22.5

SANE_DEGREES = np.array([[-65, 135], [0, 180]])


@pytest.fixture(scope="module")
def model():
    return mujoco.MjModel.from_xml_path(
        str(files("mjx_envs.bodies") / "models" / "primate_arm.xml")
    )


def posed(model, qpos):
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_forward(model, data)
    return data


def joint_angles(hand):
    """Two-link inverse kinematics, [..., 2 or 3] to [..., 2]."""
    x, y = hand[..., 0], hand[..., 1]
    elbow = np.arccos(
        (x**2 + y**2 - UPPER_ARM**2 - ELBOW_TO_HAND**2) / (2 * UPPER_ARM * ELBOW_TO_HAND)
    )
    bend = np.arctan2(ELBOW_TO_HAND * np.sin(elbow), UPPER_ARM + ELBOW_TO_HAND * np.cos(elbow))
    return np.stack([np.arctan2(y, x) - bend, elbow], axis=-1)


def workspace_poses():
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    rim = WORKSPACE_RADIUS * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    return joint_angles(CENTER[:2] + np.concatenate([rim, rim / 2]))


def poses_over_joint_ranges(model):
    return np.array(list(itertools.product(*np.linspace(*model.jnt_range.T, 9).T)))


def moment_arms(model, qpos, step=1e-6):
    """[muscles, joints]; positive where a muscle shortens as the joint flexes."""
    length = posed(model, qpos).actuator_length
    shifted = [posed(model, qpos + shift).actuator_length for shift in step * np.eye(2)]
    return (length - shifted).T / step


def optimal_lengths(model):
    return np.ptp(model.actuator_lengthrange, axis=1) / np.ptp(
        model.actuator_gainprm[:, :2], axis=1
    )


def needed_activations(model, hand, rate):
    """Small activations whose torques match inverse dynamics, and fall no faster than muscle's."""
    qpos = joint_angles(hand)
    qvel = np.gradient(qpos, axis=0) * rate
    qacc = np.gradient(qvel, axis=0) * rate
    data = mujoco.MjData(model)

    def torque(activation):
        data.act = activation
        mujoco.mj_fwdActuation(model, data)
        return data.qfrc_actuator.copy()

    activation, history = np.zeros(model.nu), []
    for row in range(2, len(hand) - 2):
        data.qpos, data.qvel, data.qacc = qpos[row], qvel[row], qacc[row]
        mujoco.mj_inverse(model, data)
        passive = torque(np.zeros(model.nu))
        gains = np.stack([torque(unit) - passive for unit in np.eye(model.nu)], axis=1)
        torque(activation)  # with no command, so that act_dot is the fastest possible fall
        floor = activation + data.act_dot / rate
        effort = 1e-2
        extra, _ = nnls(
            np.vstack([gains, effort * np.eye(model.nu)]),
            np.r_[data.qfrc_inverse - passive - gains @ floor, -effort * floor],
        )
        activation = floor + extra
        np.testing.assert_allclose(torque(activation), data.qfrc_inverse, atol=1e-3)
        history.append(activation)
    return np.array(history)


def simulate(model, commands, nudge=0.0):
    """Joint angles [runs, steps, 2] from the drawn pose, at rest."""
    start = np.r_[0, model.qpos0 + nudge, np.zeros(model.nv + model.na)]
    states, _ = rollout.rollout(model, mujoco.MjData(model), start, commands)
    return states[..., 1:3]


def assert_sane(qpos):
    degrees = np.degrees(qpos).reshape(-1, 2)
    np.testing.assert_array_less(SANE_DEGREES[:, 0], degrees.min(axis=0))
    np.testing.assert_array_less(degrees.max(axis=0), SANE_DEGREES[:, 1])
    assert np.isfinite(degrees).all()


def test_needs_no_constraint_solver_and_no_wrapping(model):
    assert not model.jnt_limited.any() and not model.tendon_limited.any()
    assert not model.geom_contype.any() and not model.geom_conaffinity.any()
    assert (model.wrap_type == mujoco.mjtWrap.mjWRAP_SITE).all()
    assert (model.actuator_ctrlrange == [0, 1]).all()
    assert model.opt.integrator == mujoco.mjtIntegrator.mjINT_EULER
    assert model.opt.timestep == 0.002


def test_is_drawn_at_the_workspace_centre_under_its_camera(model):
    data = posed(model, model.qpos0)
    np.testing.assert_allclose(data.site("hand").xpos, CENTER, atol=0.002)
    np.testing.assert_allclose(data.camera("top").xmat.reshape(3, 3), np.eye(3), atol=1e-9)


def test_joint_angles_are_those_of_a_two_link_arm(model):
    for qpos in workspace_poses():
        hand = posed(model, qpos).site("hand").xpos
        np.testing.assert_allclose(joint_angles(hand), qpos, atol=1e-6)
        assert (model.jnt_range[:, 0] < qpos).all() and (qpos < model.jnt_range[:, 1]).all()


@pytest.mark.parametrize("name", SEGMENTS)
def test_segment_has_its_published_inertia(model, name):
    length, share, centre, gyration = SEGMENTS[name]
    body, mass = model.body(name), share * BODY_MASS
    assert body.mass[0] == pytest.approx(mass, rel=0.005)
    assert body.ipos[0] == pytest.approx(centre * length, rel=0.005)
    assert body.inertia[2] == pytest.approx(mass * (gyration * length) ** 2, rel=0.005)


@pytest.mark.parametrize("name", MUSCLES)
def test_muscle_has_its_published_figures(model, name):
    arms, optimal_length, area = MUSCLES[name]
    muscle = model.actuator(name)
    assert 100 * moment_arms(model, model.qpos0)[muscle.id] == pytest.approx(arms, abs=0.01)
    assert 100 * optimal_lengths(model)[muscle.id] == pytest.approx(optimal_length, rel=0.005)
    assert muscle.gainprm[2] == pytest.approx(NEWTONS_PER_CM2 * area, abs=0.6)


def test_moment_arms_keep_their_sign_over_the_joint_ranges(model):
    for qpos in poses_over_joint_ranges(model):
        assert (np.sign(moment_arms(model, qpos).round(6)) == np.sign(MOMENT_ARMS)).all()


def test_length_ranges_span_the_joint_ranges(model):
    lengths = np.array([posed(model, q).actuator_length for q in poses_over_joint_ranges(model)])
    low, high = model.actuator_lengthrange.T
    for margin in (lengths.min(axis=0) - low, high - lengths.max(axis=0)):
        assert ((margin >= 0) & (margin < 2e-4)).all()


def test_muscles_are_effective_and_slack_over_the_workspace(model):
    peak_force = model.actuator_gainprm[:, 2]
    for qpos in workspace_poses():
        assert (abs(moment_arms(model, qpos)) >= 0.75 * abs(MOMENT_ARMS)).all()
        data = posed(model, qpos)
        passive = -data.actuator_force / peak_force
        data.act = 1
        mujoco.mj_forward(model, data)
        assert passive.max() < 0.1
        assert (-data.actuator_force / peak_force - passive).min() > 0.35


@pytest.mark.parametrize(("hz", "limit"), [(0.5, 0.06), (1, 0.09), (2, 0.25)])
@pytest.mark.parametrize("axes", [PLANE, PLANE[::-1]], ids=["anticlockwise", "clockwise"])
def test_cycles_with_moderate_activation(model, axes, hz, limit):
    cycle = cycling("hand", CENTER, axes, 0.04, [hz], []).conditions[0].markers
    hand = np.tile(cycle.values[:, 0], (2, 1))
    assert needed_activations(model, hand, cycle.rate).max() < limit


@pytest.mark.parametrize("degrees", range(0, 360, 45))
def test_reaches_with_moderate_activation(model, degrees):
    reach = centre_out("hand", CENTER, PLANE, 0.06, 0.4, 0.1, [degrees], []).conditions[0].markers
    assert needed_activations(model, reach.values[:, 0], reach.rate).max() < 0.15


@pytest.mark.parametrize("hold", [1, 5, 25, 75, 150, 500])
@pytest.mark.parametrize("shape", [np.asarray, np.round], ids=["uniform", "bang-bang"])
def test_random_commands_are_sane_and_not_chaotic(model, shape, hold):
    draws = np.random.default_rng(hold).random((6, 1500 // hold, model.nu))
    commands = np.repeat(shape(draws), hold, axis=1)
    qpos = simulate(model, commands)
    assert_sane(qpos)
    assert abs(simulate(model, commands, nudge=1e-6) - qpos).max() < 1e-5


def test_every_sustained_full_command_settles(model):
    patterns = np.array(list(itertools.product([0.0, 1.0], repeat=model.nu)))
    qpos = simulate(model, np.repeat(patterns[:, None], 1500, axis=1))
    assert_sane(qpos)
    assert abs(np.diff(qpos[:, -50:], axis=1)).max() < 0.05 * model.opt.timestep


def test_cannot_be_pumped_into_a_spin(model):
    """Exciting each muscle while it shortens feeds in as much energy as the muscles can."""
    data = posed(model, model.qpos0)
    data.qvel = (5, 5)
    qpos = []
    for _ in range(3000):
        data.ctrl = data.actuator_velocity < 0
        mujoco.mj_step(model, data)
        qpos.append(data.qpos.copy())
    assert_sane(np.array(qpos))
