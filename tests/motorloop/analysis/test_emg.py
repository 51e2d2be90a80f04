import pickle

import numpy as np
import pytest

from motorloop import MotorloopError
from motorloop.data.musim import read_emg, read_musim

EMG = np.array([[1.0, -40, 0], [2, 10, 0], [0, 20, 0]])
SAMPLES = {"train_0": 3, "train_1": 3, "test_0": 3}


def write(path, contents):
    path.write_bytes(pickle.dumps(contents))
    return path


def test_each_channel_has_one_scale_from_the_training_conditions(tmp_path):
    path = np.zeros((1, 3, 3))
    kinematics = {"marker_names": ["hand"], "train": [path, path], "test": [path]}
    movements = read_musim(
        write(tmp_path / "kinematics.pkl", kinematics),
        emg=write(tmp_path / "emg.pkl", {"train": [EMG, EMG / 2], "test": [EMG * 3]}),
        neurons=None, stimulus=None, rate=100, scale=[1], center=[[0, 0, 0]], origin=[0, 0, 0],
    )  # fmt: skip
    for condition, gain in zip(movements.conditions, (1, 0.5, 3), strict=True):
        np.testing.assert_allclose(condition.emg.values, gain * EMG / [2, 40, 1])


def test_flat_files_are_matched_by_their_names(tmp_path):
    path = write(tmp_path / "emg_train.pkl", {0: EMG, 1: EMG})
    assert list(read_emg(path, SAMPLES)) == ["train_0", "train_1"]
    write(tmp_path / "emg_test.pkl", {0: EMG})
    assert list(read_emg(path, SAMPLES)) == list(SAMPLES)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({0: EMG}, "no 'train' key"),
        ({"train": {0: EMG[:2]}}, "with 3 rows"),
        ({"train": {7: EMG}}, "unknown condition 'train_7'"),
        ({"train": {0: EMG * 0}}, "no scale"),
    ],
)
def test_bad_files_are_named(tmp_path, contents, message):
    with pytest.raises(MotorloopError, match=message):
        read_emg(write(tmp_path / "emg.pkl", contents), SAMPLES)
