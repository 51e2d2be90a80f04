"""Named arrays in NPZ, MAT and HDF5."""

import re

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from mjx_envs.core.errors import MotorloopError
from motorloop.data.reading import read_recording

POINTS = np.arange(24.0).reshape(4, 2, 3)
CHANNELS = np.arange(10).reshape(5, 2)


@pytest.fixture
def read(tmp_path):
    def read_arrays(arrays, kind=None, **options):
        np.savez(tmp_path / "trial.npz", **arrays)
        return read_recording(tmp_path / "trial.npz", kind, **options)

    return read_arrays


def test_each_array_has_its_own_description(read):
    arrays = {"xyz": POINTS, "xyz_names": ["a", "b"], "rate": 50, "xyz_confidence": POINTS[..., 0]}
    arrays |= {"emg": CHANNELS, "emg_rate": 1000, "emg_unit": "mV"}
    markers, signals = read(arrays), read(arrays, "signals")
    assert (markers.names, markers.unit, markers.rate) == (("a", "b"), None, pytest.approx(50))
    assert_array_equal(markers.confidence, POINTS[..., 0])
    assert (signals.names, signals.unit) == (("emg_0", "emg_1"), "mV")
    assert signals.rate == pytest.approx(1000)
    assert_array_equal(signals.values, CHANNELS)


def test_other_spellings_of_a_description(read):
    recording = read({"positions": POINTS, "marker_names": ["a", "b"], "sampling_rate": 10})
    assert (recording.names, recording.rate) == (("a", "b"), pytest.approx(10))
    assert read({"emg": CHANNELS, "time": range(5), "time_unit": "ms"}).rate == pytest.approx(1000)


def test_an_array_is_chosen_by_kind_or_by_name(read):
    arrays = {"angles": CHANNELS, "neurons": CHANNELS + 1, "hand": POINTS[:, 0]}
    assert_array_equal(read(arrays, "angles").values, CHANNELS)
    assert_array_equal(read(arrays, select="neurons").values, CHANNELS + 1)
    hand = read(arrays, "markers", select="hand")
    assert (hand.names, hand.values.shape, hand.time) == (("hand",), (4, 1, 3), None)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"emg": CHANNELS, "lfp": CHANNELS}, "Select one of: emg, lfp"),
        ({"emg": CHANNELS.T, "time": np.arange(5)}, "Frames must be on the first axis"),
        ({"emg": CHANNELS, "names": ["a"]}, "'names' has 1 entries"),
        ({"emg": CHANNELS, "rate": 0}, "not a positive number"),
        ({"emg": CHANNELS, "rate": "fast"}, "'rate' must be numbers"),
        ({"emg": [[1, 2], [3, np.inf]]}, "frame 2: 'emg_1' is infinite"),
        ({"markers": POINTS.T}, "has shape (3, 2, 4)"),
    ],
)
def test_doubtful_arrays_are_refused(read, arrays, words):
    with pytest.raises(MotorloopError, match=re.escape(words)):
        read(arrays)


def test_matlab_rows_and_padded_names(tmp_path):
    variables = {"emg": CHANNELS, "labels": ["biceps", "fcr"], "time": np.arange(5) / 10}
    savemat(tmp_path / "a.mat", variables | {"notes": {"who": "synthetic"}}, do_compression=True)
    recording = read_recording(tmp_path / "a.mat")
    assert recording.names == ("biceps", "fcr")
    assert_array_equal(recording.values, CHANNELS)
    assert_allclose(recording.time, variables["time"])


def test_deeplabcut_in_the_fixed_layout_of_pandas(tmp_path):
    levels = [(["net"], [0] * 6), (["paw", "nose"], [1, 1, 1, 0, 0, 0])]
    levels.append((["likelihood", "x", "y"], [1, 2, 0] * 2))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        group = file.create_group("df")
        group.attrs.update(pandas_type="frame", nblocks=1, axis0_nlevels=3, block0_items_nlevels=3)
        group["axis1"], group["block0_values"] = np.arange(4), POINTS.reshape(4, 6)
        for level, (words, codes) in enumerate(levels):
            group[f"block0_items_level{level}"] = np.array(words, "S")
            group[f"block0_items_label{level}"] = codes
    recording = read_recording(tmp_path / "a.h5")
    assert (recording.names, recording.unit) == (("nose", "paw"), "pixels")
    assert_array_equal(recording.values, POINTS[..., :2])
    assert_array_equal(recording.confidence, POINTS[..., 2])
