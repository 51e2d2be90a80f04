import pytest

from benchmarks.published import NEURONS, ridge_rows

# From scikit-learn's Ridge. The RNN has no score on `test_0`, where its array is constant, and its
# row is from least squares in NumPy.
REFERENCE = {
    "nusim": [0.962, 0.954, 0.939, 0.810, 0.872, 0.945],
    "RNN": [0.849, 0.962, 0.936, 0.506, -0.921],
    "emg": [0.879, 0.907, 0.879, 0.670, 0.625, 0.900],
    "kin": [0.770, 0.832, 0.826, 0.592, 0.671, 0.779],
    "clock": [0.979, 0.961, 0.941, 0.847, 0.889, 0.960],
}


def test_ridge_reproduces_the_reference_scores(data_root):
    rows = ridge_rows(data_root / "musim-published", data_root / "musim" / NEURONS)
    for model, expected in REFERENCE.items():
        assert list(rows[model].values()) == pytest.approx(expected, abs=0.002), model
