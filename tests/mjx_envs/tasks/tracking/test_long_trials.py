"""A long trial among short ones, and many trials."""

import jax
import numpy as np
import pytest

from mjx_envs.core.movements import Signal
from mjx_envs.tasks.tracking import sampler
from mjx_envs.tasks.tracking.tracks import make_track, read_track


def test_a_long_trial_pads_no_other():
    lengths = [100, 60_000, *[100] * 200]
    signals = [Signal(np.arange(n)[:, None] + 0.25 * i, 100) for i, n in enumerate(lengths)]
    track = make_track(signals, 0.005)
    assert sum(lengths) <= track.values.size <= 1.25 * sum(lengths)
    trials, steps = np.array([0, 1, 1, 201]), np.array([500, 100_001, 200_000, 3])
    values, known = read_track(track, trials, steps, loop=False)
    assert values[:, 0].tolist() == [99, 50_000.75, 59_999.25, 51.75]
    assert known.all()


@pytest.mark.parametrize("by_need", [False, True])
def test_many_trials_are_dealt_once_a_round_and_not_in_blocks(by_need):
    _, dealt = sampler.deal(
        sampler.new_sampler(500 * by_need), np.ones(500, bool), sampler.dealing_order(500), 500
    )
    assert sorted(dealt.tolist()) == [*range(500)]
    assert set((dealt[:50] // 100).tolist()) == set(range(5))


def test_among_many_trials_the_neediest_is_dealt_more_often():
    condition, ended = np.append(np.arange(100), [7, 8]), np.arange(102) != 101
    returns = np.where(condition == 7, 2.6, 10.0)
    state = jax.jit(sampler.record)(sampler.new_sampler(100), ended, condition, returns)
    np.testing.assert_allclose(state.mean_return[6:9], [1, 0.19 * 2.6, 1], rtol=1e-5)
    counts = np.bincount(
        sampler.deal(state, np.ones(102, bool), sampler.dealing_order(100), 100)[1]
    )
    assert counts.tolist() == [1] * 7 + [3] + [1] * 92
