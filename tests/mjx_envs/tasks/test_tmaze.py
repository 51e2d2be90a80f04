"""The T-maze's rules and view, against its floor plan."""

import jax
import numpy as np
import pytest

from mjx_envs.tasks.exploration_settings import OPEN, TMazeSettings
from mjx_envs.tasks.tmaze import make_tmaze
from mjx_envs.tasks.visits import VISITS

ENVS = 200
AHEAD, LEFT, RIGHT = (0, 1), (1, 1), (-1, 1)
TO_NEAR = [AHEAD] * 3 + [LEFT, AHEAD]
TO_FAR = [AHEAD] * 3 + [RIGHT, *[AHEAD] * 2, LEFT, *[AHEAD] * 2, RIGHT, *[AHEAD] * 6, RIGHT, AHEAD]


def player(traps):
    env = make_tmaze(TMazeSettings(traps=traps))

    def step(state, given):
        state, seen = env.step(state, *given)
        return state, (state.world.position, seen)

    @jax.jit
    def play(actions):
        key = jax.random.key(0)
        return jax.lax.scan(step, env.reset(key, ENVS)[0], (actions, jax.random.split(key, 30)))[1]

    def run(actions):
        padded = np.zeros((30, ENVS, 2), np.float32)
        padded[: len(actions)] = np.reshape(actions, (len(actions), -1, 2))
        return jax.device_get(play(padded))

    return run


@pytest.fixture(scope="module")
def play():
    return player(traps=True)


def test_the_near_exit_is_sure_and_the_far_one_pays_more_on_average(play):
    for route, prizes in ((TO_NEAR, [1]), (TO_FAR, [0, 10])):
        _, seen = play(route)
        steps = len(route)
        assert seen.terminated[steps - 1].all() and not seen.reward[: steps - 1].any()
        paid = seen.reward[steps - 1] / 0.99**steps
        np.testing.assert_allclose(np.unique(paid), prizes, rtol=1e-5)
        assert paid.mean() == pytest.approx(np.mean(prizes), rel=0.2)
        assert seen.metrics["task/success_count"][steps - 1] == ENVS * (route is TO_FAR)


def test_walls_and_the_time_limit_each_cost_one(play):
    positions, seen = play([AHEAD] * 6 + [(0, -1)] * 24)
    np.testing.assert_allclose(positions[-1, 0], [1, -3 + 4 * 0.31], atol=1e-5)
    assert list(seen.reward[:, 0]) == [0] * 4 + [-1] * 2 + [0] * 23 + [-1]


def test_a_random_walk_stays_in_the_corridors_and_is_mapped(play):
    positions, seen = play(np.random.default_rng(0).uniform(-1, 1, (30, ENVS, 2)))
    places = positions[~seen.first]
    assert {(-round(y), round(x)) for x, y in places} <= set(OPEN)
    expected, *_ = np.histogram2d(*places.T[::-1], 35, [(-5.5, 1.5), (-1.5, 5.5)])
    assert np.abs(seen.metrics[VISITS].sum(0) - expected).sum() <= 4


def test_depth_is_the_distance_to_the_wall_and_only_traps_flicker(play):
    turning = [(0, -1), (0, -1), (1, -1), (0, -1)]
    for traps, run in ((True, play), (False, player(traps=False))):
        images = run(turning)[1].obs[:4, :, :-1].reshape(4, ENVS, 8, 8, 4)
        centres = images[:, :, 3, 4]
        # Ahead, the wall is 1.5 cells away. On the left, a trap is 0.5 away. Sight ends at 3.
        np.testing.assert_allclose(centres[:, 0, 3], 1 - np.array([1.5, 1.5, 0.5, 0.5]) / 3, 0.01)
        assert len(np.unique(centres[0], axis=0)) == 1
        assert len(np.unique(centres[2], axis=0)) == (8 if traps else 1)
        assert (centres[2] != centres[3]).any() == traps
