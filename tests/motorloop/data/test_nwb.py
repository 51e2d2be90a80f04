import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm

from mjx_envs.core.errors import MotorloopError
from motorloop.api.inspecting import inspect
from motorloop.data.formats.common.spikes import Spikes
from motorloop.data.reading import read_recording
from tests.motorloop.data.writers import write_nwb

pynwb = pytest.importorskip("pynwb")

COUNTS = np.arange(8, dtype=np.int16).reshape(4, 2)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("nwb") / "synthetic.nwb"
    scaled = {"unit": "volts", "conversion": 0.5, "offset": 1.0}
    series = [
        pynwb.TimeSeries(name="emg", data=COUNTS, rate=1000.0, starting_time=2.0, **scaled),
        pynwb.TimeSeries(name="elbow", data=[1.0, 2.0], unit="degrees", timestamps=[0.1, 0.4]),
    ]
    units = [
        {"id": 7, "spike_times": np.arange(0, 4, 0.025), "obs_intervals": [[0.0, 4.0]]},
        {"id": 9, "spike_times": [1.0], "obs_intervals": [[0.0, 2.0]]},
    ]
    write_nwb(path, series, units)
    return path


def test_a_series_is_in_its_stated_unit_and_on_its_own_clock(path):
    emg = read_recording(path, select="emg")
    assert (emg.names, emg.unit) == (("emg_0", "emg_1"), "volts")
    assert_allclose(emg.values, COUNTS * 0.5 + 1)
    assert_allclose(emg.time, [2, 2.001, 2.002, 2.003])
    elbow = read_recording(path, "angles", select="elbow")
    assert (elbow.names, elbow.unit, elbow.time.tolist()) == (("elbow",), "deg", [0.1, 0.4])
    assert set(elbow.also_holds) == {("signals", "emg"), ("signals", "units")}


def test_spikes_become_rates_where_a_unit_was_observed(path):
    recording = read_recording(path, "signals", select="units", smoothing=0.05)
    time, (steady, single) = recording.time, recording.values.T
    assert (recording.names, recording.unit) == (("unit_7", "unit_9"), "Hz")
    assert_allclose(steady[(time > 0.5) & (time < 3.5)], 40, rtol=1e-5)
    assert_allclose(single[time < 2], norm.pdf(time[time < 2], 1, 0.05), atol=1e-4)
    assert np.isnan(single[time > 2.05]).all()


def one_unit(spikes, deviation, observed=()):
    return Spikes(None, "", ("a",), [np.sort(spikes)], [np.array(observed)], 0, (0, 3), deviation)


@given(st.lists(st.floats(1, 2), max_size=20), st.floats(0.005, 0.1))
def test_a_rate_integrates_to_its_count_of_spikes(spikes, deviation):
    unit = one_unit(spikes, deviation)
    rates = unit.recording(unit.samples)
    assert np.trapezoid(rates.values[:, 0], rates.time) == pytest.approx(len(spikes), rel=1e-5)


@given(st.lists(st.floats(0, 3), max_size=20), st.integers(0, 299), st.integers(1, 50))
def test_any_stretch_is_a_sum_of_gaussians(spikes, first, count):
    rates = one_unit(spikes, 0.02).recording(range(first, min(first + count, 300)))
    expected = norm.pdf(rates.time[:, None], spikes, 0.02).sum(axis=1)
    assert_allclose(rates.values[:, 0], expected, atol=1e-3)


@given(st.lists(st.tuples(st.floats(0, 3), st.floats(0, 3)).map(sorted), min_size=1, max_size=4))
def test_counted_gaps_are_those_of_the_rates(intervals):
    unit = one_unit([1.0], 0.02, intervals)
    assert unit.totals(0)[0] == unit.recording(unit.samples).missing.sum()


def test_a_long_session_is_summarised_without_its_rates(tmp_path):
    spikes = 5400 + np.arange(0, 5400, 10.0)
    write_nwb(tmp_path / "a.nwb", units=[{"spike_times": spikes}] * 300)
    summary = inspect(tmp_path / "a.nwb")
    assert (summary["start"], summary["frames"], summary["missing"]) == (5399, 539_101, 0)
    assert summary["mean"]["unit_299"] == pytest.approx(0.1, rel=0.01)
    with pytest.raises(MotorloopError, match=r"the limit is .* Use data\.crop"):
        read_recording(tmp_path / "a.nwb")


def test_units_of_two_probes_may_share_an_id(tmp_path):
    write_nwb(tmp_path / "a.nwb", units=[{"id": 3, "spike_times": [1.0]}] * 2)
    recording = read_recording(tmp_path / "a.nwb")
    assert (recording.names, recording.duplicates) == (("unit_3", "unit_3#2"), ("unit_3",))


def test_a_spatial_series_is_a_marker_wherever_it_is(tmp_path):
    def series(name, unit):
        settings = {"reference_frame": "lab", "unit": unit, "rate": 10.0, "conversion": 0.001}
        return pynwb.behavior.SpatialSeries(name=name, data=COUNTS, **settings)

    path = tmp_path / "a.nwb"
    write_nwb(path, [series("hand_pos", "meters"), series("gaze", "degrees")])
    hand = read_recording(path)
    assert (hand.names, hand.unit) == (("hand_pos",), "m")
    assert hand.also_holds == (("signals", "gaze"),)
    assert_allclose(hand.values[:, 0], COUNTS / 1000)
    assert read_recording(path, "signals", select="hand_pos").names == ("hand_pos_0", "hand_pos_1")
    write_nwb(path, [series("eye", "m"), pynwb.behavior.Position(series("paw", "m"))])
    assert read_recording(path, "markers").names == ("paw",)
    assert read_recording(path, "markers", select="eye").names == ("eye",)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "Select one of: .*emg"),
        ({"kind": "markers"}, "holds no pose"),
        ({"select": "egm"}, "Did you mean 'emg'"),
        ({"select": "units", "smoothing": 0}, "smoothing above 0"),
        ({"select": "units", "smoothing": 1e-9}, "the limit is"),
    ],
)
def test_refusals(path, options, words):
    with pytest.raises(MotorloopError, match=words):
        read_recording(path, **options)


def test_the_missing_extra_is_named(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pynwb", None)
    with pytest.raises(MotorloopError, match=r"pip install .*\[nwb\]"):
        read_recording(path)
