"""A pendulum follows a sine, whose velocity and acceleration are known at every moment."""

import mujoco
import numpy as np
import pytest

from mjx_envs.core import counting
from mjx_envs.core.movements import Condition, Movements, Signal
from mjx_envs.tasks.tracking import motion
from mjx_envs.tasks.tracking.motion import fit_motions
from mjx_envs.tasks.tracking.settings import TrackingSettings
from mjx_envs.tasks.tracking.setup import TrackingSetup

MODEL = mujoco.MjModel.from_xml_string("""
<mujoco><worldbody><body><joint name="pin" axis="0 0 1"/><geom size="0.05"/>
  <site name="tip" pos="0.3 0 0"/></body></worldbody>
<actuator><motor joint="pin"/></actuator></mujoco>""")
RATE, SPEED = 100, 2 * np.pi * 1.7


def swing(seconds):
    return 0.5 * np.sin(SPEED * np.arange(seconds * RATE) / RATE)


def fitted(trials, dense=True, playback=1.0, as_angles=False, **options):
    conditions = tuple(
        Condition(
            f"trial{index}",
            "train",
            Signal(0.3 * np.c_[np.cos(angle), np.sin(angle), 0 * angle][:, None], RATE),
            angles=Signal(angle[:, None], RATE) if as_angles else None,
        )
        for index, angle in enumerate(trials)
    )
    levers = np.array([0.3]) if as_angles else None
    movements = Movements(("tip",), np.ones((1, 3), bool), conditions, levers)
    settings = TrackingSettings(loop=False, playback=playback)
    return fit_motions(TrackingSetup(MODEL, movements, settings), dense, **options)


def assert_follows_the_sine(found, speed=SPEED, slack=0.01):
    phase, inner = speed * found.steps * MODEL.opt.timestep, np.isfinite(found.qacc[:, 0])
    assert inner[1:-1].all()
    np.testing.assert_allclose(found.qpos[:, 0], 0.5 * np.sin(phase), atol=slack / 10)
    np.testing.assert_allclose(found.qvel[inner, 0] / speed, 0.5 * np.cos(phase[inner]), 0, slack)
    np.testing.assert_allclose(
        found.qacc[inner, 0] / speed**2, -0.5 * np.sin(phase[inner]), 0, slack
    )


@pytest.mark.parametrize("as_angles", [False, True])
def test_ten_minutes_get_true_velocities_at_least_twice_a_second(as_angles, monkeypatch):
    monkeypatch.setattr(motion, "MAX_FRAMES", 100)  # as if there were hours of other trials
    (found,) = fitted([swing(600)], as_angles=as_angles)
    seconds = found.steps * MODEL.opt.timestep
    assert np.diff([0, *seconds, 600]).max() < 0.501 and len(seconds) < 1300
    assert_follows_the_sine(found)


@pytest.mark.parametrize(("dense", "playback"), [(False, 1.0), (False, 0.5), (True, 0.5)])
def test_few_phases_and_slow_playback_do_not_alias_either(dense, playback, monkeypatch):
    monkeypatch.setattr(motion, "MAX_FRAMES", 100)
    (found,) = fitted([swing(30)], dense, playback)
    assert_follows_the_sine(found, SPEED * playback, slack=0.02)


def test_no_velocity_is_taken_across_a_gap_or_a_leap(monkeypatch):
    monkeypatch.setattr(motion, "MAX_FRAMES", 40)
    angle = swing(8)
    angle[101:110] = np.nan
    angle[401:] += 2
    (found,) = fitted([angle])
    samples = np.round(found.steps * MODEL.opt.timestep * RATE)
    assert samples[found.qvel[:, 0] == 0].tolist() == [100, 400, 401]
    assert np.abs(found.qvel).max() < 0.5 * SPEED


def test_a_leap_between_two_thinned_frames_is_found(monkeypatch):
    monkeypatch.setattr(motion, "MAX_FRAMES", 40)
    angle = 0.1 * swing(8)
    angle[410:] += 2
    (found,) = fitted([angle])
    leap = np.diff(found.qpos[:, 0]).argmax()
    np.testing.assert_allclose(found.steps[leap : leap + 2] * MODEL.opt.timestep, [4.09, 4.1])


def test_many_trials_share_the_frames_and_report_progress(monkeypatch):
    for name, frames in (("MAX_FRAMES", 10), ("SHARED_FRAMES", 40)):
        monkeypatch.setattr(motion, name, frames)
    monkeypatch.setattr(counting, "QUIET_SECONDS", 0)
    said = []
    found = fitted([swing(1)] * 10, say=said.append)
    assert {len(one.steps) for one in found} == {
        9
    } and "Fitting poses to the conditions: 9 of 10…" in said
    assert_follows_the_sine(found[-1])
