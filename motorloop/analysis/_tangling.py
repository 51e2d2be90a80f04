"""Trajectory tangling: similar states that move differently (Russo et al., 2018)."""

import numpy as np

from motorloop.analysis.arrays import Activity, Traces, require_positive, stacked, states_and_rates
from motorloop.analysis.components import pca

SOFTENING = 0.1  # ε, as a share of the total variance
PAIRS_AT_ONCE = 2**21


def _squared_distances(some: np.ndarray, every: np.ndarray) -> np.ndarray:
    return np.maximum(np.sum(some**2, 1)[:, None] + np.sum(every**2, 1) - 2 * some @ every.T, 0)


def tangling(activity: Activity, dt: float, components: int = 8) -> Traces:
    """Q(t) = max over t′ of ‖ẋ(t) − ẋ(t′)‖² / (‖x(t) − x(t′)‖² + ε), in s⁻².

    t′ runs over all conditions. There is one value between each two samples, `dt` s apart.
    """
    require_positive(dt=dt)
    reduced = pca(activity, components).projections
    softening = SOFTENING * stacked(reduced).var(0).sum()
    pairs = [states_and_rates(values, dt) for values in reduced.values()]
    states, rates = map(np.concatenate, zip(*pairs, strict=True))
    worst = np.empty(len(states))
    block = max(1, PAIRS_AT_ONCE // len(states))
    for start in range(0, len(states), block):
        rows = slice(start, start + block)
        nearness = _squared_distances(states[rows], states) + softening
        worst[rows] = (_squared_distances(rates[rows], rates) / nearness).max(1)
    ends = np.cumsum([len(values) - 1 for values in reduced.values()])
    return dict(zip(reduced, np.split(worst, ends[:-1]), strict=True))
