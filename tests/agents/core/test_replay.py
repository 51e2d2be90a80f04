import jax
import numpy as np
import pytest

from agents.core import replay

ENVS, LENGTH, EPISODE = 4, 12, 5


def filled(rows):
    """`reward` holds the time of writing, `obs` the environment, and `hidden` both."""

    def row(time):
        env, phase = np.arange(ENVS, dtype=np.float32), (time + np.arange(ENVS)) % EPISODE
        now, nothing = np.full(ENVS, time, np.float32), np.zeros((ENVS, 0), np.float32)
        first, last = (phase == 0) | (time == 0), phase == EPISODE - 1
        return replay.Row(
            env[:, None],
            nothing,
            np.stack([env, now], 1),
            nothing,
            now,
            first,
            last,
            last,
            nothing,
            last,
        )

    memory = replay.empty(row(0), LENGTH)
    for time in range(rows):
        memory = jax.jit(replay.add)(memory, row(time))
    return memory


def draw(method, memory, batch, rows):
    found = jax.jit(replay.stratified, static_argnums=(0, 3, 4))(
        method, memory, jax.random.key(0), batch, rows
    )
    return jax.device_get(found)


@pytest.mark.parametrize("written", [3, 7, 12, 29])
def test_windows_cover_exactly_what_is_stored_and_never_cross_the_seam(written):
    rows = draw(replay.sample_windows, filled(written), 402, 3).rows
    assert (np.diff(rows.reward, axis=0) == 1).all()
    assert not np.diff(rows.obs, axis=0).any()
    assert set(rows.reward[0]) == set(range(max(0, written - LENGTH), written - 2))
    assert set(rows.obs.ravel()) == set(range(ENVS))
    np.testing.assert_array_equal(rows.hidden, np.stack([rows.obs[0, :, 0], rows.reward[0]], 1))


@pytest.mark.parametrize("written", [2, 12, 29])
def test_episodes_are_whole_and_the_rest_is_padding(written):
    rows, valid = draw(replay.sample_episodes, filled(written), 200, EPISODE + 1)
    assert rows.first[0].all()
    for episode in range(200):
        times, last = rows.reward[valid[:, episode], episode], rows.last[valid[:, episode], episode]
        assert (np.diff(times) == 1).all()
        assert not last[:-1].any()
        assert last[-1] or times[-1] == written - 1
    assert len(np.unique(rows.hidden, axis=0)) == filled(written).rows.first.sum()
