import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import optax
import pytest

from agents.learners.bptt.settings import BpttSettings
from agents.networks.rnn import Recurrent
from agents.terms.term import PenaltySettings
from mjx_envs.core import registry
from tests.agents.probes import Probe, actions, algorithm, trained
from tests.mjx_envs.small_task import MOTORS, circles, make_task

NETWORK = Recurrent(units=16)


def test_it_learns_to_remember_a_cue():
    env = Probe(
        4, lambda cue, action, step: -1.0 * (step == 4) * (action - 0.5 * cue) ** 2, hides_cue=True
    )
    settings = BpttSettings(window=10, learning_rate=0.01, decay_updates=400)
    learner = algorithm(settings, env, 16, NETWORK)
    state, _ = trained(learner, 400)
    obs = jnp.array([[[cue * (step == 0), step / 4] for cue in (1, -1)] for step in range(4)])
    np.testing.assert_allclose(actions(learner, state, obs)[-1], [0.5, -0.5], atol=0.03)


def test_gradients_through_body_delay_noise_and_restarts_match_finite_differences():
    task = make_task(
        backend="fused",
        delay=0.014,
        sensory_noise=0.05,
        motor_noise=0.01,
        signal_noise=0.1,
        command_delay=0.01,
        reflex_gain=1,
        senses=["spindle_ia", "tendon_organ", "difference"],
        effort_on="activation",
        tolerance=0.001,
        velocity_weight=0.05,
        episode_seconds=0.08,
        error_bound=None,
    )
    penalties = PenaltySettings(dynamics=1e-3, rates=1e-3, weights=1e-3, command_change=1)
    learner = algorithm(BpttSettings(window=12), task.noisy(task), 4, NETWORK, penalties)
    state = jax.jit(learner.init)(jax.random.PRNGKey(0))
    loss = jax.jit(
        jax.value_and_grad(lambda params: learner.loss(params, state.experience, state.key)[0])
    )
    params = learner.policy(state)
    # Episodes begin at rest and exactly on target, where a plain norm has no gradient.
    _, gradients = loss(params)

    def layers(tree, layer):
        return tree["params"] if layer == "mean" else tree["params"]["network"]

    for layer in ("sense", "drive", "recurrent", "mean"):
        direction = optax.tree.zeros_like(params)
        part = layers(gradients, layer)[layer]
        layers(direction, layer)[layer] = optax.tree.scale(1 / optax.tree.norm(part), part)
        above, below = (
            loss(optax.tree.add_scale(params, step, direction))[0] for step in (5e-3, -5e-3)
        )
        assert (above - below) / 1e-2 == pytest.approx(float(optax.tree.norm(part)), rel=0.02)


@pytest.mark.long
def test_an_added_reward_is_climbed(monkeypatch):
    wanted = np.array([3.0, -0.5])

    def closeness(moment, ctrl):
        return -jnp.sum((ctrl - wanted) ** 2)

    monkeypatch.setitem(registry.registered("reward"), "closeness", closeness)
    task = make_task(
        circles((4.0,), ()),
        "fused",
        mujoco.MjModel.from_xml_string(MOTORS),
        senses=["condition"],
        rewards=[{"name": "closeness", "weight": 2}],
        effort_cost=0,
        error_bound=None,
        action_repeat=1,
    )
    settings = BpttSettings(window=4, learning_rate=0.03, decay_updates=200)
    learner = algorithm(settings, task, 2, Recurrent(units=4), PenaltySettings(tracking=0))
    state, metrics = trained(learner, 200)
    np.testing.assert_allclose(
        state.experience.env.episodes.past_ctrl[:, -1], [wanted] * 2, atol=0.02
    )
    # The untrained command is a fifth of the way up the ranges [−2, 6] and [−1, 1].
    paid = metrics["reward/closeness"]
    assert paid[0] == pytest.approx(-2 * np.sum((wanted - [-0.4, -0.6]) ** 2), rel=0.02)
