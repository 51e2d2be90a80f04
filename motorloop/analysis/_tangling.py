"""Trajectory tangling: similar states that move differently (Russo et al., 2018)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from motorloop.analysis.arrays import (
    Activity,
    Traces,
    require_positive,
    stacked,
    states_and_rates,
)
from motorloop.analysis.components import pca, principal
from motorloop.evaluation.sampling import resample

COMPONENTS = 8
SOFTENING = 0.1  # ε, as a share of the total variance
PAIRS_AT_ONCE = 2**18
EXACT_SAMPLES, PROBES, NEIGHBOURS = 20_000, 1024, 1024


def _worst(
    states: np.ndarray, rates: np.ndarray, softening: float, rows: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `rows`, the largest ratio against `others`, and which of them gives it."""

    def sides(values: np.ndarray, added: float) -> tuple[np.ndarray, np.ndarray]:
        """Their product is ‖a − b‖² + `added`, for every pair."""
        a, b = values[rows], values[others]
        left = np.c_[a, np.sum(a**2, 1) + added, np.ones(len(a))]
        return left, np.c_[-2 * b, np.ones(len(b)), np.sum(b**2, 1)].T.copy()

    (x, other_x), (v, other_v) = sides(states, softening), sides(rates, 0)
    worst, partners = np.zeros(len(rows)), np.zeros(len(rows), int)
    width = min(len(others), 2048)
    for start in range(0, len(rows), PAIRS_AT_ONCE // width):
        block = slice(start, start + PAIRS_AT_ONCE // width)
        for first in range(0, len(others), width):
            ratios = v[block] @ other_v[:, first : first + width]
            ratios /= x[block] @ other_x[:, first : first + width]
            best = ratios.argmax(1)
            found = ratios[np.arange(len(best)), best]
            partners[block] = np.where(found > worst[block], first + best, partners[block])
            worst[block] = np.maximum(worst[block], found)
    return worst, others[partners]


def _nearly_worst(states: np.ndarray, rates: np.ndarray, softening: float) -> np.ndarray:
    """In linear time. The worst partner is a near state, or one of a few that suit many."""
    from scipy.spatial import KDTree

    every, random = np.arange(len(states)), np.random.default_rng(0)
    probes = random.choice(every, PROBES, replace=False)
    extremes = np.unique(_worst(states, rates, softening, probes, every)[1])
    worst, _ = _worst(states, rates, softening, every, extremes)
    # A tree's order keeps near states together; turning them moves the borders between its cells.
    turn = np.linalg.qr(random.normal(size=(states.shape[1],) * 2))[0]
    for seen in (states, states @ turn):
        order = KDTree(seen, NEIGHBOURS).indices
        for cell in np.array_split(order, 2 ** int(np.log2(len(order) / NEIGHBOURS) + 0.5)):
            worst[cell] = np.maximum(worst[cell], _worst(states, rates, softening, cell, cell)[0])
    return worst


def _tangling(reduced: Traces, dt: Mapping[Any, float]) -> Traces:
    softening = SOFTENING * stacked(reduced).var(0).sum()
    pairs = [states_and_rates(values, dt[name]) for name, values in reduced.items()]
    states, rates = map(np.concatenate, zip(*pairs, strict=True))
    if len(states) > EXACT_SAMPLES:
        worst = _nearly_worst(states, rates, softening)
    else:
        worst, _ = _worst(states, rates, softening, *[np.arange(len(states))] * 2)
    ends = np.cumsum([len(values) - 1 for values in reduced.values()])
    return dict(zip(reduced, np.split(worst, ends[:-1]), strict=True))


def tangling(activity: Activity, dt: float, components: int = COMPONENTS) -> Traces:
    """Q(t) = max over t′ of ‖ẋ(t) − ẋ(t′)‖² / (‖x(t) − x(t′)‖² + ε), in s⁻².

    t′ runs over all conditions. There is one value between each two samples, `dt` s apart.
    Beyond 20,000 samples, t′ runs only over the states near x(t), and over those that give the
    maximum for any of 1,024 random t. A value is then exact or too low.
    """
    require_positive(dt=dt)
    reduced = pca(activity, components).projections
    return _tangling(reduced, dict.fromkeys(reduced, dt))


def typical_tangling(stretches: Sequence[tuple[np.ndarray, np.ndarray, float]]) -> float | None:
    """The mean over conditions of Q's 90th percentile; None if there is no varying activity.

    Each condition gives its activity, the fractional rows to take, and the seconds between those.
    """
    traces = {name: resample(values, rows) for name, (values, rows, _) in enumerate(stretches)}
    if not traces or not (found := principal(traces, COMPONENTS)).variance.size:
        return None
    every = _tangling(found.projections, {name: dt for name, (_, _, dt) in enumerate(stretches)})
    return float(np.mean([np.percentile(values, 90) for values in every.values()]))
