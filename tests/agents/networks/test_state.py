"""Where a lesion finds the units in a user's state. It must never guess."""

import numpy as np
import pytest

from agents.networks.state import altered
from motorloop import MotorloopError, Network

GAIN, ADDED = np.array([0.0, 0, 1, 1]), np.full(4, 0.5)


class TwoAreas(Network):
    regions = {"cortex": slice(2), "cord": slice(2, 4)}  # noqa: RUF012

    def init(self, key, inputs): ...

    def step(self, params, state, obs, key): ...


def test_an_areas_name_wins_over_an_array_as_wide_as_the_network():
    state = {"cord": np.ones(2), "cortex": np.ones(2), "trace": np.ones(4)}
    after = altered(TwoAreas(), state, GAIN, ADDED)
    assert {k: v.tolist() for k, v in after.items()} == {
        "cord": [1.5] * 2, "cortex": [0] * 2, "trace": [1] * 4,
    }  # fmt: skip


def test_every_array_of_units_is_silenced_but_only_a_lone_one_is_added_to():
    pair = (np.ones(4), np.full(4, 2.0))
    np.testing.assert_array_equal(altered(TwoAreas(), pair, GAIN, None), [GAIN, 2 * GAIN])
    with pytest.raises(MotorloopError, match=r"TwoAreas\.alter must say which"):
        altered(TwoAreas(), pair, GAIN, ADDED)


@pytest.mark.parametrize("state", [(np.ones(2), np.ones(2)), {"a": np.ones(4), "b": np.ones(2)}])
def test_a_state_whose_order_is_unknown_is_refused(state):
    with pytest.raises(MotorloopError, match=r"TwoAreas\.alter must be defined"):
        altered(TwoAreas(), state, GAIN, None)
