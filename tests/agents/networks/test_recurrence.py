import jax
import numpy as np
import pytest
from jax.test_util import check_grads

from agents.networks.controller import Controller
from agents.networks.network import Network
from agents.networks.rnn import Recurrent
from mjx_envs.core.env import EnvSpec


@pytest.mark.parametrize("cell", ["rnn", "gru"])
def test_an_unroll_equals_single_steps_and_its_derivatives_match_finite_differences(cell):
    rng = np.random.default_rng(0)
    with jax.enable_x64():
        actor = Controller(Recurrent(cell=cell, units=5), EnvSpec(3, 0, 2, np.eye(2), 6))
        params = jax.tree.map(lambda x: rng.normal(0, 0.5, x.shape), actor.param_shapes())
        obs, start = rng.normal(size=(6, 4, 3)), rng.normal(size=(4, 5))
        first = rng.random((6, 4)) < 0.2
        unroll = jax.jit(lambda params, obs, start: actor.unroll(params, obs, start, first))
        hidden = start
        for time, expected in enumerate(unroll(params, obs, start).hidden):
            hidden = actor.step(params, obs[time], hidden, first[time]).hidden
            np.testing.assert_allclose(hidden, expected, atol=1e-12)
        check_grads(unroll, (params, obs, start), order=1, eps=1e-6)


@pytest.mark.parametrize("steps", [1, 6])
@pytest.mark.parametrize("cell", ["rnn", "gru"])
def test_the_generic_unroll_equals_the_fast_one_in_values_and_gradients(cell, steps):
    rng, network = np.random.default_rng(0), Recurrent(cell=cell, units=5)
    shapes = jax.eval_shape(lambda: network.init(jax.random.key(0), 3))
    params = jax.tree.map(lambda x: rng.normal(0, 0.5, x.shape), shapes)
    obs, start = rng.normal(size=(steps, 4, 3)), rng.normal(size=(4, 5))
    first, pull = np.eye(steps, 4, 1, bool), tuple(rng.normal(size=(3, steps, 4, 5)))
    keys = np.zeros((steps, 4, 2), np.uint32)

    def through(unroll):
        def run(*given):
            values, back = jax.vjp(lambda *x: unroll(network, *x, first, keys)[:3], *given)
            return values, back(jax.tree.map(np.float32, pull))

        return jax.tree.leaves(jax.jit(run)(params, start, obs))

    for generic, fast in zip(through(Network.unroll), through(Recurrent.unroll), strict=True):
        np.testing.assert_allclose(generic, fast, atol=1e-5)
