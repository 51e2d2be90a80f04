"""Signals are ramps in time, so that a sample's value says when it was taken."""

import numpy as np
import pytest

from motorloop import MotorloopError
from motorloop.config.data import Channels
from motorloop.config.loading import PATH_KEYS, Request
from motorloop.config.parsing import read_overrides
from tests.motorloop.data.preparation.lab import RATE, angles, positions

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
