"""The lengths of muscles as polynomials of the coordinates that they span, for NumPy and JAX."""

from typing import NamedTuple

import numpy as np

from mjx_envs.bodies.curves import Array, between


class Paths(NamedTuple):
    """Muscles that span the same joints. Past the fitted range, moment arms stay as they are."""

    actuators: np.ndarray
    joints: np.ndarray
    ranges: np.ndarray  # [joints, 2]
    # [terms, joints]: of Chebyshev's polynomials. With any term come all of lower degrees.
    degrees: np.ndarray
    tables: np.ndarray  # [muscles, 1 + joints, terms]: of the length, and of its derivatives

    @classmethod
    def of(
        cls,
        actuators: np.ndarray,
        joints: np.ndarray,
        ranges: np.ndarray,
        degrees: np.ndarray,
        coefficients: np.ndarray,
    ) -> "Paths":
        places = {term: place for place, term in enumerate(map(tuple, degrees.tolist()))}
        tables = np.zeros((len(coefficients), 1 + len(joints), len(degrees)))
        tables[:, 0] = coefficients
        for axis, half in enumerate(np.ptp(ranges, axis=1) / 2):
            for term, place in places.items():
                # The slope of T(n) is 2n (T(n − 1) + T(n − 3) + …), where T(0) counts half.
                for lower in range(term[axis] - 1, -1, -2):
                    target = places[*term[:axis], lower, *term[axis + 1 :]]
                    share = term[axis] * (2 if lower else 1) / half
                    tables[:, 1 + axis, target] += share * coefficients[:, place]
        return cls(actuators, joints, ranges, degrees, tables)

    def at(self, tables: Array, angles: Array) -> tuple[Array, Array]:
        """Lengths, and their slopes against `angles` [..., joints], for `tables` or one row."""
        xp, (low, high) = angles.__array_namespace__(), self.ranges.T
        inside = between(angles, low, high)
        terms = chebyshev((inside - (low + high) / 2) * (2 / (high - low)), self.degrees)
        sums = xp.sum(tables * terms[..., None, :], axis=-1)
        return sums[..., 0] + xp.sum(sums[..., 1:] * (angles - inside), axis=-1), sums[..., 1:]


def chebyshev(x: Array, degrees: np.ndarray) -> Array:
    """[..., terms], for `x` [..., joints] between −1 and 1."""
    xp = x.__array_namespace__()
    ladder, twice = [xp.ones_like(x), x], 2 * x
    while len(ladder) <= degrees.max():
        ladder.append(twice * ladder[-1] - ladder[-2])
    terms = 1.0
    for own, chosen in zip(xp.unstack(xp.stack(ladder, axis=-1), axis=-2), degrees.T, strict=True):
        terms = terms * own[..., chosen]
    return terms
