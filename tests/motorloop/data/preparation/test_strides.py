import numpy as np
import pytest

from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Signal
from motorloop.data.preparation.strides import Cycle, find_cycle


def synthetic_gait(rng, period, cycles, rate):
    turns = 2 * np.pi * np.arange(round(cycles * period * rate))[:, None] / rate / period
    waves = sum(np.sin(n * turns + rng.uniform(0, 7, 6)) / n**2 for n in (1, 2, 3))
    return waves + rng.normal(0, 0.01, waves.shape)


@pytest.mark.parametrize("seed", range(20))
def test_one_cycle_is_found_and_never_two_or_one_with_a_gap(seed):
    rng = np.random.default_rng(seed)
    period, rate = rng.uniform(0.5, 2.2), rng.choice([50, 60, 100, 200])
    angles = synthetic_gait(rng, period, rng.uniform(2.6, 6), rate)
    gap = rng.integers(len(angles))
    angles[gap, 0] = np.nan
    cycle = find_cycle("walk", angles, rate)
    assert cycle.seconds == pytest.approx(period, abs=1.01 / rate)
    assert not cycle.start <= gap / rate <= cycle.start + cycle.seconds


@pytest.mark.parametrize("kind", ["short", "still", "noise"])
def test_what_holds_no_cycle_is_refused(kind):
    rng = np.random.default_rng(0)
    angles = {
        "short": synthetic_gait(rng, 1.2, 0.8, 100),
        "still": np.ones((300, 6)),
        "noise": rng.normal(size=(300, 6)),
    }[kind]
    with pytest.raises(MotorloopError, match="'walk' holds no whole cycle"):
        find_cycle("walk", angles, 100)


def test_a_signal_of_another_rate_is_cut_to_the_same_seconds():
    cut = Cycle(0.25, 1.03).of(Signal(np.arange(100.0)[:, None] / 37, 37, ("soleus",)))
    assert cut.period == pytest.approx(1.03) and cut.names == ("soleus",)
    np.testing.assert_allclose(cut.values[:, 0], 0.25 + np.arange(len(cut.values)) / cut.rate)
