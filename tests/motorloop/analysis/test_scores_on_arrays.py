import numpy as np
import pytest
import scipy.linalg
import scipy.spatial
from hypothesis import given
from hypothesis import strategies as st

from motorloop import MotorloopError
from motorloop.analysis import (
    cca,
    clock_null,
    decode,
    noise_ceiling,
    pca,
    procrustes,
    ridge,
    tracking_error,
)
from motorloop.analysis.nulls import kinematics_null

seeds = st.integers(0, 2**32 - 1)


def noise(seed, channels, samples=30):
    random = np.random.default_rng([seed, channels])
    return {name: random.normal(size=(samples, channels)) for name in "abc"}


@given(seeds, st.floats(0.01, 100))
def test_ridge_matches_augmented_least_squares(seed, alpha):
    x, y = noise(seed, 5), noise(seed, 3)
    y = {name: values * [1, 5, 0.1] + x[name][:, :3] + 7 for name, values in y.items()}
    design = np.r_[np.c_[np.r_[x["a"], x["b"]], np.ones(60)], np.sqrt(alpha) * np.eye(5, 6)]
    weights = scipy.linalg.lstsq(design, np.r_[y["a"], y["b"], np.zeros((5, 3))])[0]
    misses = y["c"] - np.c_[x["c"], np.ones(30)] @ weights
    by_channel = 1 - (misses**2).mean(0) / y["c"].var(0)
    assert ridge(x, y, alpha)["c"] == pytest.approx(np.average(by_channel, weights=y["c"].var(0)))


@given(seeds)
def test_cca_gives_the_cosines_of_the_principal_angles(seed):
    x, y = noise(seed, 5)["a"], noise(seed, 3)["a"]
    angles = scipy.linalg.subspace_angles(x - x.mean(0), y - y.mean(0))
    np.testing.assert_allclose(cca({0: x}, {0: y})[0], np.cos(angles)[::-1], atol=1e-8)


def test_cross_validation_keeps_a_true_relation_and_drops_a_chance_one():
    x, y = noise(0, 11), noise(0, 10)
    chance = np.mean(list(cca(x, y, cross_validated=True).values()))
    assert abs(chance) < 0.1 < 0.2 < np.mean(list(cca(x, y).values()))
    mixed = {name: values @ y["a"][:10] for name, values in y.items()}
    np.testing.assert_allclose(cca(mixed, y, cross_validated=True)["b"], 1)


def test_dimensions_that_a_model_lacks_count_as_zero():
    y = noise(0, 3)
    np.testing.assert_allclose(cca({n: v[:, :1] for n, v in y.items()}, y)["a"], [1, 0, 0])
    constant = dict.fromkeys(y, np.full((30, 2), 0.1))
    assert not cca(constant, y)["a"].any()
    assert procrustes(constant, y)["a"] == 1


@given(seeds, st.integers(1, 4))
def test_procrustes_matches_scipy(seed, channels):
    x, y = noise(seed, channels), noise(seed + 1, 4)
    *_, expected = scipy.spatial.procrustes(y["a"], np.pad(x["a"], ((0, 0), (0, 4 - channels))))
    assert procrustes(x, y)["a"] == pytest.approx(expected)


def test_procrustes_on_few_components_ignores_the_rest():
    phase = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    x, y = ({0: np.c_[3 * np.cos(phase), 2 * np.sin(phase), np.sin(k * phase)]} for k in (2, 3))
    assert procrustes(x, y, 2)[0] == pytest.approx(0)
    assert procrustes(x, y)[0] == pytest.approx(1 - (13 / 14) ** 2)


def test_pca_finds_the_axes_of_an_ellipse():
    phase = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    found = pca({0: np.c_[np.sin(phase), np.full(40, 5), 3 * np.cos(phase)]})
    np.testing.assert_allclose(found.variance, [0.9, 0.1])
    np.testing.assert_allclose(found.axes.T, [[0, 0, 1], [1, 0, 0]], atol=1e-9)
    np.testing.assert_allclose(found.projections[0][:, 0], 3 * np.cos(phase), atol=1e-9)


def test_the_clock_explains_its_own_harmonics_and_no_others():
    samples = {"a": 100, "b": 150, "c": 200, "d": 260}

    def wave(turns):
        return {
            name: np.sin(2 * np.pi * turns * np.arange(count) / count + 1)[:, None] / count
            for name, count in samples.items()
        }

    assert ridge(clock_null(samples), wave(4))["b"] > 0.999
    assert ridge(clock_null(samples, tapered=True), wave(4))["b"] > 0.999
    assert ridge(clock_null(samples), wave(5))["b"] < 0.001
    assert ridge(clock_null(samples, loop=False), wave(0.5))["b"] > 0.999


def test_the_kinematics_null_does_not_depend_on_units_or_origin():
    path = noise(0, 2)
    moved = kinematics_null({name: 1000 * values + 3 for name, values in path.items()})
    np.testing.assert_allclose(moved["a"], kinematics_null(path)["a"])


def test_the_noise_ceiling_is_the_share_of_signal_in_the_mean():
    random = np.random.default_rng(0)
    trials = random.normal(size=(500, 8)) + 3 * random.normal(size=(9, 500, 8)) + 10
    assert noise_ceiling({0: trials})[0] == pytest.approx(1 / (1 + 3**2 / 9), abs=0.03)


def test_a_target_is_decoded_only_where_it_is_present():
    random = np.random.default_rng(0)
    goals = dict(enumerate(random.normal(size=(20, 2))))
    activity = {trial: random.normal(size=(10, 6)) for trial in goals}
    for trial, goal in goals.items():
        activity[trial][4:7, :2] = goal
    assert decode(activity, goals, dict.fromkeys(goals, slice(4, 7))) > 0.99
    assert decode(activity, goals, dict.fromkeys(goals, slice(0, 4))) < 0


def test_tracking_error_skips_gaps():
    target = np.array([[[0.003, 0, 0.004]], [[np.nan] * 3]])
    found = tracking_error(np.zeros((2, 1, 3)), target, (True, False, True))
    assert found == pytest.approx({"rmse_mm": 12.5**0.5, "distance_mm": 5})


X = noise(0, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ridge(X["a"], X), r"model must be \{condition"),
        (lambda: ridge({"a": X["a"]}, {"a": X["a"]}), "2 or more conditions"),
        (lambda: ridge(X | {"d": X["a"]}, X), "must map the conditions"),
        (lambda: ridge(X | {"b": X["b"][1:]}, X), "'b' has 29 samples"),
        (lambda: ridge(X, X, alpha=0), "alpha must be a positive"),
        (lambda: cca(X, X | {"b": X["b"] * np.nan}), r"recording\['b'\] is NaN"),
        (lambda: cca(X | {"b": X["b"][:, :1]}, X), "'a' has 2 channels"),
        (lambda: procrustes(X, X | {"b": X["b"] * 0}), "is constant"),
        (lambda: pca({0: [1, 2, 3]}), r"needs \[time, channels\]"),
        (lambda: pca({0: [["x"]]}), "real numbers"),
        (lambda: pca({0: np.full((7, 2), 0.1)}), "constant"),
        (lambda: decode(X, dict.fromkeys(X, 1)), "same target"),
        (lambda: decode(X, X, dict.fromkeys(X, slice(40, 50))), "holds none"),
        (lambda: noise_ceiling(X), r"needs \[trials, time, channels\]"),
        (lambda: clock_null({0: 1}), "2 or more samples"),
        (lambda: tracking_error(X["a"], X["a"]), "markers, 3"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(MotorloopError, match=message):
        call()
