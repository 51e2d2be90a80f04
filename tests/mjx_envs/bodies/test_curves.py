"""Piecewise polynomials and paths, held to SciPy and NumPy."""

import numpy as np
import pytest
from scipy.interpolate import CubicSpline, PPoly
from scipy.optimize import approx_fprime
from scipy.spatial.transform import Rotation

from mjx_envs.bodies.curves import Curve
from mjx_envs.bodies.paths import Paths, waves


def curve_of(spline):
    return Curve(spline.x[1:-1], np.column_stack([spline.x[:-1], spline.c[::-1].T]))


def test_stacked_curves_have_scipys_values_and_derivatives():
    rng = np.random.default_rng(0)
    splines = [CubicSpline(np.sort(rng.normal(size=n)), rng.normal(size=n)) for n in (2, 4, 9)]
    x = rng.normal(0, 2, (50, 3))
    for order, found in enumerate(Curve.stacked(list(map(curve_of, splines))).at(x)):
        wanted = [spline(own, order) for spline, own in zip(splines, x.T, strict=True)]
        np.testing.assert_allclose(found.T, wanted, 1e-9, 1e-9)


def test_a_crossing_is_found_on_any_piece_even_a_flat_one():
    rng = np.random.default_rng(0)
    slopes = np.array([0, 0, *rng.uniform(0, 5, 5), 0.3, 0.3])
    spline = PPoly([np.diff(slopes), slopes[:-1]], np.arange(-4.0, 5)).antiderivative()
    x, gain, tilt = rng.uniform((-6, 0, 1e-4), (6, 2, 1), (200, 3)).T
    found = curve_of(spline).crossing(gain, tilt, gain * spline(x) + tilt * x)
    np.testing.assert_allclose(found, x, atol=1e-9)


def test_a_straight_path_across_hinges_is_exact_with_its_derivatives():
    def length(angles):
        end = Rotation.from_euler("XYZ", angles).apply([0.02, -0.2, 0.03])
        return 0.1 + np.linalg.norm(end - [0.05, 0.1, -0.04], axis=-1)

    rng, ranges = np.random.default_rng(0), np.array([[-1, 2.0], [0, 0.5], [-2, 2]])
    degrees = rng.permutation([*np.ndindex(3, 3, 3), (5, 0, 0), (0, 0, 4)])
    angles = rng.uniform(*ranges.T, (100, 3))
    terms = waves(angles, ranges, 5)[0][:, np.arange(3), degrees].prod(axis=-1)
    table = np.append([0.1, 1e-6], np.linalg.lstsq(terms, (length(angles) - 0.1) ** 2)[0])
    paths, unseen = Paths(np.arange(1), np.arange(3), ranges, degrees, table), ranges @ (0.3, 0.7)
    for found, slopes in paths.at(table[None], unseen), paths.summed(table, *paths.shared(unseen)):
        np.testing.assert_allclose(found, length(unseen))
        np.testing.assert_allclose(slopes.ravel(), approx_fprime(unseen, length), atol=1e-7)


@pytest.mark.parametrize("half", [0.01, 1.0, np.pi])
def test_waves_stay_apart_over_any_range_and_have_their_slopes(half):
    angles, ranges = 1 + np.linspace(-half, half, 20001)[:, None], 1 + half * np.array([[-1, 1]])
    values, slopes = (x[:, 0] for x in waves(angles, ranges, 12))
    assert np.linalg.cond(values) < 10
    wanted = np.gradient(values, angles[:, 0], axis=0, edge_order=2)
    np.testing.assert_allclose(half * slopes, half * wanted, atol=0.01)
