import jax
import numpy as np
import pytest
from agents.core.settings import ControllerSettings
from jax.test_util import check_grads

from agents.networks.controller import Controller


@pytest.mark.parametrize("cell", ["rnn", "gru"])
def test_an_unroll_equals_single_steps_and_its_derivatives_match_finite_differences(cell):
    rng = np.random.default_rng(0)
    actor = Controller(ControllerSettings(cell=cell, units=5), 2)
    with jax.enable_x64():
        params = jax.tree.map(lambda x: rng.normal(0, 0.5, x.shape), actor.param_shapes(3))
        obs, start = rng.normal(size=(6, 4, 3)), rng.normal(size=(4, 5))
        first = rng.random((6, 4)) < 0.2
        unroll = jax.jit(lambda params, obs, start: actor.unroll(params, obs, start, first))
        hidden = start
        for time, expected in enumerate(unroll(params, obs, start).hidden):
            hidden = actor.step(params, obs[time], hidden, first[time]).hidden
            np.testing.assert_allclose(hidden, expected, atol=1e-12)
        check_grads(unroll, (params, obs, start), order=1, eps=1e-6)
