"""Cleaning is held to closed forms: lines, sines and a Butterworth filter's gain."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motorloop import MotorloopError
from motorloop.data.preparation.series import Series, evenly


def sine(hertz, rate, seconds=4):
    return Series(np.sin(2 * np.pi * hertz * np.arange(seconds * rate) / rate)[:, None], 0, rate)


@given(st.integers(1, 20), st.integers(1, 12), st.sampled_from([30, 59.94, 200]), st.booleans())
def test_a_gap_is_bridged_only_if_it_is_short(first, length, rate, rows_are_absent):
    time = 3 + np.arange(40) / rate
    line, lost = 2 * time[:, None] - 1, slice(first, first + length)
    values, kept = line.copy(), np.ones(40, bool)
    values[lost], kept[lost] = np.nan, not rows_are_absent
    series = evenly(time[kept].round(4), values[kept], max_gap=5 / rate)
    assert series.rate == pytest.approx(rate, rel=1e-3) and series.start == 3
    np.testing.assert_allclose(series.values, line if length <= 5 else values, atol=1e-9)


def test_a_gap_at_an_end_is_not_filled():
    values = np.array([np.nan, 1, 2, np.nan])[:, None]
    np.testing.assert_array_equal(evenly(np.arange(4.0), values, max_gap=10).values, values)


@given(st.floats(1, 30))
def test_the_filter_has_a_butterworths_gain_twice_and_no_lag(hertz):
    raw, middle = sine(hertz, 500), slice(500, 1500)
    gain = 1 / (1 + (np.tan(np.pi * hertz / 500) / np.tan(np.pi * 8 / 500)) ** 4)
    smooth = raw.low_passed("key", 8)
    np.testing.assert_allclose(smooth.values[middle], gain * raw.values[middle], atol=1e-6)


def test_a_cutoff_past_half_the_rate_is_refused():
    with pytest.raises(MotorloopError, match="key=60 must be under half the rate, 100 Hz"):
        sine(1, 100).low_passed("key", 60)


def test_resampling_keeps_what_is_slow_and_does_not_alias_what_is_fast():
    mixed = Series(sine(2, 1000).values + sine(190, 1000).values, 0, 1000)
    np.testing.assert_allclose(
        mixed.resampled(100).values[20:380], sine(2, 100).values[20:380], atol=0.005
    )
