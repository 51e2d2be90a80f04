"""The lengths of muscles as functions of the coordinates that they span, for NumPy and JAX.

A length is a fixed part, plus the root of a polynomial in the coordinates' sines and cosines. That
is exact, in few terms, for a straight line across hinges.
"""

from collections.abc import Iterator, Sequence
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

    def at(self, tables: np.ndarray, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Lengths [..., muscles], and their slopes against `angles` [..., joints].

        This is `summed` in the few large operations that suit NumPy.
        """
        return self._of_waves(tables, *self.shared(angles))

    def _of_waves(
        self, tables: np.ndarray, values: np.ndarray, slopes: np.ndarray, past: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        sums = terms_of(values, slopes, self.degrees) @ tables[:, 2:].T
        return _rooted(tables, sums.transpose(*range(1, sums.ndim), 0), past[..., None, :])

    def shared(self, angles: Array) -> tuple[Array, Array, Array]:
        """The work that is the same for every muscle: `waves`, and how far past the range."""
        return _shared(angles, self.ranges, self.degrees.max())

    def summed(
        self, table: Array, values: Array, slopes: Array, past: Array
    ) -> tuple[Array, Array]:
        """For one muscle. A joint at a time, terms that differ only in it become one."""
        xp = values.__array_namespace__()
        sums = table[None, 2:]  # [the square and its slopes so far, terms]
        for joint, places in _mergers(self.degrees):
            sums = xp.concat([sums, np.zeros((len(sums), 1))], axis=1)[:, places.ravel()]
            sums, width = xp.reshape(sums, (-1, *places.shape)), places.shape[1]
            old = xp.sum(sums * values[joint, :width], axis=-1)
            new = xp.sum(sums[:1] * slopes[joint, :width], axis=-1)
            sums = xp.concat([old[:1], new, old[1:]])
        return _rooted(table, sums[:, 0], past)


def all_at(groups: Sequence[Paths], qpos: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """`Paths.at` for each group. Their waves are found at once, since NumPy's cost is in calls."""
    if not groups:
        return
    angles = np.concatenate([qpos[paths.joints] for paths in groups])
    ranges = np.vstack([paths.ranges for paths in groups])
    shared, first = _shared(angles, ranges, max(paths.degrees.max() for paths in groups)), 0
    for paths in groups:
        own = slice(first, first := first + len(paths.joints))
        yield paths._of_waves(paths.tables, *(x[own] for x in shared))


def _shared(angles: Array, ranges: np.ndarray, degree: int) -> tuple[Array, Array, Array]:
    inside = between(angles, *ranges.T)
    return *waves(inside, ranges, degree), angles - inside


def _rooted(tables: Array, sums: Array, past: Array) -> tuple[Array, Array]:
    """From the polynomial and its slopes, which are along the last axis of `sums`."""
    root = root_of(at_least(sums[..., 0], tables[..., 1]))
    slopes = sums[..., 1:] * (0.5 / root)[..., None]
    return tables[..., 0] + root + (slopes * past).sum(axis=-1), slopes


def terms_of(values: np.ndarray, slopes: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """[1 + joints, ..., terms]: each term and its slopes, from `waves`."""
    rows = np.ones((1 + degrees.shape[1], *values.shape[:-2], len(degrees)))
    for joint, chosen in enumerate(degrees.T):
        sloped = rows[1 + joint] * slopes[..., joint, chosen]
        rows *= values[..., joint, chosen]
        rows[1 + joint] = sloped
    return rows


def waves(angles: Array, ranges: np.ndarray, degree: int) -> tuple[Array, Array]:
    """[..., joints, 1 + degree] each: the values of a basis, and their slopes.

    The first 2n + 1 span the sines and cosines of up to n times the angle. They are Chebyshev's
    polynomials of the half angle's sine, with its cosine as a factor of the odd ones, and so stay
    far from each other over a narrow range too.
    """
    xp, (low, high) = angles.__array_namespace__(), ranges.T
    rate = np.minimum(0.5, WIDEST / (high - low))
    turn, scale = (angles - (low + high) / 2) * rate, 1 / np.sin(rate * (high - low) / 2)
    sine, cosine = xp.sin(turn), xp.cos(turn)
    odd, odd_slope = scale * sine * cosine, scale * rate * (cosine * cosine - sine * sine)
    even, even_slope = 2 * scale**2 * sine * sine - 1, 4 * scale * rate * odd
    # In pairs of an odd degree and the next, from degree −1.
    firsts = xp.stack([odd, odd**0, odd, even, odd_slope, 0 * odd, odd_slope, even_slope], axis=-1)
    values, slopes = [firsts[..., 0:2], firsts[..., 2:4]], [firsts[..., 4:6], firsts[..., 6:8]]
    twice, twice_slope = 2 * even[..., None], 2 * even_slope[..., None]
    while 2 * len(values) < degree + 2:
        slopes.append(twice * slopes[-1] + twice_slope * values[-1] - slopes[-2])
        values.append(twice * values[-1] - values[-2])
    kept = slice(1, degree + 2)
    return xp.concat(values, axis=-1)[..., kept], xp.concat(slopes, axis=-1)[..., kept]


def _mergers(terms: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each joint from the last, with a row of places for each set of terms that differ only in it.

    A place past the last term stands for a degree that the set lacks.
    """
    for joint in reversed(range(terms.shape[1])):
        sets, rows = np.unique(terms[:, :joint], axis=0, return_inverse=True)
        places = np.full((len(sets), terms[:, joint].max() + 1), len(terms))
        places[rows, terms[:, joint]] = np.arange(len(terms))
        yield joint, places
        terms = sets
