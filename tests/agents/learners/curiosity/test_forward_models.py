"""The forward models' divergences, throwaway steps and padding, and what noise does to them."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from agents.core import optimiser
from agents.core.gaussians import Gaussian, divergence
from agents.learners.curiosity import bayesian
from agents.learners.curiosity.bayesian import BayesianModel, belief, complexity
from agents.learners.curiosity.latent import LatentModel
from agents.learners.curiosity.senses import Episodes, Sensed
from agents.learners.curiosity.settings import BayesianCuriositySettings, LatentCuriositySettings
from mjx_envs.core.env import EnvSpec, ImageSpec

STEPS, BATCH = 3, 2
SPEC = EnvSpec(2, 0, 1, np.eye(1), STEPS, image=ImageSpec())
TAKEN = np.array([[1, 1], [1, 1], [1, 0]], bool)


def random_episodes(key, batch=BATCH):
    vector, previous = jax.random.uniform(key, (2, STEPS + 1, batch, 2), minval=-1)
    frame = jnp.zeros((STEPS + 1, batch, 0, 0, 0), jnp.uint8)
    taken = TAKEN if batch == BATCH else np.ones((STEPS, batch), bool)
    return Episodes(Sensed(frame, vector, previous[..., :1]), taken)


def new_params(model, key):
    return model.new_params(key, jax.tree.map(lambda x: x[:1, :1], random_episodes(key).sensed))


@given(*[st.floats(-2, 2)] * 2, *[st.floats(0.2, 3)] * 2)
def test_the_divergence_is_the_integral_that_defines_it(mean, other_mean, deviation, other):
    first, second = stats.norm(mean, deviation), stats.norm(other_mean, other)
    x = np.linspace(*first.interval(1 - 1e-12), 2001)
    expected = integrate.simpson(first.pdf(x) * (first.logpdf(x) - second.logpdf(x)), x=x)
    found = divergence(Gaussian(mean, deviation), Gaussian(other_mean, other))
    assert found == pytest.approx(expected, rel=1e-4, abs=1e-6)


def test_a_tiny_change_of_deviation_is_not_lost_to_rounding():
    after = np.float32(1.001)
    expected = (float(after) ** 2 - 2 * np.log(float(after)) - 1) / 2
    assert divergence(Gaussian(0, after), Gaussian(0, 1)) == pytest.approx(expected, rel=1e-3)


def test_the_sampled_complexity_averages_to_the_closed_form():
    rng = np.random.default_rng(0)
    weights = {"mu": rng.normal(0, 0.1, (3, 2)), "rho": rng.normal(-3, 1, (3, 2))}
    mean, deviation, prior = weights["mu"], np.log1p(np.exp(weights["rho"])), 0.1
    exact = np.log(prior / deviation) + (deviation**2 + mean**2) / (2 * prior**2) - 0.5
    found = complexity(weights, rng.normal(size=(100_000, 3, 2)))
    assert found == pytest.approx(exact.sum(), rel=0.01)


@pytest.mark.parametrize(("scope", "look_ahead"), [("episode", 1), ("step", 2)])
def test_throwaway_steps_are_plain_gradient_steps_and_leave_no_trace(
    scope, look_ahead, monkeypatch
):
    monkeypatch.setattr(bayesian, "FIRST_RHO", -2.0)
    options = {"width": 4, "draws": 2, "look_ahead": look_ahead, "kl_weight": 0.01}
    model, plain = (
        BayesianModel(BayesianCuriositySettings(**options, **more), SPEC)
        for more in ({"bonus": "information_gain", "scope": scope}, {})
    )
    rate, cells = 0.5, np.eye(STEPS * BATCH).reshape(-1, STEPS, BATCH)

    @jax.jit
    def run(key):
        params, episodes = new_params(model, key), random_episodes(key)
        features, _ = model.remember(params, episodes.sensed, jnp.zeros((BATCH, 8)))
        inputs = model.inputs(params, features[:-1], episodes.actions)
        noise, weights = model.draw_noise(params, key), params["weights"]

        def own_loss(weights, chosen):
            mean, deviation = belief(weights)
            outputs = jnp.einsum("tbi,sio->stbo", inputs, mean + deviation * noise)
            errors = model.errors(params, outputs, episodes)
            return jnp.sum(chosen * errors) + 0.01 * complexity(weights, noise)

        def literal(cell):
            chosen = cell if scope == "step" else cell.sum(0)
            size = rate / BATCH / (STEPS if scope == "step" else 1)
            slopes = jax.grad(own_loss)(weights, chosen)
            after = jax.tree.map(lambda w, slope: w - size * slope, weights, slopes)
            return divergence(belief(after), belief(weights)).sum()

        lessons = [m.learn(optimiser.start(params), episodes, rate, key) for m in (model, plain)]
        return *lessons, jax.vmap(literal)(cells).reshape(STEPS, BATCH)

    lesson, without, expected = jax.device_get(run(jax.random.key(0)))
    counted = np.vstack([TAKEN, [[0, 0]]])[look_ahead - 1 :][:STEPS]
    assert (expected > 0).all()
    np.testing.assert_allclose(lesson.gain, counted * expected, rtol=2e-3)
    np.testing.assert_array_equal(lesson.error > 0, counted)
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-6), lesson.model, without.model)
    np.testing.assert_allclose(without.gain, counted * without.metrics["model/weight_change"])


@pytest.mark.parametrize(
    "model",
    [
        BayesianModel(
            BayesianCuriositySettings(width=8, draws=2, bonus="information_gain", scope="step"),
            SPEC,
        ),
        LatentModel(LatentCuriositySettings(width=8), SPEC),
    ],
    ids=["A", "B"],
)
@pytest.mark.long
def test_on_pure_noise_the_error_stays_and_the_information_gain_falls(model):
    def update(is_still, trained, key):
        data_key, key = jax.random.split(key)
        sensed, taken = random_episodes(data_key, 16)
        sensed = sensed._replace(vector=jnp.where(is_still, sensed.vector[0], sensed.vector))
        lesson = model.learn(trained, Episodes(sensed, taken), 0.01, key)
        return lesson.model, (lesson.error.mean(), lesson.gain.mean())

    @jax.jit
    def run(key, is_still):
        start = optimiser.start(new_params(model, key))
        return jax.lax.scan(partial(update, is_still), start, jax.random.split(key, 1000))[1]

    (errors, gains), (learnable, _) = (
        jax.device_get(run(jax.random.key(0), is_still)) for is_still in (False, True)
    )
    # Nothing predicts U(−1, 1) better than its mean does. Model A sums over the two senses.
    floor = (1 + isinstance(model, BayesianModel)) / 3
    assert errors[-100:].mean() == pytest.approx(floor, rel=0.05)
    assert gains[-100:].mean() < 0.05 * gains[:10].mean()
    # A model that could learn nothing would pass all of the above.
    assert learnable[-100:].mean() < 0.2 * floor


def test_model_b_pays_the_capped_divergence_of_what_comes_next_and_scores_pixels_by_entropy():
    spec = EnvSpec(18, 0, 1, np.eye(1), STEPS, image=ImageSpec((4, 4, 1)))
    model, key = LatentModel(LatentCuriositySettings(width=3, channels=1), spec), jax.random.key(0)
    rng = np.random.default_rng(0)
    frame = rng.integers(256, size=(STEPS + 1, BATCH, 4, 4, 1), dtype=np.uint8)
    vector, previous = rng.uniform(-1, 1, (2, STEPS + 1, BATCH, 2)).astype(np.float32)
    sensed = Sensed(frame, vector, previous[..., :1])
    shapes = jax.eval_shape(model.new_params, key, jax.tree.map(lambda x: x[:1, :1], sensed))

    @jax.jit
    def learn(params, sensed):
        return model.learn(optimiser.start(params), Episodes(sensed, TAKEN), 0.01, key)[2:4]

    def constant(posterior):
        """With no weights, each belief and each logit is its bias."""

        def fill(path, leaf):
            name = jax.tree_util.keystr(path)
            value = posterior if "Moment" in name else 0.3
            return np.full(leaf.shape, value * ("bias" in name), np.float32)

        return jax.tree.map_with_path(fill, shapes)

    q, p = (stats.norm(np.tanh(bias), np.log1p(np.exp(bias))) for bias in (-0.4, 0.3))
    error, gain = learn(constant(-0.4), sensed)
    exact = q.expect(lambda z: q.logpdf(z) - p.logpdf(z))
    np.testing.assert_allclose(gain, TAKEN * exact, rtol=1e-3)
    np.testing.assert_array_equal(learn(constant(-5), sensed)[1], TAKEN)
    lit, odds = frame[1:] / 255, special.expit(0.3)
    pixels = -np.mean(lit * np.log(odds) + (1 - lit) * np.log(1 - odds), (2, 3, 4))
    others = 1e-4 * np.mean((vector[1:] - 0.3) ** 2, -1)
    np.testing.assert_allclose(error, TAKEN * (pixels + others), rtol=1e-5)

    params = jax.tree.map(lambda x: rng.normal(0, 0.3, x.shape).astype(np.float32), shapes)
    other = sensed._replace(vector=vector + (np.arange(STEPS + 1) == 2)[:, None, None])
    changed = np.asarray(learn(params, sensed)[1] != learn(params, other)[1])
    assert changed[1].all() and not changed[0].any()
