"""A paradigm's trials on a free mass of 1 kg, whose motion has closed forms."""

from dataclasses import replace
from functools import cache

import jax
import mujoco
import numpy as np
import pytest

from mjx_envs.core.errors import MotorloopError
from mjx_envs.tasks.tracking import synthetic
from mjx_envs.tasks.tracking.paradigm.settings import Paradigm
from mjx_envs.tasks.tracking.settings import TrackingSettings
from mjx_envs.tasks.tracking.setup import TrackingSetup
from tests.mjx_envs.small_task import CENTER, MOTORS, PLANE, make_task, play

MODEL = mujoco.MjModel.from_xml_string(MOTORS)
SAGITTAL = mujoco.MjModel.from_xml_string(MOTORS.replace('axis="1 0 0"', 'axis="0 0 1"'))
NO_FORCE = np.array([-0.5, 0.0])  # the action that its lopsided control range maps to nothing
GO, ARRIVE, PERIOD, SIGHT = 0.2, 0.45, 0.01, 0.05
FORWARD, LEFT = np.array([0, 1, 0]), np.array([-1, 0, 0])
TASK = {
    "loop": False, "wait": (0.1, 0.1), "reaction": 0.05, "catch": 0, "error_bound": None,
    "follow": "goal", "delay": SIGHT,
    "senses": ["position", "goal", "goal_width", "go", "condition"],
}  # fmt: skip
START = {"force": 1, "direction": "forward", "at": "start", "duration": 0.1}  # to 0.1 m/s
LOAD = {"force": 2, "direction": 90, "at": "start"}
KINDS = {
    "pulse": {"push": {"force": 2, "direction": 90, "at": "Go", "after": 0.024, "duration": 0.05}},
    "locked": {"push": [START, {"force": 1, "direction": [3, 0, 0], "at_distance": 0.0195}]},
    "curl": {"push": START, "curl": 4},
    "channel": {"push": [START, LOAD], "channel": True, "curl": 9},
    "cursor": {"cursor_jump": {"distance": 0.02, "direction": "right", "at": "go", "after": 0.1}},
    "rotated": {"push": START, "rotation": 30},
    "jump": {"goal_jump": {"distance": 0.01, "direction": "left", "at": "go", "after": 0.2}},
    "hidden": {"goal_seconds": 0.04, "go_signal": False},
    "wide": {"push": START | {"direction": "left", "force": 0.5}, "width": 0.04},
    "slow": {"time": 1.5},
    "random": {"push": {"force": [1, 3], "at": "cue", "after": [0, 0.2]}},
}  # fmt: skip
SHARES = dict.fromkeys(KINDS, 1) | {"plain": 1, "random": 4}
ENVS, STEPS = 128, 72


def reaches():
    return synthetic.centre_out("hand", CENTER, PLANE, 0.06, 0.2, 0.3, [90], [])


@cache
def played():
    paradigm = Paradigm(trials=KINDS, training=SHARES, correction=0.2)
    task = make_task(reaches(), model=MODEL, paradigm=paradigm, **TASK)
    task.staggered = False
    states, steps = play(task, np.tile(NO_FORCE, (STEPS, ENVS, 1)))
    # The kinds that were drawn, told by what is in store for each episode.
    own = jax.tree.map(lambda x: x[0], states.episodes)
    staged, pushes = own.staged, np.linalg.norm(own.staged.push.vector, axis=-1)
    lanes = {
        "plain": staged.is_plain,
        "pulse": staged.push.lasting[:, 0] == 25,
        "locked": np.isclose(staged.push.distance[:, 1], 0.0195),
        "curl": staged.curl == 4,
        "channel": staged.wall[:, 0] > 0,
        "cursor": staged.cursor_jump.vector.any((1, 2)),
        "rotated": staged.rotation > 0,
        "jump": staged.goal_jump.vector.any((1, 2)),
        "hidden": ~staged.go_signal,
        "wide": staged.width > 0,
        "slow": own.varied.slowing > 1,
        "random": (pushes[:, 0] > 0) & (staged.push.lasting[:, 0] > 1000),
    }
    return task, states, steps, lanes


def trial(kind):
    """The moments of one such trial over time, and its senses by name in SI units."""
    task, _, steps, lanes = played()
    lane, scaling = lanes[kind].argmax(), task.calibration.obs
    senses = (steps.obs[:, lane] * scaling.scale + scaling.center).T
    moments = jax.tree.map(lambda x: x[:, lane], steps.moment)
    return moments, dict(zip(task.setup.obs_names, senses, strict=True))


def row(seconds):
    return round(seconds / PERIOD)


def test_training_draws_each_kind_by_its_share_and_within_its_ranges():
    _, states, _, lanes = played()
    assert (np.sum(list(lanes.values()), 0) == 1).all() and all(x.any() for x in lanes.values())
    assert lanes["random"].mean() == pytest.approx(4 / 15, abs=0.1)
    push = jax.tree.map(lambda x: x[0, lanes["random"], 0], states.episodes.staged.push)
    sideways, seconds = push.vector @ LEFT, push.onset * 0.002
    assert 1 <= abs(sideways).min() < 1.3 and 2.7 < abs(sideways).max() <= 3
    assert 0.25 < (sideways > 0).mean() < 0.75 and abs(push.vector @ FORWARD).max() < 1e-6
    assert 0.1 <= seconds.min() < 0.13 and 0.27 < seconds.max() <= 0.3


def test_a_pulse_locked_to_an_event_gives_its_impulse_to_the_physics_step():
    moments, _ = trial("pulse")
    impulse = 2 * np.clip(moments.time - (GO + 0.024), 0, 0.05)
    np.testing.assert_allclose(moments.marker_velocity[:, 0], np.outer(impulse, LEFT), atol=1e-5)


def test_a_step_locked_to_a_position_starts_at_the_first_command_past_it():
    moments, _ = trial("locked")
    onset = moments.time[np.argmax((moments.marker[:, 0] - CENTER) @ FORWARD >= 0.0195)]
    assert onset == pytest.approx(0.25)
    speed = np.maximum(moments.time - onset, 0)
    np.testing.assert_allclose(moments.marker_velocity[:, 0, 0], speed, atol=1e-5)


def test_a_curl_field_turns_the_velocity_left_at_curl_over_mass():
    velocity = trial("curl")[0].marker_velocity[row(0.1) :, 0]
    heading = np.unwrap(np.arctan2(velocity[:, 1], velocity[:, 0]))
    np.testing.assert_allclose(np.diff(heading) / PERIOD, 4, rtol=1e-3)


def test_a_channel_bears_a_sideways_force_and_lets_the_hand_slide():
    task, states, steps, lanes = played()
    last = jax.tree.map(lambda x: x[-1], (states.episodes, steps.moment))
    net = task.setup.apparatus.force(last[0].staged, last[1], last[0].age)[lanes["channel"]]
    np.testing.assert_allclose(net, 0, atol=0.01)
    moments, _ = trial("channel")
    assert (moments.marker[-1, 0] - CENTER) @ LEFT == pytest.approx(2 / 6000, rel=0.01)
    assert moments.marker_velocity[-1, 0] @ FORWARD == pytest.approx(0.1, rel=1e-3)


def test_a_cursor_jump_is_seen_only_after_the_delay_and_moves_no_hand():
    (moments, senses), (_, usual) = trial("cursor"), trial("plain")
    shift = senses["position/hand.x"] - usual["position/hand.x"]
    np.testing.assert_allclose(shift, 0.02 * (moments.time > GO + 0.1 + SIGHT + 1e-6), atol=1e-6)
    np.testing.assert_allclose(moments.marker[:, 0] - CENTER, 0, atol=1e-6)
    np.testing.assert_allclose(moments.error[-1, 0], [0.02, -0.06, 0], atol=1e-6)


def test_a_rotation_turns_the_cursor_anticlockwise_about_the_start():
    moments, _ = trial("rotated")
    direction = np.cos(np.pi / 6) * FORWARD + np.sin(np.pi / 6) * LEFT
    expected = np.outer((moments.marker[:, 0] - CENTER) @ FORWARD, direction)
    np.testing.assert_allclose(moments.cursor[:, 0] - CENTER, expected, atol=1e-6)
    np.testing.assert_allclose(moments.cursor_velocity[-1, 0], 0.1 * direction, atol=1e-5)


def test_with_the_goal_alone_no_path_is_given_or_paid_for():
    _, _, steps, lanes = played()
    moments, _ = trial("plain")
    time = np.round(moments.time, 6)
    np.testing.assert_allclose(
        moments.target[:, 0] - CENTER, np.outer(time > GO, 0.06 * FORWARD), atol=1e-6
    )
    cost = steps.costs["tracking"][:, lanes["plain"].argmax()]
    np.testing.assert_allclose(cost, (time >= ARRIVE) * 0.06 / 0.02, atol=1e-3)


def test_a_slow_trial_allows_more_time_and_says_so():
    (moments, senses), (_, usual) = trial("slow"), trial("plain")
    assert moments.events["arrive"][0] == pytest.approx(GO + 0.05 + 1.5 * 0.2)
    assert senses["condition/scalar"][-1] == pytest.approx(1.5 * usual["condition/scalar"][-1])


def test_a_goal_that_jumps_is_shown_and_paid_for_after_time_to_correct():
    moments, senses = trial("jump")
    time = np.round(moments.time, 6)
    np.testing.assert_allclose(
        senses["goal/hand.x"][row(SIGHT) :], -0.01 * (time > 0.45)[row(SIGHT) :], atol=1e-6
    )
    assert (moments.recorded[:, 0] == (time <= GO) | (time >= 0.6)).all()
    np.testing.assert_allclose(moments.target[-1, 0] - CENTER, [-0.01, 0.06, 0], atol=1e-6)


def test_a_goal_can_vanish_and_go_can_come_unsignalled():
    (moments, senses), (_, usual) = trial("hidden"), trial("plain")
    shown = np.flatnonzero(senses["goal/hand.y"][row(SIGHT) :] > 0.03) * PERIOD
    np.testing.assert_allclose(shown, [0.1, 0.11, 0.12, 0.13])
    assert usual["go/signal"].any() and not senses["go/signal"].any()
    assert moments.target[-1, 0, 1] == pytest.approx(0.31)


def test_a_wide_target_forgives_error_along_its_width_alone():
    moments, senses = trial("wide")
    late = slice(row(ARRIVE), None)
    beyond = np.maximum((moments.marker[late, 0] - CENTER) @ LEFT - 0.02, 0)
    np.testing.assert_allclose(moments.error[late, 0] @ LEFT, beyond, atol=1e-6)
    np.testing.assert_allclose(moments.error[late, 0] @ FORWARD, -0.06, atol=1e-6)
    assert beyond[-1] > 0.01 and senses["goal_width/width"][-1] == pytest.approx(0.04 / 0.06)


def test_a_recording_s_own_cue_go_bump_and_goal_are_played():
    movements = reaches()
    (reach,) = movements.conditions
    own = {
        "events": {"cue": -0.2, "go": 0.1, "bump": 0.2, "reward": 0.4},
        "bump": np.array([3, 0, 0]),
    }
    first = replace(reach, goal=np.array([[0, 0.32, 0]]), onset=0.15, **own)
    passive = replace(reach, name="passive", events={"cue": 0.1})
    settings = TASK | {"wait": None, "follow": "path", "delay": 0, "random_start": 0}
    task = make_task(replace(movements, conditions=(first, passive)), model=MODEL, **settings)
    task.staggered = False
    moments = play(task, np.tile(NO_FORCE, (54, 2, 1)))[1].moment
    # The episode starts `task.cue` before a cue that the recording itself is too late for.
    events = dict(task.setup.trials[0].events)
    assert events == pytest.approx({"cue": 0.1, "go": 0.4, "push": 0.5, "reward": 0.7})
    time = np.round(moments.time[:, 0], 6)
    np.testing.assert_allclose(moments.reference.goal[:, 0, 0, 1], 0.07 * (time >= 0.1), atol=1e-6)
    assert (moments.reference.go[:, 0] == (time >= 0.4)).all()
    speed = 3 * np.clip(time - 0.5, 0, 0.05)
    np.testing.assert_allclose(moments.marker_velocity[:, 0, 0, 0], speed, atol=1e-5)
    assert not moments.reference.go[:, 1].any() and np.isnan(
        dict(task.setup.trials[1].events)["go"]
    )
    np.testing.assert_allclose(moments.marker_velocity[:, 1], 0, atol=1e-6)


def setup_with(kind, block=None, **task):
    blocks = {"one": {"trials": {"it": 1}} | (block or {})}
    paradigm = Paradigm(trials={"it": kind}, blocks=blocks)
    return TrackingSetup(MODEL, reaches(), TrackingSettings(**TASK | task), paradigm=paradigm)


@pytest.mark.parametrize(
    ("kind", "block", "task", "words"),
    [
        ({"push": {"force": 1, "at": "og"}}, {}, {}, "trials.it: unknown event 'og'.*go"),
        ({}, {"conditions": "reach_91"}, {}, "unknown condition 'reach_91'.*reach_090"),
        ({}, {"wait": 0.3}, {"wait": None}, "needs a task that has task.wait"),
        ({}, {}, {"wait": None, "loop": True, "follow": "path"}, "task.loop=false"),
        ({"rotation": 30}, {}, {"senses": ["camera"]}, "camera shows the hand itself"),
    ],
)
def test_what_the_task_cannot_stage_is_refused(kind, block, task, words):
    with pytest.raises(MotorloopError, match=words):
        setup_with(kind, block, **task)


def test_a_channel_takes_the_place_of_the_task_s_own_field():
    paradigm = Paradigm(trials={"it": {"push": START, "channel": True}}, training={"it": 1})
    task = make_task(reaches(), model=MODEL, paradigm=paradigm, curl=(0, 0, 50), **TASK)
    hand = play(task, np.tile(NO_FORCE, (15, 1, 1)))[1].moment.marker[-1, 0, 0] - CENTER
    assert hand @ FORWARD > 0.005 and abs(hand @ LEFT) < 1e-6


def test_blocks_leave_out_conditions_that_have_no_go_cue():
    movements = reaches()
    (reach,) = movements.conditions
    still = replace(reach.markers, values=reach.markers.values[[0] * 50])
    conditions = (replace(reach, name="passive", markers=still), replace(reach, events={"go": 0}))
    movements, settings = replace(movements, conditions=conditions), TASK | {"wait": None}

    def setup(**block):
        paradigm = Paradigm(blocks={"one": {"trials": {"plain": 4}} | block})
        return TrackingSetup(MODEL, movements, TrackingSettings(**settings), paradigm=paradigm)

    assert setup().apparatus.is_active.tolist() == [False, True]
    assert "leave out the 1 conditions" in setup().body_index.notices[0]
    with pytest.raises(MotorloopError, match="'passive' has no go cue"):
        setup(conditions="passive")


@pytest.mark.parametrize(
    ("model", "direction", "is_futile"),
    [
        (MODEL, [0, 0, 1], True),
        (MODEL, [1, 0, 1], False),
        (MODEL, "sideways", False),
        (SAGITTAL, "sideways", True),
        (SAGITTAL, "forward", False),
    ],
)
def test_a_push_that_a_flat_model_cannot_feel_is_pointed_out(model, direction, is_futile):
    paradigm = Paradigm(
        trials={"it": {"push": LOAD | {"direction": direction}}}, training={"it": 1}
    )
    setup = TrackingSetup(model, reaches(), TrackingSettings(**TASK), paradigm=paradigm)
    assert ("'it' has a push that moves nothing" in str(setup.body_index.notices)) == is_futile


def test_a_load_that_a_flat_model_cannot_feel_is_pointed_out():
    assert setup_with({}, load=(1, 0, 0)).body_index.notices == []
    assert "task.load on 'hand' moves" in setup_with({}, load=(0, 0, 1)).body_index.notices[0]


def test_a_change_that_no_sense_can_see_is_pointed_out():
    kind = {"width": 0.1, "rotation": 10, "goal_seconds": 0.1}
    assert setup_with(kind).body_index.notices == []
    notices = " ".join(setup_with(kind, senses=["preview"]).body_index.notices)
    assert all(words in notices for words in ("no `goal_width`", "no `position`", "still shows"))
