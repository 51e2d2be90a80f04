"""What a curious update ignores and moves, and what it learns."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from agents.learners.curiosity.settings import BayesianCuriositySettings, LatentCuriositySettings
from tests.agents.probes import Probe, algorithm

SMALL = {"width": 8, "layers": [16], "critic_layers": [16], "batch": 16, "collect": 3}
MODELS = {
    "A": lambda **options: BayesianCuriositySettings(**SMALL, draws=2, scope="step", **options),
    "B": lambda **options: LatentCuriositySettings(**SMALL, **options),
}


def same(one, other):
    return jax.tree.all(jax.tree.map(np.array_equal, one, other))


class Reminding(Probe):
    """The cue returns after the last action, so that a forward model gains by remembering it."""

    def _timestep(self, cue, clock, reward):
        seen = super()._timestep(cue, clock, reward)
        return seen._replace(obs=jnp.where(seen.last[:, None], seen.state, seen.obs))


@pytest.fixture(scope="module", params=MODELS)
def learner(request):
    """It is paid for the action that matches a cue, which its second step does not show."""
    settings = MODELS[request.param](
        bonus="information_gain",
        bonus_weight=1e-6,
        bonus_decay=0.999,
        temperature=0.01,
        tune_temperature=False,
        action_prior="uniform",
    )
    probe = Reminding(2, lambda cue, action, step: cue * action, hides_cue=True)
    probe.spec = replace(probe.spec, episode_steps=3)  # so that every episode is padded
    return algorithm(settings, probe, 4)


@pytest.fixture(scope="module")
def history(learner):
    def step(state, _):
        state, metrics = learner.train_step(state)
        return state, (state.networks, metrics)

    run = jax.jit(lambda key: jax.lax.scan(step, learner.init(key), length=400))
    return jax.device_get(run(jax.random.PRNGKey(0)))


def test_it_acts_on_a_cue_that_only_the_model_remembers(learner, history):
    act, params = jax.jit(learner.actor.act), learner.policy(history[0])
    state = np.zeros((2, learner.actor.state_size), np.float32)
    for obs in ([[-1, 0], [1, 0]], [[0, 0.5], [0, 0.5]]):
        action, _, state = act(params, np.float32(obs), state)
        assert action[0, 0] < -0.7 and action[1, 0] > 0.7


def test_the_actor_is_delayed_and_the_bonus_decays(learner, history):
    networks, metrics = history[1]
    for index in range(4):
        before, after = (jax.tree.map(lambda x, i=i: x[i], networks) for i in (index, index + 1))
        is_due = before.updates % 2 == 0
        assert same(before.actor, after.actor) != is_due
        assert same(before.target_critics, after.target_critics) != (is_due or learner.is_latent)
    expected = 1e-6 * 0.999 ** np.arange(400) * metrics["model/information_gain"]
    np.testing.assert_allclose(metrics["term/curiosity"], expected, rtol=1e-4)


def test_padding_changes_nothing_and_rewards_never_reach_the_model(learner, history):
    state, key = history[0], jax.random.PRNGKey(1)
    batch = jax.jit(learner.sample)(state.experience.replay, key)
    assert not batch.valid.all()

    def changed(**columns):
        return batch._replace(rows=batch.rows._replace(**columns))

    rows, padding = batch.rows, ~batch.valid
    spoilt = changed(
        obs=rows.obs.at[padding].set(jnp.nan),
        action=rows.action.at[padding].set(jnp.nan),
        reward=rows.reward.at[padding].set(jnp.nan),
        terminated=rows.terminated ^ padding,
    )
    update = jax.jit(learner.update)
    clean, padded, paid = (
        update(state.networks, one, key) for one in (batch, spoilt, changed(reward=rows.reward + 1))
    )
    assert same(clean, padded)
    assert same(clean[0].extra.model, paid[0].extra.model)
    assert not same(clean[0].critics, paid[0].critics)


def test_a_centred_bonus_is_a_plain_one_less_its_mean():
    probe, key = Probe(2, lambda cue, action, step: action), jax.random.PRNGKey(0)
    plain, centred = (algorithm(MODELS["A"](centre_bonus=x), probe, 4) for x in (False, True))
    state = jax.jit(lambda key: plain.train_step(plain.init(key))[0])(key)
    batch, update = plain.sample(state.experience.replay, key), jax.jit(plain.update)
    found = jax.jit(centred.update)(state.networks, batch, key)[1]
    poorer = batch._replace(
        rows=batch.rows._replace(reward=batch.rows.reward - found["term/curiosity"])
    )
    expected, uncentred = (update(state.networks, one, key)[1] for one in (poorer, batch))
    np.testing.assert_allclose(found["learner/value"], expected["learner/value"], atol=1e-5)
    assert found["learner/value"] < uncentred["learner/value"] - 0.1


@pytest.mark.parametrize("scope", ["batch", "episode", "step"])
def test_a_bonus_that_the_whole_batch_shares_is_not_centred_away(scope):
    settings = BayesianCuriositySettings(centre_bonus=True, bonus="information_gain", scope=scope)
    assert settings.is_centred == (scope != "batch")


def test_the_normal_prior_costs_the_actor_half_its_squared_action():
    probe, key = Probe(2, lambda cue, action, step: action), jax.random.PRNGKey(0)

    def loss(prior):
        settings = MODELS["A"](action_prior=prior, temperature=0)
        learner = algorithm(settings, probe, 4)
        shapes = jax.eval_shape(learner.init, key)
        state = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
        # With no weights the critics give 0, and the head its last bias: a mean and a spread.
        head = jax.tree.map(
            lambda x: np.float32([0.5, -20]) if x.shape == (2,) else x, state.networks.actor.params
        )
        networks = state.networks._replace(actor=state.networks.actor._replace(params=head))
        networks.extra.log_temperature.params[...] = -np.inf
        batch = jax.eval_shape(learner.sample, state.experience.replay, key)
        batch = jax.tree.map(lambda x: np.ones(x.shape, x.dtype), batch)
        features = np.zeros((*batch.valid.shape, settings.width), np.float32)
        improve = jax.jit(lambda: learner._improve_actor(networks, batch, features, key)[1])
        return improve()["learner/actor_loss"]

    assert loss("uniform") == 0
    assert loss("normal") == pytest.approx(np.tanh(0.5) ** 2 / 2)
