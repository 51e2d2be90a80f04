"""Signals are ramps in time, so that a sample's value says when it was taken."""

import numpy as np
import pytest
from scipy.stats import norm

from motorloop import MotorloopError
from motorloop.config.data import Channels
from motorloop.config.loading import PATH_KEYS, Request
from motorloop.config.parsing import read_overrides
from tests.motorloop.data.preparation.lab import RATE, angles, positions
from tests.motorloop.data.writers import trc, write_nwb

TIME = np.arange(60) / RATE
FAST = np.arange(-1000, 2000) / 1000


@pytest.fixture(autouse=True)
def two_trials(lab):
    for number in (1, 2):
        lab.markers(positions(angles(phase=number)), f"reach{number}")


def test_neurons_align_by_time_with_their_lag_and_the_training_peak_as_scale(lab):
    for number in (1, 2):
        columns = {"quiet": number * (1 + FAST), "loud": 50 * (2 - FAST)}
        lab.table(f"units_{number}.csv", FAST, columns)
    train, test = lab.conditions(test=2, neurons={"files": "units_*.csv", "lag": 0.1})
    expected = np.column_stack([1 + (TIME - 0.1), 2 - (TIME - 0.1)])
    expected /= expected.max(0)
    np.testing.assert_allclose(train.neurons.values, expected, atol=1e-3)
    np.testing.assert_allclose(test.neurons.values, expected * [2, 1], atol=2e-3)
    assert test.neurons.names == ("quiet", "loud")
    np.testing.assert_allclose(test.neurons.peaks, [1.49, 105], rtol=1e-3)


def test_raw_emg_becomes_its_envelope(lab):
    raw = 3 + (1 + FAST) * np.sin(2 * np.pi * 97 * FAST)
    lab.table("reach1.csv", FAST, {"biceps": raw, "other": FAST})
    emg = {"files": "reach1.csv", "channels": "BICEPS", "rectify": True, "low_pass": 10}
    first, second = lab.conditions(emg=emg)
    np.testing.assert_allclose(first.emg.values[:, 0], (1 + TIME) / (1 + TIME[-1]), atol=0.01)
    assert second.emg is None and "data.emg has no file for reach2." in lab.said


def test_a_movement_is_cut_to_its_neurons_and_refused_if_the_clocks_differ(lab):
    lab.table("reach1.csv", 100 + TIME[:30], {"unit": 1 + TIME[:30]})
    with pytest.raises(MotorloopError, match=r"give data.neurons.start"):
        lab.prepare(neurons="reach1.csv")
    first, _ = lab.conditions(neurons={"files": "reach1.csv", "start": 0.2})
    np.testing.assert_allclose(first.markers.values, positions(angles(phase=1))[19:51])


def test_a_stimulus_is_sensed_and_starts_with_the_hold(lab):
    for number in (1, 2):
        lab.table(f"cue{number}.csv", TIME, {"light": 1.0 * (TIME >= 0.2)})
    setup = lab.prepare({"task": {"hold": 0.1}}, stimulus="cue*.csv").setup
    assert "stimulus/0" in setup.obs_names
    assert setup.movements.conditions[0].stimulus.values[:, 0].argmax() == 30


def test_the_split_does_not_change_a_pair(lab):
    lab.table("units1.csv", TIME, {"unit": TIME})
    with pytest.raises(MotorloopError, match="no training condition has a file"):
        lab.prepare(train=2, test=[], neurons="units1.csv")
    assert "In neither data.train nor data.test, so left out: reach1." in lab.said


def test_a_stimulus_on_another_clock_is_refused(lab):
    lab.table("cue1.csv", 100 + TIME, {"light": TIME})
    with pytest.raises(MotorloopError, match=r"give data.stimulus.start"):
        lab.prepare(stimulus="cue1.csv")


def test_a_blank_first_sample_is_no_gap(lab):
    time = FAST[1000:]
    lab.table("reach1.csv", time, {"biceps": np.where(time > 0, 1 + time, np.nan)})
    first, _ = lab.conditions(emg="reach1.csv")
    np.testing.assert_allclose(first.emg.values[:, 0], (1 + TIME) / (1 + TIME[-1]), atol=0.005)


def test_retiming_the_markers_asks_for_the_rate_of_their_own_signals(lab):
    with pytest.raises(MotorloopError, match=r"Give data.emg.rate"):
        lab.prepare(rate=50, emg={"channels": "biceps"})


@pytest.mark.parametrize(
    ("emg", "override", "expected"),
    [
        ("a.csv", "data.emg.lag=0.1", Channels(files="a.csv", lag=0.1)),
        ("a.csv", "data.emg.files=[b.csv, c.csv]", Channels(files=("b.csv", "c.csv"))),
        ({"files": "a.csv", "lag": 0.1}, "data.emg=b.csv", Channels(files="b.csv", lag=0.1)),
        ({"files": "a.csv"}, "data.emg=null", None),
    ],
)
def test_either_form_of_a_signal_overrides_either(lab, emg, override, expected):
    request = Request.read(lab.config(emg=emg), read_overrides([override], PATH_KEYS))
    assert request.resolve(False).data.emg == expected


def scaled_rate(time, spikes):
    return (rate := norm.pdf(time[:, None], spikes, 0.02).sum(axis=1)) / rate.max()


def test_only_the_used_windows_of_a_long_session_become_rates(lab):
    """All of it would be 300 units for 90 minutes, which is past the limit."""
    spikes = np.array([5400.2, 5400.25, 5400.4, 10_799.3, 10_799.35, 10_800.0])
    write_nwb(lab.folder / "units.nwb", units=[{"spike_times": spikes}] * 300)
    time = np.concatenate([5400 + TIME, 10_799 + TIME])
    lab.markers(positions(angles(120)), "session", rate=None, time=time)
    crop = [[5400, 5400.59], [10_799, 10_799.59]]
    early, late = lab.conditions(files="session.npz", crop=crop, neurons="units.nwb")
    found = np.concatenate([early.neurons.values, late.neurons.values])
    np.testing.assert_allclose(found[:, 299], scaled_rate(time, spikes), atol=1e-4)


def test_late_spikes_on_another_clock_are_refused_until_placed(lab):
    spikes = np.array([5400.2, 5400.3, 5402])
    write_nwb(lab.folder / "reach1.nwb", units=[{"spike_times": spikes}])
    with pytest.raises(MotorloopError, match=r"from 5399 to 5402 s.*where 0 s of that file"):
        lab.prepare(neurons="reach1.nwb")
    first, _ = lab.conditions(neurons={"files": "reach1.nwb", "start": -5400, "lag": 0.1})
    expected = scaled_rate(TIME, spikes - 5399.9)
    np.testing.assert_allclose(first.neurons.values[:, 0], expected, atol=1e-4)


def test_a_window_of_spikes_is_cleaned_as_the_whole_would_be(lab):
    spikes = np.sort(np.random.default_rng(0).uniform(0, 6, 200))
    unit = {"spike_times": spikes, "obs_intervals": [[0, 3.2], [3.24, 6.0]]}
    write_nwb(lab.folder / "reach1.nwb", units=[unit])
    time = np.arange(601) / 100
    rate = np.where((time > 3.205) & (time < 3.235), np.nan, scaled_rate(time, spikes))
    lab.table("reach1.csv", time, {"unit_0": rate})
    windowed, whole = (
        lab.conditions(neurons={"files": file, "start": -3, "low_pass": 4})[0].neurons.values
        for file in ("reach1.nwb", "reach1.csv")
    )
    np.testing.assert_allclose(windowed, whole, atol=1e-4)


def test_a_duplicate_name_is_refused_only_when_used(lab):
    columns = {"a": 1 + TIME, "b": 2 + TIME, "c": 3 + TIME}
    lab.table("reach1.csv", TIME, columns)
    path = lab.folder / "reach1.csv"
    path.write_text(path.read_text().replace("a,b,c", "a,b,a"))
    first, _ = lab.conditions(emg={"files": "reach1.csv", "channels": ["b", "a#2", "a#1"]})
    np.testing.assert_allclose(first.emg.values[0], [2 / 2.59, 3 / 3.59, 1 / 1.59])
    for channels in (["A"], []):
        with pytest.raises(MotorloopError, match=r"more than once. Say which"):
            lab.prepare(emg={"files": "reach1.csv", "channels": channels})


def test_two_subjects_do_not_share_the_model(lab):
    points = positions(angles())
    names = ["A:elbow", "A:wrist", "B:elbow", "B:wrist"]
    trc(lab.folder / "pair.trc", names, 1000 * np.concatenate([points + 1, points], axis=1))
    with pytest.raises(MotorloopError, match=r"would both follow elbow. Pick a subject"):
        lab.prepare(files="pair.trc")
    (only,) = lab.conditions(files="pair.trc", select="B")
    np.testing.assert_allclose(only.markers.values, points)
