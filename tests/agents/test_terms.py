from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from agents.core import optimiser
from agents.networks.controller import Controller
from agents.networks.network import Network
from agents.networks.rnn import Recurrent
from agents.terms.loss import Loss
from agents.terms.term import PenaltySettings, Term
from mjx_envs.core.env import EnvSpec

KEY = jax.random.key(0)
SPEC = EnvSpec(obs_size=3, state_size=0, action_size=2, action_leverage=np.eye(2), episode_steps=4)


def unrolled(network, batch=1, steps=4):
    actor = Controller(network, SPEC)
    params = actor.new_params(KEY)
    obs, first = jax.random.normal(KEY, (steps, batch, 3)), jnp.zeros((steps, batch), bool)
    hidden = jnp.tile(actor.initial_state(), (batch, 1))
    return actor, params, obs, actor.unroll(params, obs, hidden, first)


def six_units(cell="rnn"):
    return Recurrent(cell=cell, units=6, recurrent_gain=1.5)


def seen_as(obs, **given):
    """What `Loss` reads of a timestep; by default one unbroken episode without neurons."""
    never = np.zeros(obs.shape[:2], bool)
    usual = {"first": never, "last": never, "has_neurons": never, "neurons": obs[..., :0]}
    return SimpleNamespace(obs=obs, **usual | given)


def dynamics_at(row, actor, params, obs, activity):
    """The penalty's mean over many probes, at one step."""
    loss, mask = Loss(PenaltySettings(dynamics=1), actor), np.arange(4)[:, None] == row
    probes = jax.vmap(lambda key: loss(params, activity, seen_as(obs), key, mask=mask)[0])
    return jax.jit(probes)(jax.random.split(KEY, 2000)).mean()


def test_the_rnn_follows_musims_equations():
    _, params, obs, activity = unrolled(six_units())
    weights, hidden = jax.device_get(params["params"]["network"]), np.zeros(6)
    for seen, found in zip(obs[:, 0], activity.hidden[:, 0], strict=True):
        x = np.tanh(seen @ weights["sense"]["kernel"] + weights["sense"]["bias"])
        hidden = np.tanh(
            x @ weights["drive"]["kernel"]
            + hidden @ weights["recurrent"]
            + weights["drive"]["bias"]
        )
        np.testing.assert_allclose(found, hidden, atol=1e-5)


@pytest.mark.parametrize(("cell", "tolerance"), [("rnn", 1e-2), ("gru", 5e-2)])
def test_simple_dynamics_is_the_norm_of_the_finite_difference_jacobian(cell, tolerance):
    actor, params, obs, activity = unrolled(six_units(cell))
    nudges = 1e-2 * jnp.eye(6)

    def following(previous):
        return actor.step(params, jnp.tile(obs[2], (6, 1)), previous, jnp.zeros(6, bool)).hidden

    jacobian = (
        following(activity.previous[2] + nudges) - following(activity.previous[2] - nudges)
    ) / 2e-2
    found = dynamics_at(2, actor, params, obs, activity)
    assert found == pytest.approx(float(jnp.sum(jacobian**2)), rel=tolerance)


class Tiring(Network):
    """Its state has two arrays of different sizes, and neither is its activity."""

    def initial_state(self):
        return {"fatigue": jnp.ones(()), "voltage": jnp.full(5, 0.3)}

    def init(self, key, inputs):
        return jax.random.normal(key, (inputs + 5, 5))

    def step(self, params, state, obs, key):
        rates = jnp.tanh(state["voltage"])
        voltage = 0.5 * state["voltage"] + jnp.hstack([obs, rates]) @ params / state["fatigue"]
        return {"fatigue": 1 + jnp.mean(rates**2), "voltage": voltage}, jnp.tanh(voltage[:4])


def test_the_probes_of_any_network_average_to_the_norm_of_its_jacobian():
    network = Tiring()
    actor, params, obs, activity = unrolled(network)

    def following(state, obs):
        return network.step(params["params"]["network"], state, obs, KEY)[0]

    state = following(network.initial_state(), obs[0, 0])
    blocks = jax.tree.leaves(jax.jacobian(following)(state, obs[1, 0]))
    expected = sum(float(jnp.sum(block**2)) for block in blocks)
    assert dynamics_at(1, actor, params, obs, activity) == pytest.approx(expected, rel=5e-2)


def test_terms_are_means_over_unpadded_steps_and_neurons_skip_the_hold():
    actor, params, obs, activity = unrolled(six_units())
    mask, has_neurons = np.array([[1], [1], [1], [0]], bool), np.array([[0], [1], [1], [1]], bool)
    neurons = np.full((4, 1, 2), 0.3)
    settings = PenaltySettings(rates=2, weights=3, neural=5)
    seen = seen_as(obs, neurons=neurons, has_neurons=has_neurons)
    total, terms = Loss(settings, actor)(params, activity, seen, KEY, mask=mask)
    hidden, inputs = np.asarray(activity.hidden), np.asarray(activity.inputs)
    layers = params["params"] | params["params"]["network"]
    kernels = [layers[name]["kernel"] for name in ("sense", "drive", "mean", "spread")]
    expected = {
        "penalty/rates": (np.sum(hidden[:3] ** 2) + np.sum(inputs[:3] ** 2)) / 3,
        "penalty/weights": sum(np.linalg.norm(kernel) ** 2 for kernel in kernels),
        "penalty/neural": np.mean((hidden[1:3, :, :2] - 0.3) ** 2),
    }
    assert jax.tree.map(float, terms) == pytest.approx(expected, rel=1e-5)
    assert total == pytest.approx(np.dot([2, 3, 5], list(expected.values())), rel=1e-5)


def test_environments_with_unequal_padding_give_the_mean_over_all_their_rows():
    def mean_cube(window):
        return window.mean(window.activity**3)

    actor, params, obs, activity = unrolled(six_units(), batch=4)
    rng, mask = np.random.default_rng(0), np.arange(4)[:, None] < [4, 1, 0, 3]
    neurons, has_neurons = rng.normal(size=(4, 4, 2)), np.arange(4)[:, None] >= [1, 2, 0, 0]
    settings = PenaltySettings(rates=2, neural=5, terms=[Term(mean_cube, weight=-7)])
    seen = seen_as(obs, neurons=neurons, has_neurons=has_neurons)
    total, terms = Loss(settings, actor)(params, activity, seen, KEY, mask=mask)
    units, inputs = np.asarray(activity.units), np.asarray(activity.inputs)
    expected = {
        "penalty/rates": np.sum(units**2 + inputs**2, -1)[mask].mean(),
        "penalty/neural": np.mean((units[..., :2] - neurons)[mask & has_neurons] ** 2),
        "penalty/mean_cube": np.mean(units[mask] ** 3),
    }
    assert jax.tree.map(float, terms) == pytest.approx(expected, rel=1e-5)
    assert total == pytest.approx(np.dot([2, 5, -7], list(expected.values())), rel=1e-5)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_a_windows_differences_stay_within_episodes_and_its_mean_skips_padding(order):
    # Rows 0 to 5 end an episode, 6 to 8 are a short one, 9 to 13 begin another; two are padding.
    rows, rng = np.arange(16)[:, None], np.random.default_rng(0)
    first, last, mask = np.isin(rows, [6, 9]), np.isin(rows, [5, 8]), rows < 14
    values, expected = rng.normal(size=(16, 2, 3)), np.zeros((16, 2, 3))
    values[14:] = np.nan
    # The action of a last row is never applied, so that row belongs to no stretch.
    for start, stop in ((0, 5), (6, 8), (9, 14)):
        expected[start + order : stop] = np.diff(values[start:stop], order, 0)

    def mismatch(window):
        return jnp.abs(window.diff(values, order) - expected).max()

    def average(window):
        return window.mean(values)

    actor, params, obs, activity = unrolled(six_units(), steps=16)
    loss = Loss(PenaltySettings(terms=[Term(mismatch), Term(average)]), actor)
    _, terms = loss(params, activity, seen_as(obs, first=first, last=last), KEY, mask=mask)
    assert terms["penalty/mismatch"] < 1e-5
    assert terms["penalty/average"] == pytest.approx(values[:14].mean(), rel=1e-5)


def test_a_gradient_that_is_not_finite_never_reaches_weights_or_moments():
    moving, _ = optimiser.descend(optimiser.start(jnp.ones(2)), jnp.ones(2), 0.1)
    after, _ = optimiser.descend(moving, jnp.array([jnp.nan, 1.0]), 0.1)
    np.testing.assert_allclose(moving.params, 0.9, rtol=1e-5)
    np.testing.assert_array_equal(after.params, moving.params)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(after))
