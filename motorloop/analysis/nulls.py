"""What a score would be with no model of the brain, and the most that noise allows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mjx_envs.core.errors import MotorloopError
from motorloop.analysis.arrays import Traces, finite, require_positive, stacked, varies


def clock_null(
    samples: Mapping[Any, int],
    harmonics: int = 4,
    *,
    reference: float | None = None,
    loop: bool = True,
    tapered: bool = False,
) -> Traces:
    """A constant and harmonics of phase, each also times (`reference` / samples − 1).

    `samples` gives each condition's length, and `reference` defaults to their mean. Without
    `loop` a movement spans half a turn, so that its end may differ from its start. If `tapered`,
    harmonic k has amplitude about 1/k, as in a smooth signal; Procrustes depends on that.
    """
    if not samples or min(samples.values()) < 2:
        raise MotorloopError(f"each condition needs 2 or more samples, but got {dict(samples)}")
    if reference is None:
        reference = float(np.mean(list(samples.values())))
    require_positive(harmonics=harmonics, reference=reference)
    orders = np.arange(1, harmonics + 1)
    # Sines are a little smaller than cosines, so that no two principal components tie.
    amplitudes = 1 / np.r_[1, orders, orders + 0.1] if tapered else 1
    clocks = {}
    for name, count in samples.items():
        phase = np.linspace(0, 2 * np.pi if loop else np.pi, count, endpoint=False)
        angles = np.outer(phase, orders)
        waves = amplitudes * np.c_[np.ones(count), np.cos(angles), np.sin(angles)]
        clocks[name] = np.c_[waves, waves * (reference / count - 1)]
    return clocks


def kinematics_null(positions: Traces) -> Traces:
    """Positions and velocities. Each kind peaks at 1, so that ridge does not shrink them away."""
    centre = stacked(positions).mean(0)
    moving = np.ptp(stacked(positions), axis=0) > 0
    offsets = {name: (values - centre) * moving for name, values in positions.items()}
    velocities = {name: np.gradient(values, axis=0) for name, values in offsets.items()}
    reach, speed = (abs(stacked(kind)).max() or 1 for kind in (offsets, velocities))
    return {name: np.c_[offsets[name] / reach, velocities[name] / speed] for name in positions}


def noise_ceiling(
    trials: Mapping[Any, ArrayLike], splits: int = 20, seed: int = 0
) -> dict[Any, float]:
    """The R² that the noise-free signal would reach on the mean of [trials, time, channels].

    Two halves of the trials share only the signal, so their covariance is its variance.
    """
    require_positive(splits=splits)
    random = np.random.default_rng(seed)
    ceilings = {}
    for name, given in trials.items():
        values = finite(f"trials[{name!r}]", given)
        if values.ndim != 3 or min(values.shape[:2]) < 2 or not values.size:
            raise MotorloopError(
                f"trials[{name!r}] has shape {values.shape}, but needs [trials, time, channels], "
                "with 2 or more trials and samples"
            )
        if not varies(values.mean(0)):
            raise MotorloopError(f"the mean of trials[{name!r}] is constant")
        values = values - values.mean(1, keepdims=True)
        halves = (np.array_split(random.permutation(len(values)), 2) for _ in range(splits))
        shared = [np.sum(values[one].mean(0) * values[other].mean(0)) for one, other in halves]
        ceilings[name] = float(np.mean(shared) / np.sum(values.mean(0) ** 2))
    return ceilings
