"""Piecewise polynomials and paths, held to SciPy and NumPy."""

import numpy as np
from scipy.interpolate import CubicSpline, PPoly

from mjx_envs.bodies.curves import Curve
from mjx_envs.bodies.paths import Paths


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


def test_a_path_is_chebyshevs_series_with_its_derivatives():
    rng, ranges = np.random.default_rng(0), np.array([[-1, 2.0], [0, 0.5]])
    series, degrees = rng.normal(size=(6, 4)), np.array(list(np.ndindex(6, 4)))
    paths = Paths.of(np.arange(1), np.arange(2), ranges, degrees, series.reshape(1, -1))
    angles, half = rng.uniform(*ranges.T), np.ptp(ranges, axis=1) / 2
    x, chebyshev = (angles - ranges.mean(1)) / half, np.polynomial.chebyshev
    length, slopes = paths.at(paths.tables, angles)
    np.testing.assert_allclose(length, chebyshev.chebval2d(*x, series))
    wanted = [chebyshev.chebval2d(*x, chebyshev.chebder(series, axis=axis)) for axis in (0, 1)]
    np.testing.assert_allclose(slopes[0], wanted / half)
