"""Prescribed joints and measured loads, against equations of motion that SciPy integrates."""

from dataclasses import replace

import jax
import mujoco
import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

from mjx_envs.bodies.effort import Effort
from mjx_envs.bodies.prescribed_joints import prescribed_joints, with_heavy_joints
from mjx_envs.bodies.prescribing import with_prescribed
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Condition, Load, Movements, Signal, load_values
from tests.mjx_envs.driven import driven_task, loaded, rollout, states

LONG = pytest.mark.long
BACKENDS = ["mujoco", pytest.param("fused", marks=LONG), pytest.param("mjx", marks=LONG)]
RATE, PERIOD, G = 100.0, 0.01, 9.81
MASS, LENGTH, INERTIA = 2.0, 0.4, 2.0 * 0.4**2 + 0.01
TIME = np.arange(100) / RATE
# The cart's limit and spring are in its way, and must do nothing.
CART = """<mujoco><option timestep="0.002" integrator="{}"/><worldbody><body name="cart">
  <joint name="rail" type="slide" axis="1 0 0" range="-0.05 0.05" stiffness="500" damping="5"/>
  <inertial pos="0 0 0" mass="0.5" diaginertia="0.01 0.01 0.01"/>
  <body name="bob"><joint name="swing" axis="0 -1 0"/><site name="tip" pos="0 0 -0.4"/>
    <inertial pos="0 0 -0.4" mass="2" diaginertia="0.01 0.01 0.01"/></body></body></worldbody>
<actuator><motor joint="swing"/></actuator></mujoco>"""


def cart(time, derivative=0):
    """It begins in motion."""
    return 0.15 * (2 * np.pi) ** derivative * np.sin(2 * np.pi * time + derivative * np.pi / 2)


def recorded(qpos, levers, **signals):
    markers = Signal(np.zeros((len(qpos), 1, 3)), RATE)
    condition = Condition("trial", "train", markers, angles=Signal(qpos, RATE), **signals)
    return Movements(("tip",), np.ones((1, 3), bool), (condition,), np.array(levers, float))


def on_a_cart(backend="mujoco", integrator="Euler", path=cart, **settings):
    model = loaded(CART.format(integrator), ["rail"]).model
    return driven_task(
        model, recorded(np.c_[path(TIME), 0.3 + 0 * TIME], [0, 1]), backend, **settings
    )


def swing(steps, torque, pace=1.0):
    """The pendulum's angle after each command, given the `torque` at a time and an angle."""

    def rates(time, state):
        shaking = pace**2 * cart(pace * time, 2) * np.cos(state[0])
        pull = -MASS * LENGTH * (G * np.sin(state[0]) + shaking)
        return state[1], (pull + torque(time, state[0])) / INERTIA

    times = PERIOD * np.arange(1, steps + 1)
    return times, solve_ivp(rates, (0, times[-1]), [0.3, 0], t_eval=times, rtol=1e-9, atol=1e-9).y[
        0
    ]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("integrator", "tolerance"),
    [
        ("Euler", 2e-3),
        pytest.param("RK4", 5e-4, marks=LONG),
        pytest.param("implicitfast", 2e-3, marks=LONG),
    ],
)
def test_a_pendulum_on_a_prescribed_cart_obeys_its_equation(backend, integrator, tolerance):
    found = rollout(on_a_cart(backend, integrator), np.full((95, 1), 0.5))
    times, angle = swing(95, lambda *_: 0.5)
    np.testing.assert_allclose(found.qpos[:, 0], cart(times), atol=2e-5)
    np.testing.assert_allclose(found.qpos[:, 1], angle, atol=tolerance)
    assert np.ptp(angle) > 1


@pytest.mark.parametrize(
    ("settings", "slowing", "pace"),
    [
        ({"loop": True, "playback": 1.25}, 2.0, 0.625),
        pytest.param({"loop": True}, None, 1, marks=LONG),
    ],
)
def test_loops_playback_and_slowed_episodes_change_the_accelerations(settings, slowing, pace):
    task = on_a_cart(integrator="RK4", **settings)
    found = rollout(task, np.zeros((200, 1)), slowing=slowing)
    times, angle = swing(200, lambda *_: 0, pace)
    np.testing.assert_allclose(found.qpos[:, 0], cart(pace * times), atol=3e-5)
    np.testing.assert_allclose(found.qpos[:, 1], angle, atol=3e-3)


@LONG
def test_a_prescribed_joint_waits_through_the_hold():
    def from_rest(time):
        return 0.1 * (1 - np.cos(2 * np.pi * time))

    found = rollout(on_a_cart(path=from_rest, hold=0.1), np.zeros((60, 1)))
    wanted = from_rest(np.maximum(PERIOD * np.arange(1, 61) - 0.1, 0))
    np.testing.assert_allclose(found.qpos[:, 0], wanted, atol=2e-5)


def pushed(backend, in_recorded_pose=False, integrator="RK4"):
    """By a force at a fixed place, and one that turns with the pendulum."""
    ones = np.ones((len(TIME), 1))
    fixed = load_values(np.outer(TIME, [4, 0, 2]), ones * [0.1, 0, -0.3], ones * [0, -0.2, 0])
    turning = load_values(ones * [1.5, 0, 0], ones * [0, 0, -0.2], ones * [0, 0, 0])
    loads = Signal(np.stack([fixed, turning], 1), RATE)
    movements = recorded(np.c_[cart(TIME), 0.3 * ones], [0, 1], loads=loads)
    movements = replace(movements, loads=(Load("bob"), Load("bob", "bob", "bob")))
    model = loaded(CART.format(integrator), ["rail"]).model
    return driven_task(model, movements, backend, in_recorded_pose)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("in_recorded_pose", [False, pytest.param(True, marks=LONG)])
def test_loads_act_in_their_frames(backend, in_recorded_pose):
    def torque(time, _):
        return (0.1 - cart(time)) * 2 * time + 0.3 * 4 * time + 0.2 + 0.2 * 1.5

    found = rollout(pushed(backend, in_recorded_pose), np.zeros((95, 1)))
    angle = swing(95, torque)[1]
    np.testing.assert_allclose(found.qpos[:, 1], angle, atol=1e-3)
    assert np.abs(angle - swing(95, lambda *_: 0)[1]).max() > 0.1


@LONG
def test_the_gradient_through_a_driven_body_is_that_of_finite_differences():
    task = pushed("fused", integrator="Euler")
    angle = jax.jit(lambda ctrl: states(task, ctrl).qpos[-1, 1])
    ctrl, direction = np.random.default_rng(0).normal(size=(2, 40, 1)).astype(np.float32)
    direction += 1
    slope = np.sum(jax.jit(jax.grad(angle))(ctrl) * direction)
    expected = (angle(ctrl + 0.05 * direction) - angle(ctrl - 0.05 * direction)) / 0.1
    assert abs(expected) > 0.05 and float(slope) == pytest.approx(float(expected), rel=2e-3)


FREE = """<mujoco><option timestep="0.002" integrator="RK4"/><worldbody><body name="base">
  <freejoint name="root"/><inertial pos="0 0.1 0" mass="1" diaginertia="0.01 0.02 0.02"/>
  <body name="bead"><joint name="wire" type="slide" axis="1 0 0" stiffness="60"/><site name="tip"/>
    <inertial pos="0 0 0" mass="2" diaginertia="0.01 0.01 0.01"/></body></body></worldbody>
<actuator><motor joint="wire"/></actuator></mujoco>"""


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_bead_on_a_tumbling_wire_feels_the_free_joint(backend):
    def turn(time):
        return Rotation.from_euler("ZY", np.stack([4 * time, 0.5 * np.sin(5 * time)], -1))

    def place(time):
        return np.multiply.outer(cart(time), [1, 0.5, -0.3])

    def rates(time, state):
        before, along, after = turn(time + np.array([-1e-4, 0, 1e-4])).apply([1, 0, 0])
        whirling = np.sum(((after - before) / 2e-4) ** 2)
        felt = np.array([0, 0, -G]) - cart(time, 2) * np.array([1, 0.5, -0.3])
        return state[1], felt @ along + (whirling - 60 / 2) * state[0]

    # Some of the quaternions are negated, as a fit may leave them.
    turns = turn(TIME).as_quat(canonical=True, scalar_first=True)
    movements = recorded(np.c_[place(TIME), turns, 0.1 + 0 * TIME], [0] * 7 + [1])
    task = driven_task(loaded(FREE, ["root"]).model, movements, backend)
    found, times = rollout(task, np.zeros((95, 1))).qpos, PERIOD * np.arange(1, 96)
    bead = solve_ivp(rates, (0, times[-1]), [0.1, 0], t_eval=times, rtol=1e-8, atol=1e-8).y[0]
    np.testing.assert_allclose(found[:, :3], place(times), atol=2e-5)
    off = Rotation.from_quat(found[:, 3:7], scalar_first=True) * turn(times).inv()
    assert off.magnitude().max() < 2e-4
    np.testing.assert_allclose(found[:, 7], bead, atol=5e-4)


MUSCLED = """<mujoco><default><geom size="0.05" pos="0.3 0 0" contype="0"/><joint range="-60 60"/>
</default><worldbody><body name="a"><joint name="hip"/><geom/>
  <body name="b" pos="0.3 0 0"><joint name="knee"/><geom/><site name="tip" pos="0.3 0 0"/>
    <body pos="0.3 0 0"><joint name="cap"/><geom/></body></body></body></worldbody>
<equality><joint joint1="cap" joint2="knee" polycoef="0 0.5 0 0 0"/></equality>
<actuator><muscle joint="hip" gear="0.03"/><muscle joint="knee" gear="0.03"/></actuator></mujoco>"""


def test_muscles_keep_the_forces_that_mujoco_derived_from_the_inertia():
    forces = []
    for model in (loaded(MUSCLED).model, with_heavy_joints(loaded(MUSCLED, ["HIP"]).model)):
        data = mujoco.MjData(model)
        data.qpos, data.act = [0.3, 0.2, 0.1], 0.5
        mujoco.mj_forward(model, data)
        forces.append(data.actuator_force.copy())
    np.testing.assert_array_equal(*forces)
    assert abs(data.qacc[0]) < 1e-3 * abs(data.qacc[1])


def test_least_effort_asks_nothing_of_a_muscle_that_moves_only_a_prescribed_joint():
    effort = Effort(loaded(MUSCLED, ["hip"]).model)
    least = effort.least_like(np.zeros(3), np.zeros(3), np.array([0.3, 0.6]))
    np.testing.assert_allclose(least, [0, 0.6], atol=1e-3)


def test_an_episode_starts_with_the_activation_that_bears_its_load():
    ones = np.ones((len(TIME), 1))
    loads = Signal(
        load_values(0 * ones * [1, 1, 1], 0 * ones * [1, 1, 1], ones * [0, 0, 0.5])[:, None], RATE
    )
    movements = recorded(ones * [0, 0, np.nan], [0, 1, 0], loads=loads)
    model = loaded(MUSCLED, ["hip"]).model
    task = driven_task(model, replace(movements, loads=(Load("b"),)))
    data = mujoco.MjData(model)
    data.act = jax.jit(lambda: task.begin_trials().body().act[0])()
    mujoco.mj_forward(model, data)
    np.testing.assert_allclose(data.qfrc_actuator[1], -0.5, rtol=1e-3)


@pytest.mark.parametrize(
    ("prescribe", "lock", "message"),
    [
        (["hp"], [], "Did you mean 'hip'"),
        (["h*"], ["hip"], "'hip' is in model.lock too"),
        (["cap"], [], "couples it to another joint"),
        (["*"], [], "no joint would be left"),
    ],
)
def test_joints_that_cannot_be_prescribed_are_named(prescribe, lock, message):
    with pytest.raises(MotorloopError, match=message):
        with_prescribed(loaded(MUSCLED), prescribe, lock)


def test_a_runs_model_takes_the_new_configs_joints():
    first = loaded(MUSCLED, ["hip"])
    assert prescribed_joints(with_prescribed(first, ["knee"]).model).tolist() == [0, 1, 0]
    assert not prescribed_joints(with_prescribed(first, []).model).any()


def test_recordings_that_a_joint_cannot_follow_are_refused():
    with pytest.raises(MotorloopError, match=r"'rail' ends 1\.2 m from where it began"):
        on_a_cart(path=lambda time: 1.2 * time, loop=True)
    with pytest.raises(MotorloopError, match=r"gap 0\.5 s in"):
        on_a_cart(path=lambda time: np.where((time >= 0.5) & (time < 0.7), np.nan, 0))


def test_variations_that_would_part_the_body_from_its_recording_are_left_out():
    setup = on_a_cart(vary={"time": (0.8, 1.2), "shift": 0.01}).setup
    assert (setup.variation.settings.time, setup.variation.settings.shift) == ((0.8, 1.2), 0)
    assert "leaves out task.vary.shift, because" in setup.body_index.notices[0]
