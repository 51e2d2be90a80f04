"""Holds conditions out of a fit, at a cost that is linear in their number."""

from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Any

import numpy as np

from motorloop.analysis.arrays import Traces
from motorloop.analysis.moments import Moments, moments_of

MOST_ALONE, FOLDS = 100, 10


class Folds:
    """Each condition is a fold or, if there are many, each random tenth of them.

    Moments have the `channels` of the source first, and then those of the target.
    """

    def __init__(self, source: Traces, target: Traces):
        self.source, self.target = source, target
        self.channels = next(iter(source.values())).shape[1]
        names = list(target)
        self._are_many = len(names) > MOST_ALONE
        if self._are_many:
            order = np.random.default_rng(0).permutation(len(names))
            self._folds = [[names[i] for i in np.sort(order[k::FOLDS])] for k in range(FOLDS)]
        else:
            self._folds = [[name] for name in names]

    @cached_property
    def total(self) -> Moments:
        return reduce(Moments.plus, self._own())

    def __iter__(self) -> Iterator[tuple[list[Any], Moments]]:
        """Each fold's conditions, and the moments of all the others."""
        for names, own in zip(self._folds, self._own(), strict=True):
            yield names, self.total.plus(own, -1)

    @cached_property
    def _kept(self) -> list[Moments]:
        return list(self._summed())

    def _summed(self) -> Iterator[Moments]:
        return (moments_of((self.source, self.target), names) for names in self._folds)

    def _own(self) -> Iterator[Moments]:
        """Ten large folds are worth keeping; a hundred small ones are cheaper to sum again."""
        return iter(self._kept) if self._are_many else self._summed()
