"""Episodes that depart from the recordings in time, size, direction, place and load."""

from dataclasses import replace

import jax
import mujoco
import numpy as np
import pytest
from pydantic import ValidationError

from mjx_envs.bodies.model import load_model
from mjx_envs.core.movements import Movements, Signal
from mjx_envs.tasks.tracking import synthetic
from mjx_envs.tasks.tracking.settings import TrackingSettings
from mjx_envs.tasks.tracking.setup import TrackingSetup
from tests.mjx_envs.small_task import ARM, CENTER, PLANE, circles, make_task

ENVS = 600


def drawn(task, later=()):
    """New episodes, their moments, and what the recordings say some physics steps later."""

    @jax.jit
    def draw(key):
        sampler = task.reset(key, 1)[0].sampler
        state = task._draw(sampler, np.ones(ENVS, bool), key)
        episodes = state.episodes
        references = [
            task.setup.playback.at(task.trials, episodes.condition, clock, varied=episodes.varied)
            for clock in (np.full(ENVS, steps) for steps in later)
        ]
        return state, task.moment(episodes), references

    return jax.device_get(draw(jax.random.key(0)))


def test_a_varied_reach_is_the_minimum_jerk_path_that_was_drawn():
    reach = synthetic.centre_out("hand", CENTER, PLANE, 0.05, 0.4, 0.0, (90,), ())
    ramp = Signal(np.linspace(0, 0.4, 41)[:, None], 100)
    with_neurons = replace(reach.conditions[0], neurons=ramp, stimulus=ramp)
    vary = {"time": (0.5, 2), "size": (0.6, 1.2), "turn_degrees": 40, "shift": 0.005, "load": 2}
    task = make_task(
        replace(reach, conditions=(with_neurons,)),
        loop=False, wait=(0.1, 0.1), catch=0, hold=0, vary=vary | {"chance": 0.8},
    )  # fmt: skip
    state, moment, (midway, end) = drawn(task, later=(75, 500))
    start, varied = moment.target[:, 0], state.episodes.varied
    travel, seconds = end.target[:, 0] - start, midway.scalar
    degrees = np.degrees(np.arctan2(travel[:, 1], travel[:, 0]))
    spans = [np.percentile(x, [0, 100]) for x in (seconds, np.linalg.norm(travel, axis=1), degrees)]
    np.testing.assert_allclose(spans, [[0.2, 0.8], [0.03, 0.06], [50, 130]], rtol=0.03)
    share = (0.15 / seconds)[:, None]
    np.testing.assert_allclose(midway.stimulus, 0.4 * share, atol=1e-5)
    jerk = 10 * share**3 - 15 * share**4 + 6 * share**5
    np.testing.assert_allclose(midway.target[:, 0], start + jerk * travel, atol=1e-5)
    np.testing.assert_allclose(end.goal[:, 0], end.target[:, 0] - CENTER, atol=1e-6)
    np.testing.assert_allclose(0.01 * state.steps_left, 0.35 + seconds, atol=0.011)

    # The hand is where its shifted target is.
    assert np.linalg.norm(start - CENTER, axis=1).max() == pytest.approx(0.005, rel=0.03)
    assert np.linalg.norm(moment.marker[:, 0] - start, axis=1).max() < 2e-4
    assert np.linalg.norm(varied.load, axis=1).max() == pytest.approx(2, rel=0.03)
    assert not varied.load[:, 2].any() and not travel[:, 2].any()

    # Only the movement that the animal made has its neurons.
    is_plain = np.isclose(seconds, 0.4, atol=1e-6) & ~varied.load.any(1)
    assert is_plain.mean() == pytest.approx(0.2, abs=0.05)
    np.testing.assert_array_equal(midway.has_neurons, is_plain)


def test_an_episode_that_starts_mid_movement_is_on_its_stretched_path_at_its_speed():
    task = make_task(
        circles((1.0,), ()), random_start=1, vary={"time": (0.5, 2), "size": (0.7, 1.2)}
    )
    _, moment, _ = drawn(task)
    moving = np.linalg.norm(moment.marker_velocity[:, 0], axis=1)
    assert moving.max() > 3 * moving.min()
    assert np.linalg.norm(moment.error[:, 0], axis=1).max() < 0.003
    slip = np.linalg.norm((moment.marker_velocity - moment.target_velocity)[:, 0], axis=1)
    assert np.median(slip / moving) < 0.08


def test_a_drawn_load_pushes_the_hand_as_in_mujoco():
    task, force = make_task(vary={"load": 1}), np.array([0.5, -1.0, 0])

    @jax.jit
    def pushed():
        start = task.begin(np.array([0]), np.array([0]))
        varied = task.setup.variation.draw(jax.random.key(0), task.trials, start.condition)
        loaded = start._replace(varied=varied._replace(load=force[None]))
        return start.body().qpos[0], task.advance(loaded, np.zeros((1, 6), "f4")).body().qvel[0]

    model, data = task.setup.model, mujoco.MjData(task.setup.model)
    data.qpos, found = pushed()
    for _ in range(5):
        mujoco.mj_forward(model, data)
        data.qfrc_applied = 0
        hand, body = data.site("hand").xpos, model.body("palm").id
        mujoco.mj_applyFT(model, data, force, np.zeros(3), hand, body, data.qfrc_applied)
        mujoco.mj_step(model, data)
    np.testing.assert_allclose(found, data.qvel, rtol=1e-3)


def test_a_turn_needs_a_plane_and_a_range_must_rise():
    tilted = ((1, 0, 0), (0, 0.8, 0.6))
    settings = TrackingSettings(loop=False, vary={"turn_degrees": 10})
    for degrees, turns in (((0, 90), True), ((45,), False)):
        reaches = synthetic.centre_out("hand", CENTER, tilted, 0.02, 0.2, 0, degrees, ())
        setup = TrackingSetup(load_model(ARM).model, reaches, settings)
        assert setup.variation.turns == turns != bool(setup.body_index.notices)
        np.testing.assert_allclose(setup.variation.cross @ [0, -0.6, 0.8], 0, atol=1e-6)
    with pytest.raises(ValidationError, match="least, greatest"):
        TrackingSettings(vary={"time": (1.2, 0.8)})


def test_several_markers_keep_their_distances():
    hand = circles()
    both = [
        replace(c, markers=Signal(np.tile(c.markers.values, (1, 2, 1)), c.markers.rate))
        for c in hand.conditions
    ]
    movements = Movements(("hand", "forearm"), np.ones((2, 3), bool), tuple(both))
    setup = TrackingSetup(
        load_model(ARM).model, movements, TrackingSettings(vary={"size": (0.5, 2)})
    )
    varied = setup.variation.draw(jax.random.key(0), setup.playback.trials, np.zeros(20, int))
    assert (varied.size == 1).all() and "lengths of the bones" in setup.body_index.notices[0]
