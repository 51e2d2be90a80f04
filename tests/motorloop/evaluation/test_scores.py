import numpy as np
import pytest

from motorloop.evaluation import scores


def test_rmse_is_per_recorded_axis_and_distance_is_euclidean():
    target = np.zeros((3, 1, 3))
    target[2] = np.nan
    marker = np.array([[[0.003, 0.012, 0.004]]] * 2 + [[[9, 9, 9]]])
    assert scores.rmse_mm(marker, target, np.array([[True, False, True]])) == pytest.approx(
        5 / 2**0.5
    )
    assert scores.distance_mm(marker, target) == pytest.approx(13)


def test_a_diverged_rollout_is_not_taken_for_a_gap():
    marker, target = np.array([[[0.0] * 3], [[np.nan] * 3]]), np.zeros((2, 1, 3))
    assert np.isnan(scores.rmse_mm(marker, target, np.ones((1, 3), bool)))
    assert np.isnan(scores.distance_mm(marker, target))


def test_the_neural_fit_is_one_for_a_match_and_zero_for_each_neurons_mean():
    neurons = np.random.default_rng(0).normal([1, -2], [1, 3], (50, 2))
    assert scores.neural_fit(np.hstack([neurons, neurons**2]), neurons) == 1
    assert scores.neural_fit(np.tile(neurons.mean(0), (50, 1)), neurons) == pytest.approx(0)
