"""Piecewise polynomials, written once for NumPy and JAX."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Array = Any  # of NumPy or of JAX


class Curve(NamedTuple):
    """The first and last pieces go on without end. Leading axes hold several curves."""

    knots: Array  # [..., pieces − 1], rising
    # [..., pieces, 2 + degree]: an origin, and the coefficients of rising powers of x − origin.
    # Every piece but the first has its origin at the knot where it begins.
    pieces: Array

    @classmethod
    def polynomial(cls, coefficients: Sequence[float] | np.ndarray) -> "Curve":
        return cls(np.zeros(0), np.array([[0.0, *coefficients]]))

    @classmethod
    def stacked(cls, curves: Sequence["Curve"]) -> "Curve":
        """Padded with pieces that are never reached, and that cost compiled code nothing."""
        count, width = np.max([(2, 3), *(np.shape(curve.pieces) for curve in curves)], axis=0)
        knots = np.full((len(curves), count - 1), np.inf)
        pieces = np.zeros((len(curves), count, width))
        for row, curve in enumerate(curves):
            own, columns = np.shape(curve.pieces)
            knots[row, : own - 1], pieces[row, :own, :columns] = curve
        return cls(knots, pieces)

    def at(self, x: Array) -> tuple[Array, Array, Array]:
        """The value, and its first and second derivatives."""
        origin, *coefficients = self._piece(x[..., None] > self.knots)
        t, value, slope, bend = x - origin, coefficients[-1], 0.0, 0.0
        for coefficient in coefficients[-2::-1]:
            value, slope, bend = value * t + coefficient, slope * t + value, bend * t + 2 * slope
        return value, slope, bend

    def crossing(self, gain: Array, tilt: Array, level: Array) -> Array:
        """The x at which gain f(x) + tilt x = level, for quadratic pieces that never fall.

        `gain` is at least zero, and `tilt` is above it.
        """
        at_knots = gain[..., None] * self.pieces[..., 1:, 1] + tilt[..., None] * self.knots
        origin, value, slope, square = self._piece(level[..., None] > at_knots)
        lack, rise = level - gain * value - tilt * origin, gain * slope + tilt
        final_rise = root_of(at_least(rise * rise + 4 * gain * square * lack, tilt * tilt))
        return origin + 2 * lack / (rise + final_rise)

    def _piece(self, passed: Array) -> Sequence[Array]:
        """A sum picks it out, since each lane of compiled code may want another piece."""
        xp = passed.__array_namespace__()
        passed, first = xp.where(passed, 1.0, 0.0), xp.ones((*passed.shape[:-1], 1))
        chosen = xp.concat([first, passed], axis=-1) - xp.concat([passed, 0 * first], axis=-1)
        return xp.unstack(xp.sum(chosen[..., None] * self.pieces, axis=-2), axis=-1)


def at_least(x: Array, low: Array) -> Array:
    """Passes the whole derivative at the bound, where a state often starts."""
    return x.__array_namespace__().where(x < low, low, x)


def between(x: Array, low: Array, high: Array) -> Array:
    return x.__array_namespace__().where(x > high, high, at_least(x, low))


def root_of(x: Array) -> Array:
    return x.__array_namespace__().sqrt(x)
