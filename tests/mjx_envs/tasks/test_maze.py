import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mjx_envs.tasks.maze import Maze, arrivals, motions
from mjx_envs.tasks.pattern_settings import MazeSettings


def walk(x, y, dx, dy):
    """One step without noise, as the paper describes it."""
    for _ in range(4):
        u, v = x + 0.045 * dx, y + 0.045 * dy
        in_wall = (u <= 0.5 and 0.25 <= v <= 0.3) or (0.5 <= u <= 0.55 and 0.25 <= v <= 0.8)
        if in_wall or not (0 <= u <= 1 and 0 <= v <= 1):
            break
        x, y = u, v
        if 0.25 <= x <= 0.3 and 0.45 <= y <= 0.5:
            return x, y, 99.95, True
    return x, y, -0.05, False


def stepped(settings, starts, actions):
    keys = jax.random.split(jax.random.PRNGKey(0), len(starts))
    return jax.device_get(jax.jit(jax.vmap(Maze(settings).step))(starts, actions, keys))


def test_patterns_add_their_unit_vectors():
    expected = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [-1, 0], [0, 0]]) / np.sqrt(2)
    np.testing.assert_allclose(motions(4)[:6], expected, atol=1e-6)
    assert np.linalg.norm(motions(12), axis=1).max() == pytest.approx(1)


def test_steps_stop_at_walls_edges_and_the_goal():
    rng = np.random.default_rng(0)
    starts, actions = rng.random((3000, 2)), rng.integers(256, size=3000)
    starts = starts[[walk(*start, 0, 0)[2] < 0 for start in starts]]
    actions = actions[: len(starts)]
    moves = motions(8)[actions].astype(float)
    expected = np.array([walk(*start, *move) for start, move in zip(starts, moves, strict=True)])
    found = stepped(MazeSettings(actuators=8, noise=0), starts, actions)
    np.testing.assert_allclose(np.column_stack(found), expected, atol=1e-5)
    assert expected[:, 3].sum() > 10


def test_a_tenth_of_the_moves_slip_up_and_to_the_right():
    ends, _, _ = stepped(MazeSettings(), np.full((20_000, 2), 0.75), np.zeros(20_000, int))
    assert (ends >= 0.75).all()
    assert np.mean((ends == 0.75).all(1)) == pytest.approx(0.9**4, abs=0.01)
    assert np.mean(ends - 0.75) == pytest.approx(4 * 0.1 * 0.045 * 0.5 / 1.415, rel=0.04)


@given(st.integers(6, 12), st.integers(1, 64))
def test_arrivals_add_equal_shares_until_all_have_come(actuators, count):
    available = arrivals(2**actuators, count)
    assert available[-1].all() and (available[1:] >= available[:-1]).all()
    assert np.ptp(np.diff(available.sum(1), prepend=0)) <= 1
    assert np.ptp(np.diff(np.flatnonzero(available[0]), append=2**actuators)) <= 1
