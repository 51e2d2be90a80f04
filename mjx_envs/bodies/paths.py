"""The lengths of muscles as functions of the coordinates that they span, for NumPy and JAX.

A length is a fixed part, plus the root of a polynomial in the coordinates' sines and cosines. That
is exact, in few terms, for a straight line across hinges.
"""

from typing import NamedTuple

import numpy as np

from mjx_envs.bodies.curves import Array, at_least, between, root_of

# Half of a range, in radians. A wider one gets slower waves, so that its two ends may differ.
WIDEST = 2.2


class Paths(NamedTuple):
    """Muscles that span the same joints. Past the fitted range, moment arms stay as they are."""

    actuators: np.ndarray
    joints: np.ndarray
    ranges: np.ndarray  # [joints, 2]
    degrees: np.ndarray  # [terms, joints]: a term is a product of one wave of each joint
    # [muscles, 2 + terms]: the fixed part, a floor under the polynomial, and its coefficients.
    tables: np.ndarray

    def at(self, tables: Array, angles: Array) -> tuple[Array, Array]:
        """Lengths, and their slopes against `angles` [..., joints], for `tables` or one row."""
        return self.summed(tables, *self.shared(angles))

    def shared(self, angles: Array) -> tuple[Array, Array, Array]:
        """The work that is the same for every muscle: `waves`, and how far past the range."""
        inside = between(angles, *self.ranges.T)
        return *waves(inside, self.ranges, self.degrees.max()), angles - inside

    def summed(
        self, tables: Array, values: Array, slopes: Array, past: Array
    ) -> tuple[Array, Array]:
        """Over one joint at a time, so that terms which differ only in it become one."""
        xp, degrees = values.__array_namespace__(), self.degrees
        sums = tables[..., None, 2:]  # [..., the square and its slopes so far, terms]
        for joint in reversed(range(len(self.joints))):
            places, degrees = _merged(degrees)
            sums = xp.concat([sums, xp.zeros_like(sums[..., :1])], axis=-1)[..., places.ravel()]
            sums = xp.reshape(sums, (*sums.shape[:-1], *places.shape))
            value, slope = (x[..., joint, None, None, : places.shape[1]] for x in (values, slopes))
            old, new = xp.sum(sums * value, axis=-1), xp.sum(sums[..., :1, :, :] * slope, axis=-1)
            sums = xp.concat([old[..., :1, :], new, old[..., 1:, :]], axis=-2)
        root = root_of(at_least(sums[..., 0, 0], tables[..., 1]))
        arms = sums[..., 1:, 0] * (0.5 / root)[..., None]
        return tables[..., 0] + root + xp.sum(arms * past, axis=-1), arms


def waves(angles: Array, ranges: np.ndarray, degree: int) -> tuple[Array, Array]:
    """[..., joints, 1 + degree] each: the values of a basis, and their slopes.

    The first 2n + 1 span the sines and cosines of up to n times the angle. They are Chebyshev's
    polynomials of the half angle's sine, with its cosine as a factor of the odd ones, and so stay
    far from each other over a narrow range too.
    """
    xp, half = angles.__array_namespace__(), np.ptp(ranges, axis=1) / 2
    rate = np.minimum(1, WIDEST / half) / 2
    turn, scale = (angles - ranges.mean(axis=1)) * rate, 1 / np.sin(rate * half)
    sine, cosine = xp.sin(turn), xp.cos(turn)
    odd, odd_slope = scale * sine * cosine, scale * rate * (cosine * cosine - sine * sine)
    even, even_slope = 2 * scale**2 * sine * sine - 1, 4 * scale * rate * odd
    values = [odd, xp.ones_like(odd), odd, even]  # from degree −1
    slopes = [odd_slope, xp.zeros_like(odd), odd_slope, even_slope]
    twice, twice_slope = 2 * even, 2 * even_slope
    while len(values) < degree + 2:
        slopes.append(twice * slopes[-2] + twice_slope * values[-2] - slopes[-4])
        values.append(twice * values[-2] - values[-4])
    return xp.stack(values[1 : degree + 2], axis=-1), xp.stack(slopes[1 : degree + 2], axis=-1)


def _merged(degrees: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row of places for each set of terms that differ only in the last joint; and those sets.

    A place past the last term stands for a degree that the set lacks.
    """
    terms, rows = degrees.tolist(), dict[tuple[int, ...], int]()
    row = [rows.setdefault(tuple(term[:-1]), len(rows)) for term in terms]
    places = np.full((len(rows), degrees[:, -1].max() + 1), len(terms))
    places[row, degrees[:, -1]] = np.arange(len(terms))
    return places, np.array(list(rows), int)
