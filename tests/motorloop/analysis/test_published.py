import pytest

from benchmarks.published import NEURONS, ridge_rows, unscaled_rows
from motorloop import analysis
from motorloop.analysis.stand_ins import bases
from motorloop.analysis.timeline import window_over
from motorloop.data.hatsopoulos import read_hatsopoulos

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


def test_similarity_reproduces_the_reference_scores(data_root):
    rows = unscaled_rows(data_root / "musim-published", data_root / "musim" / NEURONS)
    assert rows["nusim"][:2] == pytest.approx([0.83, 0.83], abs=0.01)
    assert rows["clock"][:2] == pytest.approx([0.90, 0.85], abs=0.005)


def test_the_reaching_neurons_have_their_known_shape_and_the_basis_its_strength(data_root):
    (file,) = (data_root / "reaching" / "hatsopoulos").glob("*.npy")
    movements = read_hatsopoulos(file, 0.058, 0.2, "hand", [0, 0, 0], [[1, 0, 0], [0, 1, 0]])
    neurons = {condition.name: condition.neurons for condition in movements.conditions}
    markers = {condition.name: condition.markers for condition in movements.conditions}
    rates, window = {n: x.values for n, x in neurons.items()}, window_over(neurons, loop=False)
    basis = dict(zip(rates, window.of(bases(markers, window, loop=False)["basis"]), strict=True))
    epochs = ({name: x[rows] for name, x in rates.items()} for rows in (slice(21), slice(40, 81)))
    assert analysis.similarity(basis, rates).all == pytest.approx(0.82, abs=0.005)
    assert analysis.common_share(rates) == pytest.approx(0.34, abs=0.005)
    assert analysis.preparatory_overlap(*epochs) == pytest.approx(0.18, abs=0.005)
    assert analysis.participation_ratio(rates) == pytest.approx(8.3, abs=0.05)
