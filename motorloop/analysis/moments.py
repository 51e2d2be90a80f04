"""Means and covariances, summed a block of samples at a time, so that no copy holds them all."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from motorloop.analysis.arrays import Traces

BLOCK_SAMPLES = 4096
# Of a sum of squares, this share may be left as rounding when another is taken from it.
ROUNDING = 1e-14


class Moments(NamedTuple):
    """About an `origin` among the samples, which keeps small variations precise."""

    samples: int
    origin: np.ndarray  # [channels]
    sums: np.ndarray  # [channels]
    products: np.ndarray  # [channels, channels]
    largest: np.ndarray  # [channels]; the sums of squares before any samples were taken out

    @property
    def mean(self) -> np.ndarray:
        return self.origin + self.sums / self.samples

    @property
    def scatter(self) -> np.ndarray:
        """The covariance, times the number of samples."""
        return self.products - np.outer(self.sums, self.sums) / self.samples

    @property
    def rounding(self) -> float:
        """An eigenvalue of `scatter` that is no larger than this may really be 0."""
        return ROUNDING * float(self.largest.sum())

    def of(self, channels: slice) -> "Moments":
        origin, sums, largest = (x[channels] for x in (self.origin, self.sums, self.largest))
        return Moments(self.samples, origin, sums, self.products[channels, channels], largest)

    def plus(self, other: "Moments", sign: int = 1) -> "Moments":
        """With the samples of `other` added or, if `sign` is −1, taken out."""
        products = self.products + sign * other.products
        largest = np.maximum(self.largest, products.diagonal())
        samples, sums = self.samples + sign * other.samples, self.sums + sign * other.sums
        return Moments(samples, self.origin, sums, products, largest)


def _blocks(sides: Sequence[Traces], names: Sequence[Any]) -> Iterator[np.ndarray]:
    waiting: list[np.ndarray] = []
    samples = 0
    for name in names:
        for start in range(0, len(sides[0][name]), BLOCK_SAMPLES):
            waiting.append(np.hstack([side[name][start : start + BLOCK_SAMPLES] for side in sides]))
            samples += len(waiting[-1])
            if samples >= BLOCK_SAMPLES:
                yield np.concatenate(waiting, dtype=float)
                waiting, samples = [], 0
    if waiting:
        yield np.concatenate(waiting, dtype=float)


def moments_of(sides: Sequence[Traces], names: Sequence[Any]) -> Moments:
    """Of some conditions, with the channels of all `sides` next to each other."""
    origin = np.concatenate([next(iter(side.values()))[0] for side in sides], dtype=float)
    samples, sums, products = 0, np.zeros(len(origin)), np.zeros((len(origin), len(origin)))
    for block in _blocks(sides, names):
        block -= origin
        samples += len(block)
        sums += block.sum(0)
        products += block.T @ block
    return Moments(samples, origin, sums, products, products.diagonal())
