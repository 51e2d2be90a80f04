import jax
import jax.numpy as jnp
import numpy as np
import pytest
from agents.core.settings import ControllerSettings

from agents import terms as penalties
from agents.core import optimiser
from agents.networks.controller import Controller
from agents.terms.term import PenaltySettings

KEY = jax.random.key(0)


def unrolled(cell):
    actor = Controller(ControllerSettings(cell=cell, units=6, recurrent_gain=1.5), action_size=2)
    params = actor.new_params(KEY, 3)
    obs, first = jax.random.normal(KEY, (4, 1, 3)), jnp.zeros((4, 1), bool)
    return actor, params, obs, actor.unroll(params, obs, jnp.zeros((1, 6)), first)


def test_the_rnn_follows_musims_equations():
    _, params, obs, activity = unrolled("rnn")
    weights, hidden = jax.device_get(params["params"]), np.zeros(6)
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
    actor, params, obs, activity = unrolled(cell)
    nudges = 1e-2 * jnp.eye(6)

    def following(previous):
        return actor.step(params, jnp.tile(obs[2], (6, 1)), previous, jnp.zeros(6, bool)).hidden

    jacobian = (
        following(activity.previous[2] + nudges) - following(activity.previous[2] - nudges)
    ) / 2e-2
    probes = jax.vmap(lambda key: penalties.dynamics(actor, params, activity, key))(
        jax.random.split(KEY, 2000)
    )
    assert probes[:, 2].mean() == pytest.approx(float(jnp.sum(jacobian**2)), rel=tolerance)


def test_terms_are_means_over_unpadded_steps_and_neurons_skip_the_hold():
    actor, params, _, activity = unrolled("rnn")
    mask, has_neurons = np.array([[1], [1], [1], [0]], bool), np.array([[0], [1], [1], [1]], bool)
    neurons = np.full((4, 1, 2), 0.3)
    settings = PenaltySettings(rates=2, weights=3, neural=5)
    total, terms = penalties.penalise(
        settings, actor, params, activity, neurons, has_neurons, mask, KEY
    )
    hidden, inputs = np.asarray(activity.hidden), np.asarray(activity.inputs)
    kernels = [layer["kernel"] for name, layer in params["params"].items() if name != "recurrent"]
    expected = {
        "penalty/rates": (np.sum(hidden[:3] ** 2) + np.sum(inputs[:3] ** 2)) / 3,
        "penalty/weights": sum(np.linalg.norm(kernel) ** 2 for kernel in kernels),
        "penalty/neural": np.mean((hidden[1:3, :, :2] - 0.3) ** 2),
    }
    assert jax.tree.map(float, terms) == pytest.approx(expected, rel=1e-5)
    assert total == pytest.approx(np.dot([2, 3, 5], list(expected.values())), rel=1e-5)


def test_a_gradient_that_is_not_finite_never_reaches_weights_or_moments():
    moving, _ = optimiser.descend(optimiser.start(jnp.ones(2)), jnp.ones(2), 0.1)
    after, _ = optimiser.descend(moving, jnp.array([jnp.nan, 1.0]), 0.1)
    np.testing.assert_allclose(moving.params, 0.9, rtol=1e-5)
    np.testing.assert_array_equal(after.params, moving.params)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(after))
