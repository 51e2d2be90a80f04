"""Commands that are worked out from the recording, and a controller that corrects them."""

import jax
import numpy as np
import pytest

import motorloop
from agents.networks.controller import Controller
from agents.networks.rnn import Recurrent
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Condition, Movements, Signal
from motorloop.data.reading import read_recording
from motorloop.musim.substeps import replay_markers
from tests.mjx_envs.driven import driven_task, loaded
from tests.mjx_envs.rolling import roll_out
from tests.mjx_envs.small_task import play

RATE = 100.0
TIME = np.arange(60) / RATE
SWING = 0.4 + 0.3 * np.sin(2 * np.pi * TIME)
PENDULUM = """<mujoco><option timestep="0.002"/><default><muscle force="600"/>
</default><worldbody><body>{}<joint name="swing" axis="0 -1 0" range="-90 90"/>
  <site name="tip" pos="0 0 -0.4"/>
  <inertial pos="0 0 -0.4" mass="2" diaginertia="0.01 0.01 0.01"/></body></worldbody><actuator>
<muscle joint="swing" gear="0.03"/><muscle joint="swing" gear="-0.03"/></actuator></mujoco>"""


def swinging(root="", **settings):
    model = loaded(PENDULUM.format(root)).model
    angles = Signal(np.tile(SWING[:, None], model.nq), RATE)
    trial = Condition("trial", "train", Signal(np.zeros((len(TIME), 1, 3)), RATE), angles=angles)
    movements = Movements(("tip",), np.ones((1, 3), bool), (trial,), np.ones(model.nq))
    return driven_task(model, movements, feedforward=True, **settings)


def under(task, correction):
    def act(obs, hidden, _):
        return np.float32([correction]), hidden, hidden

    rows = jax.jit(lambda: roll_out([task], act, np.zeros(1, np.float32)))()
    return {name: np.array(values[0]) for name, values in rows.items()}


def test_with_no_correction_the_body_follows_and_its_export_keeps_to_the_rows():
    task = swinging()
    rows = under(task, [0, 0])
    np.testing.assert_allclose(rows["qpos"][:, 0], SWING[: len(rows["qpos"])], atol=0.02)
    assert Controller(Recurrent(units=2), task.spec).initial_action == 0
    between, marker = replay_markers(task.setup, rows)[0], rows["marker"]
    np.testing.assert_allclose(between[2:-5:5], 0.6 * marker[:-1] + 0.4 * marker[1:], atol=1e-6)


def test_a_correction_is_delayed_but_the_plan_is_not():
    task = swinging(command_delay=0.03)
    plan = task.setup.movements.conditions[0].feedforward.values[:, 1]
    added = under(task, [0, 0.2])["ctrl"][:10, 1] - (plan[:10] + plan[1:11]) / 2
    np.testing.assert_allclose(added, [0] * 3 + [0.1] * 7, atol=1e-5)


def test_only_the_correction_costs_effort():
    task = swinging(effort_cost=10, random_start=0)
    _, timesteps = play(task, np.float32([[[0, 0]]] * 4 + [[[0, 0.2]]] * 4))
    assert task.setup.movements.conditions[0].feedforward.values[:8].max() > 0.05
    wanted = [0] * 4 + [10 * 0.1**2 / 2] * 4
    np.testing.assert_allclose(timesteps.costs["effort"][1:, 0], wanted, atol=1e-5)


def test_a_body_that_is_free_to_fall_is_refused():
    with pytest.raises(MotorloopError, match="free to fall"):
        swinging('<joint type="slide" axis="0 0 1"/>')


@pytest.mark.long
def test_gait_muscles_walks_with_the_moments_of_inverse_dynamics(data_root, tmp_path):
    pytest.importorskip("opensim")
    walk = data_root / "opensim/rajagopal_walk"
    motorloop.train("gait_muscles", [f"data.root={walk}"], out=tmp_path / "run")
    rows = np.load(tmp_path / "run/eval/coordinates.npz")
    legs = np.isfinite(rows["target_qpos"]).all(0)
    assert legs.sum() == 10
    off = np.degrees(rows["qpos"] - rows["target_qpos"])[:, legs]
    assert np.sqrt(np.mean(off**2)) < 2
    wanted = read_recording(walk / "id_walk.sto", kind="signals")
    columns = [wanted.names.index(f"{joint}_moment") for joint in rows["joint_names"][legs]]
    missed = rows["joint_moment"][:, legs] - wanted.values[::10, columns]
    assert np.sqrt(np.mean(missed**2)) < 5

    unloaded = [f"data.root={walk}", "data.loads=null", "task.senses=[angle_error]"]
    findings = motorloop.check("gait_muscles", unloaded, out=tmp_path / "check")["findings"]
    said = {finding["topic"]: finding["message"] for finding in findings}
    assert "ground force is MISSING" in said["ground"]
    assert "strong enough" in said["torque"]
