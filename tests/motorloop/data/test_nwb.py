import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.spikes import firing_rates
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


@given(st.lists(st.floats(1, 2), max_size=20), st.floats(0.005, 0.1))
def test_a_rate_integrates_to_its_count_of_spikes(spikes, deviation):
    time, rates = firing_rates([np.array(spikes)], 0, 3, deviation)
    assert np.trapezoid(rates[:, 0], time) == pytest.approx(len(spikes), rel=1e-5)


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
