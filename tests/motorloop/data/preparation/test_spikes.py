"""Spikes are planted in smooth paths, so their frames are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motorloop.data.preparation.spikes import find_spikes
from tests.motorloop.data.preparation.lab import JOINTS, RATE, angles, positions

WORLD = positions(angles())
SPIKED = WORLD.copy()
SPIKED[[10, 30, 31, 50], 1] += [0.2, -0.2, 0.3]
LEAST = np.array([0.007])


def path(rng, rate):
    """Two seconds of a noisy movement of up to 3 Hz."""
    time = np.arange(2 * rate) / rate
    waves = np.sin(2 * np.pi * rng.uniform(0.2, 3, 3) * time[:, None] + rng.uniform(0, 6, 3))
    return time, (0.1 * waves + rng.normal(0, 0.001, waves.shape))[:, None]


@given(st.integers(0, 1000), st.sampled_from([30, 100, 500]), st.integers(0, 20))
def test_noise_gaps_and_a_step_are_no_spikes(seed, rate, gap):
    time, values = path(np.random.default_rng(seed), rate)
    values[10 : 10 + gap] = values[12 + gap : 12 + 2 * gap] = np.nan
    values[-rate // 4 :] += 0.2
    assert not find_spikes(time, values, LEAST).any()


@given(st.integers(0, 1000), st.sampled_from([100, 500]), st.integers(0, 197), st.integers(1, 3))
def test_a_spike_is_found_at_its_frames_and_no_others(seed, rate, first, length):
    time, values = path(np.random.default_rng(seed), rate)
    # More than one frame at an end could as well be the start of a step.
    frames = first + np.arange(length if 3 <= first < 194 else 1)
    values[frames] += 0.2
    np.testing.assert_array_equal(np.flatnonzero(find_spikes(time, values, LEAST)), frames)


def test_spikes_are_named_by_frame_and_not_blamed_on_the_axes(lab):
    lab.markers(SPIKED)
    found = {finding.topic: finding.message for finding in lab.prepare().audit.findings}
    for words in ("'wrist' in trial at frame 11 (0.1 s)", "frames 31 to 32", "frame 51"):
        assert words in found["spikes"]
    assert "data.despike=true" in found["spikes"]
    assert "axes" not in found["ik"] and "scale" not in found["ik"]


@pytest.mark.parametrize("more", [{}, {"low_pass": 20}])
def test_the_key_removes_them_before_any_filter(lab, more):
    lab.markers(SPIKED)
    inputs = lab.prepare(despike=True, **more)
    np.testing.assert_allclose(inputs.setup.movements.conditions[0].markers.values, WORLD, 0, 1e-3)
    assert "spikes" not in [finding.topic for finding in inputs.audit.findings]
    assert "data.despike made gaps of 3 spike(s), in trial." in lab.said


def test_a_spike_outside_the_crop_is_not_reported(lab):
    lab.markers(SPIKED)
    assert {finding.level for finding in lab.prepare(crop=[0.12, 0.28]).audit.findings} == {"ok"}


def test_a_slip_too_long_for_a_spike_is_placed_in_time(lab):
    values = positions(angles(100))
    values[40:46, 1, 2] += 0.5
    lab.markers(values)
    assert "look at 0.4 to 0.45 s into trial." in lab.prepare().audit.findings[0].message


def test_angles_have_spikes_too(lab):
    poses = angles()
    poses[20, 2] += 0.7
    lab.table("trial.csv", np.arange(60) / RATE, dict(zip(JOINTS, poses.T, strict=True)))
    data = {"source": "angles", "files": "*.csv", "unit": "rad"}
    assert "'bend' in trial at frame 21" in lab.prepare(**data).audit.findings[1].message
    (found,) = lab.conditions(**data, despike=True)
    np.testing.assert_allclose(found.angles.values, angles(), atol=1e-3)
