import pytest

from benchmarks.published import NEURONS, ridge_rows

# From scikit-learn's Ridge. In float32, its last score for the RNN moves between −1.131 and
# −1.136 with the order of the rows, so that one is its result in float64.
REFERENCE = {
    "nusim": [0.962, 0.954, 0.939, 0.810, 0.872, 0.945],
    "RNN": [0.849, 0.962, 0.937, 0.511, -4.462, -1.134],
    "emg": [0.879, 0.907, 0.879, 0.670, 0.625, 0.900],
    "kin": [0.770, 0.832, 0.826, 0.592, 0.671, 0.779],
    "clock": [0.979, 0.961, 0.941, 0.847, 0.889, 0.960],
}


def test_ridge_reproduces_the_reference_scores(data_root):
    rows = ridge_rows(data_root / "musim-published", data_root / "musim" / NEURONS)
    for model, expected in REFERENCE.items():
        assert list(rows[model].values()) == pytest.approx(expected, abs=0.002), model
