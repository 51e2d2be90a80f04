"""Named arrays in NPZ, MAT and HDF5."""

import re
import struct

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from mjx_envs.core.errors import MotorloopError
from motorloop.data.reading import read_recording
from tests.motorloop.data import writers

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


@pytest.mark.parametrize(
    ("markers", "described"),
    [
        (5, {}),
        (2, {"names": ["a", "b"]}),
        (3, {"data": np.zeros((6, 3, 3)), "p_max": np.ones((6, 3)), "sampleID": np.arange(6)}),
    ],
)
def test_dannce_puts_the_axes_second(read, markers, described):
    points = writers.synthetic_markers(6, markers)[1]
    recording = read({"pred": points.swapaxes(1, 2)} | described)
    assert_array_equal(recording.values, points)
    assert "(frames, axes, markers)" in recording.notices[0]
    assert_array_equal(recording.confidence, described.get("p_max"))


def test_three_markers_keep_the_usual_order(read):
    points = writers.synthetic_markers(6, 3)[1]
    assert_array_equal(read({"pred": points, "names": ["a", "b", "c"]}).values, points)


def test_flat_arrays_of_markers(read):
    flat = POINTS.reshape(4, 6)
    assert_array_equal(read({"xyz": flat}, "markers").values, POINTS)
    assert_array_equal(read({"markers": flat}).values, POINTS)
    assert_array_equal(read({"xyz": flat, "marker_names": ["a", "b"]}).values, POINTS)
    assert_array_equal(read({"xyz": flat}).values, flat)
    assert read({"xy": flat, "names": ["a", "b", "c"]}, "markers").values.shape == (4, 3, 2)
    by_axis = read({"xyz": flat, "names": ["a_x", "b_x", "a_y", "b_y", "a_z", "b_z"]}, "markers")
    assert (by_axis.names, by_axis.values[0].tolist()) == (("a", "b"), [[0, 2, 4], [1, 3, 5]])
    with pytest.raises(MotorloopError, match=re.escape("has shape (4, 5)")):
        read({"xyz": flat[:, :5]}, "markers")


def test_a_single_array(tmp_path):
    np.save(tmp_path / "a.npy", POINTS.reshape(4, 6))
    assert_array_equal(read_recording(tmp_path / "a.npy", "markers").values, POINTS)
    assert read_recording(tmp_path / "a.npy").names[0] == "signals_0"


def matlab_object(name, matlab_class):
    """As MATLAB saves one: a matrix of class 17 that refers to a hidden variable."""

    def element(code, content):
        return struct.pack("<2I", code, len(content)) + content + bytes(-len(content) % 8)

    reference = element(6, struct.pack("<2I", 13, 0)) + element(5, struct.pack("<2i", 1, 1))
    reference += element(1, b"") + element(6, struct.pack("<I", 0xDD000000))
    words = b"".join(element(1, word) for word in (name, b"MCOS", matlab_class))
    return element(14, element(6, struct.pack("<2I", 17, 0)) + words + element(14, reference))


def test_matlab_objects_matter_only_when_needed(tmp_path):
    def read_mat(variables, *objects):
        savemat(path := tmp_path / "a.mat", variables)
        path.write_bytes(path.read_bytes() + b"".join(matlab_object(*each) for each in objects))
        return read_recording(path)

    recording = read_mat({"emg": CHANNELS}, (b"log", b"table"), (b"day", b"datetime"))
    assert_array_equal(recording.values, CHANNELS)
    assert "are not read: log, day" in recording.notices[0]
    with pytest.raises(MotorloopError, match=r"MATLAB objects.*: log\. .*table2array"):
        read_mat({}, (b"log", b"table"))
    with pytest.raises(MotorloopError, match=r"'names' must be text.*cellstr"):
        read_mat({"emg": CHANNELS}, (b"names", b"string"))
    with pytest.raises(MotorloopError, match=r"Struct arrays .*: trials\."):
        read_mat({"trials": np.array([(CHANNELS,), (CHANNELS,)], [("emg", object)])})


def test_a_matlab_object_in_version_7_3(tmp_path):
    path = writers.write(writers.mat_hdf5, tmp_path)
    with h5py.File(path, "r+") as file:
        file["names"].attrs["MATLAB_object_decode"] = 3
    with pytest.raises(MotorloopError, match=r"MATLAB objects.*: names\."):
        read_recording(path)
