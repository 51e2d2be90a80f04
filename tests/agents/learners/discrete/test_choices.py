"""Features, policies and the representation's loss, against NumPy and SciPy."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from scipy.spatial.distance import cdist

from agents.learners.discrete import search
from agents.learners.discrete.layers import Features
from agents.learners.discrete.policies import Choice
from agents.learners.discrete.representation import has_settled
from agents.learners.discrete.settings import ActorCriticSettings
from agents.learners.discrete.transition import Transition
from mjx_envs.core.env import EnvSpec
from tests.agents.learners.discrete.probes import learner_of

nearest, largest = jax.jit(search.nearest), jax.jit(search.largest)


@given(st.integers(0, 2**32 - 1), st.sampled_from([4, 256]), st.floats(0, 1))
def test_the_nearest_available_action_is_found(seed, count, share):
    rng = np.random.default_rng(seed)
    embeddings, point = rng.uniform(-1, 1, (count, 3)), rng.normal(size=3)
    available = rng.random(count) < share
    available[rng.integers(count)] = True
    distances = np.where(available, cdist([point], embeddings)[0], np.inf)
    assert nearest(point, embeddings.T, available) == distances.argmin()
    assert available[largest(np.full(count, np.nan), available)]


def test_draws_follow_the_softmax_of_the_available_logits():
    rng = np.random.default_rng(0)
    logits, available = rng.normal(size=256), rng.random(256) < 0.1
    available[64:128] = False
    keys = jax.random.split(jax.random.PRNGKey(0), 20_000)
    drawn = jax.jit(jax.vmap(search.draw, (None, None, 0)))(logits, available, keys)
    counts = np.bincount(drawn, minlength=256)
    assert not counts[~available].any()
    expected = len(keys) * special.softmax(logits[available])
    assert stats.chisquare(counts[available], expected).pvalue > 0.001


@pytest.mark.parametrize("name", ["softmax_actor_critic", "per_electrode"])
def test_a_baselines_probabilities_are_the_frequencies_of_its_draws(name):
    policy, available = learner_of(name).actor, np.isin(np.arange(8), [0, 1, 4, 5])
    outputs = np.random.default_rng(0).normal(size=policy.output_size)

    @jax.jit
    def draw_and_score(outputs, available):
        keys = jax.random.split(jax.random.PRNGKey(0), 10_000)
        choices = jax.vmap(policy.sample, (None, None, None, 0))({}, outputs, available, keys)
        return choices.action, jax.vmap(policy.log_prob, (None, 0, None))(
            outputs, choices, available
        )

    actions, log_probs = jax.device_get(draw_and_score(outputs, available))
    assert set(actions) == {0, 1, 4, 5}
    np.testing.assert_allclose(np.exp(log_probs), np.bincount(actions)[actions] / 1e4, atol=0.02)


def test_a_learned_deviation_gives_scipys_density():
    policy = learner_of("actor_critic", learn_deviation=True).actor
    outputs, point = np.array([0.3, -2.0, 1.0, -1.0]), np.array([0.5, 1.5])
    expected = stats.norm.logpdf(point, np.tanh(outputs[:2]), special.expit(outputs[2:]) + 0.01)
    found = jax.jit(policy.log_prob)(outputs, Choice(0, point), None)
    assert found == pytest.approx(expected.sum(), rel=1e-5)


def test_fourier_features_are_the_cosines_of_the_scaled_state():
    spec, obs = EnvSpec(2, 2, 1, np.eye(1), 1, obs_range=(-1, 1)), np.array([-0.4, 0.2])
    x, y = 0.3, 0.6
    phases = {
        "coupled": [i * x + j * y for i in range(3) for j in range(3)],
        "uncoupled": [x, y, 2 * x, 2 * y],
    }
    for kind, expected in phases.items():
        features = Features(ActorCriticSettings(features=kind, order=2), spec)
        found = jax.jit(features)({}, obs)
        np.testing.assert_allclose(found, np.cos(np.pi * np.array(expected)), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "sharpness"), [("actor_critic", 1), ("lifelong_actor_critic", 500)]
)
def test_the_representations_loss_follows_its_equation(name, sharpness):
    rng, key, variational = np.random.default_rng(1), jax.random.PRNGKey(0), "lifelong" in name
    options = {"kl_weight": 0.7} if variational else {}
    learner = learner_of(name, sharpness=sharpness, embedding_decay=0.3, **options)
    weights, kernel = rng.normal(size=(2, 8)), rng.normal(size=(8, 2 + 2 * variational)) / 3
    params = {"embeddings": weights, "inverse": {"kernel": kernel, "bias": 0.1}, "features": {}}
    ends, actions = rng.random((2, 5, 1)), np.array([1, 2, 6, 6, 1])
    available, valid = np.isin(np.arange(8), [1, 2, 3, 6]), np.arange(5) < 4
    batch = Transition(ends[0], Choice(actions, None), None, ends[1], None, valid)

    guess = np.hstack(np.cos(np.pi * np.arange(4) * ends)) @ kernel + 0.1
    expected = 0.3 / 2 * np.mean(weights[:, available] ** 2)
    if variational:
        mean, variance = guess[:, :2], np.exp(guess[:, 2:])
        expected += 0.7 * np.mean((mean**2 + variance - 1 - np.log(variance))[valid] / 2)
        guess = mean + np.sqrt(variance) * np.asarray(jax.random.normal(key, (5, 2)))
    distances = cdist(np.tanh(guess), np.tanh(weights).T, "sqeuclidean")
    log_probs = special.log_softmax(np.where(available, -sharpness * distances, -np.inf), 1)
    expected -= log_probs[np.arange(5), actions][valid].mean() / np.log(4)
    found = jax.jit(learner.representation.loss)(params, batch, available, key)
    assert found == pytest.approx(expected, rel=1e-4)


def test_adapting_stops_from_epoch_20_once_the_loss_stalls():
    falling = np.linspace(1, 0.999, 20)
    assert has_settled(np.ones(20), 20) and has_settled(falling[::-1], 30)
    assert not has_settled(np.ones(20), 19) and not has_settled(falling, 30)
