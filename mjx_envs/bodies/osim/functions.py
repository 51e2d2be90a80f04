"""OpenSim's functions as piecewise polynomials: exactly for joints, and closely for muscles."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import opensim

from mjx_envs.bodies.curves import Curve

HIGHEST_DEGREE, ROUNDING, CLOSE = 9, 1e-11, 1e-7
PIECES = 16  # for a function that is no polynomial, and has no knots of its own


def number(part: Any, name: str) -> float:
    """A property that Python has no method for."""
    return opensim.PropertyHelper.getValueDouble(part.getPropertyByName(name))


class Function(NamedTuple):
    value: Callable[[float], float]
    knots: Sequence[float] = ()

    @classmethod
    def of(cls, function: Any, factor: float = 1.0) -> "Function":
        inner, knots = function, []
        while multiple := opensim.MultiplierFunction.safeDownCast(inner):
            inner = multiple.getFunction()
        for kind in (opensim.SimmSpline, opensim.PiecewiseLinearFunction, opensim.GCVSpline):
            if spline := kind.safeDownCast(inner):
                knots = [spline.getX(index) for index in range(spline.getSize())]
        return cls(lambda x: factor * function.calcValue(opensim.Vector(1, float(x))), knots)

    def travel(self, rest: float, span: Sequence[float]) -> Curve | None:
        """Its change from `rest` against that of its argument; None if no curve is close."""
        start = self.value(rest)

        def piece(origin: float, low: float, high: float) -> np.ndarray | None:
            """Of the lowest degree that is exact."""
            x = (low + high) / 2 + (high - low) / 2 * np.polynomial.chebyshev.chebpts1(16)
            y, width = np.array([self.value(place) - start for place in x]), high - low
            for degree in range(HIGHEST_DEGREE + 1):
                powers = np.vander((x - origin) / width, degree + 1, increasing=True)
                coefficients = np.linalg.lstsq(powers, y)[0]
                if (error := np.abs(powers @ coefficients - y).max()) < ROUNDING:
                    break
            row = np.zeros(HIGHEST_DEGREE + 2)
            coefficients[np.abs(coefficients) < ROUNDING] = 0
            row[: degree + 2] = origin - rest, *(coefficients / width ** np.arange(degree + 1))
            return row if error < (CLOSE if len(knots) else ROUNDING) else None

        knots, low, high = np.unique(self.knots), min(span[0], rest - 1), max(span[1], rest + 1)
        rows = [] if len(knots) else [piece(rest, low, high)]
        if not rows or rows[0] is None:
            knots = knots if len(knots) else np.linspace(low, high, PIECES + 1)
            ends = [knots[0] - 1, *knots, knots[-1] + 1]
            rows = [piece(max(a, knots[0]), a, b) for a, b in pairwise(ends)]
        if any(row is None for row in rows):
            return None
        pieces = np.array(rows)
        used = max(3, np.flatnonzero(pieces.any(axis=0)).max(initial=0) + 1)
        return Curve(knots - rest, pieces[:, :used])


def approximated(
    x: np.ndarray, y: np.ndarray, tolerance: np.ndarray | float, rising: bool = False
) -> Curve:
    """Few pieces that pass within `tolerance` of the samples, with a straight one at each end.

    They are cubic or, where they must be `rising`, quadratic. One begins at any sample at zero.
    """
    allowed = np.broadcast_to(tolerance, y.shape)

    def piece(first: int, last: int) -> tuple[list[float], bool]:
        """Through both ends, and whether it is close enough between them."""
        part, width, rise = slice(first, last + 1), x[last] - x[first], y[last] - y[first]
        t = (x[part] - x[first]) / width
        bumps = np.column_stack([t * (1 - t), t * t * (1 - t) * (not rising)]) / allowed[part, None]
        lack = (y[part] - y[first] - rise * t) / allowed[part]
        a, b = np.linalg.lstsq(bumps, lack)[0]
        a = np.clip(a, -0.9 * rise, 0.9 * rise) if rising else a
        powers = np.array([y[first], rise + a, b - a, -b]) / width ** np.arange(4)
        return [x[first], *powers], np.abs(bumps @ (a, b) - lack).max() <= 1

    def straight(end: int, inner: int) -> list[float]:
        slope = (y[inner] - y[end]) / (x[inner] - x[end])
        return [x[end], y[end], slope * (abs(slope) > 1e-4), 0, 0]

    rows, first = [straight(0, 1)], 0
    for stop in [*np.flatnonzero(x[1:-1] == 0) + 1, len(x) - 1]:
        while first < stop:
            lasts = range(first + 1, stop + 1)
            last = first + bisect_left(lasts, True, key=lambda last: not piece(first, last)[1])
            rows.append(piece(first, last)[0])
            first = last
    pieces = np.array([*rows, straight(-1, -2)])
    return Curve(pieces[1:, 0], pieces[:, : 4 if rising else 5])
