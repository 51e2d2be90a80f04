import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

from agents.learners.off_policy.sac import squashed_gaussian
from agents.learners.off_policy.settings import DdpgSettings, SacSettings, Td3Settings
from agents.networks.rnn import Recurrent
from agents.terms.term import PenaltySettings
from tests.agents.probes import Probe, actions, algorithm, trained

KINDS = {"sac": SacSettings, "td3": Td3Settings, "ddpg": DdpgSettings}
SMALL = {
    "critic_layers": (32, 32), "learning_rate": 3e-3, "critic_learning_rate": 5e-3,
    "decay_updates": 800, "discount": 0.8, "target_rate": 0.1, "window": 4, "batch": 16,
    "updates": 1, "warmup_steps": 64, "replay_size": 4000,
}  # fmt: skip
COLD = {"temperature": 1e-6, "tune_temperature": False}


def make(env, kind="sac", cell="rnn", penalties=None, **settings):
    network = Recurrent(cell=cell, units=16, initial_command=0.5)
    return algorithm(KINDS[kind](**SMALL | settings), env, 16, network, penalties)


def values(learner, state, inputs, action=0.0):
    inputs = jnp.array(inputs, float)
    return learner.values(state.networks.critics.params, inputs, jnp.full((len(inputs), 1), action))


@pytest.mark.parametrize("sample", ["windows", "episodes"])
@pytest.mark.long
def test_values_are_discounted_sums_up_to_a_failure(sample):
    learner = make(
        Probe(3, lambda cue, action, step: cue), sample=sample, critic_input="obs", **COLD
    )
    state, _ = trained(learner, 800)
    found = values(learner, state, [[1, 0], [1, 1 / 3], [-1, 2 / 3]])
    np.testing.assert_allclose(found, [[1 + 0.8 + 0.64, 1 + 0.8, -1]] * 2, atol=0.08)


def test_a_time_limit_is_bootstrapped_and_entropy_adds_to_the_value():
    # With nothing to prefer, the policy nears the uniform one, whose entropy is log 2.
    env = Probe(3, lambda cue, action, step: 1.0, terminates=False, shows_clock=False)
    learner = make(env, temperature=0.5, tune_temperature=False, log_std_range=(-5, 1))
    state, metrics = trained(learner, 800)
    assert metrics["learner/entropy"][-100:].mean() == pytest.approx(np.log(2), abs=0.03)
    expected = (1 + 0.8 * 0.5 * np.log(2)) / (1 - 0.8)
    np.testing.assert_allclose(values(learner, state, [[1, 0]]), expected, atol=0.15)


@pytest.mark.parametrize("kind", KINDS)
def test_every_learner_finds_the_best_action_for_each_cue(kind):
    learner = make(Probe(1, lambda cue, action, step: -((action - 0.5 * cue) ** 2)), kind)
    state, _ = trained(learner, 800)
    found = actions(learner, state, jnp.array([[[1.0, 0], [-1, 0]]]))
    np.testing.assert_allclose(found[0], [0.5, -0.5], atol=0.1)


@pytest.mark.parametrize(
    ("cell", "settings"), [("rnn", {"sample": "episodes"}), ("gru", {"burn_in": 2, "window": 5})]
)
@pytest.mark.long
def test_the_actor_remembers_a_cue_that_is_gone(cell, settings):
    env = Probe(4, lambda cue, action, step: (step == 4) * cue * action, hides_cue=True)
    learner = make(env, cell=cell, **settings)
    state, _ = trained(learner, 600)
    obs = jnp.array([[[cue * (step == 0), step / 4] for cue in (1, -1)] for step in range(4)])
    assert (actions(learner, state, obs)[-1] * np.array([1, -1]) > 0.7).all()


@pytest.mark.long
def test_a_tuned_temperature_reaches_the_target_entropy_while_units_fit_neurons():
    env = Probe(1, lambda cue, action, step: -(action**2))
    learner = make(env, temperature=0.05, target_entropy=-0.5, penalties=PenaltySettings(neural=1))
    _, metrics = trained(learner, 1200)
    assert metrics["learner/entropy"][-200:].mean() == pytest.approx(-0.5, abs=0.1)
    assert metrics["penalty/neural"][-1] < metrics["penalty/neural"].max() / 10


def test_stored_hidden_states_are_those_of_an_unroll_and_restart_with_episodes():
    learner = make(Probe(3, lambda cue, action, step: cue), warmup_steps=10_000)
    state, metrics = trained(learner, 12)
    rows = jax.tree.map(lambda x: x[:, :12].swapaxes(0, 1), state.experience.replay.rows)
    activity = learner.actor.unroll(learner.policy(state), rows.obs, rows.hidden[0], rows.first)
    np.testing.assert_allclose(rows.hidden, activity.previous, atol=1e-6)
    assert rows.hidden[~rows.first].all() and not rows.hidden[rows.first].any()
    assert not metrics["learner/update_count"].any()


def test_the_squashed_density_is_the_change_of_variables():
    mean, log_std, noise = np.random.default_rng(0).uniform(-1, 0.5, (3, 20, 4))
    action, log_density = squashed_gaussian(mean, log_std, noise)
    action = np.float64(action)
    density = scipy.stats.norm.pdf(np.arctanh(action), mean, np.exp(log_std)) / (1 - action**2)
    np.testing.assert_allclose(log_density, np.log(density).sum(-1), atol=1e-3)
    assert np.isfinite(squashed_gaussian(np.array([50.0]), np.zeros(1), np.zeros(1))[1])
