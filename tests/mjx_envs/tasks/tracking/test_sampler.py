import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mjx_envs.tasks.tracking import sampler

returns = st.lists(st.floats(-1e4, 1e4, width=32), min_size=3, max_size=3)


def test_round_robin_carries_on_between_calls():
    state, dealt = sampler.new_sampler(0), []
    for starting in np.random.default_rng(0).random((10, 4)) < 0.5:
        state, condition = sampler.deal(state, starting, np.arange(16), 3)
        dealt += np.asarray(condition)[starting].tolist()
    assert dealt == [index % 3 for index in range(len(dealt))]


def test_need_gives_musims_number_of_episodes():
    state = sampler.new_sampler(3)._replace(mean_return=np.array([100.0, 30.0, 60.0]))
    _, condition = sampler.deal(state, np.ones(14, bool), np.arange(16), 3)
    assert np.bincount(condition).tolist() == [2, 8, 4]


@given(returns)
def test_a_worse_condition_never_gets_fewer_episodes_whatever_the_sign(mean_return):
    shares = np.asarray(sampler.episodes_per_round(np.sort(np.float32(mean_return))))
    assert shares[-1] == 1
    assert shares[0] <= sampler.MAX_EPISODES_PER_ROUND
    assert (np.diff(shares) <= 0).all()


def test_only_ended_episodes_move_their_own_conditions_mean():
    ended, condition = np.array([True, False, True]), np.array([0, 1, 0])
    state = sampler.record(sampler.new_sampler(2), ended, condition, np.array([10.0, 99.0, 10.0]))
    np.testing.assert_allclose(state.mean_return, [10 * (1 - 0.9**2), 0], rtol=1e-5)
