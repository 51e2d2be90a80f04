import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from agents.core.settings import ControllerSettings

from agents.learners.bptt.learner import Bptt
from agents.learners.bptt.settings import BpttSettings
from agents.terms.term import PenaltySettings
from mjx_envs.senses.noise import with_noise
from tests.agents.probes import Probe, actions, trained
from tests.mjx_envs.small_task import make_task

CONTROLLER = ControllerSettings(units=16)


def test_it_learns_to_remember_a_cue():
    env = Probe(
        4, lambda cue, action, step: -1.0 * (step == 4) * (action - 0.5 * cue) ** 2, hides_cue=True
    )
    settings = BpttSettings(window=10, learning_rate=0.01, decay_updates=400)
    learner = Bptt(env, 16, settings, CONTROLLER, PenaltySettings())
    state, _ = trained(learner, 400)
    obs = jnp.array([[[cue * (step == 0), step / 4] for cue in (1, -1)] for step in range(4)])
    np.testing.assert_allclose(actions(learner, state, obs)[-1], [0.5, -0.5], atol=0.03)


def test_gradients_through_body_delay_noise_and_restarts_match_finite_differences():
    task = make_task(
        backend="fused",
        delay=0.014,
        sensory_noise=0.05,
        motor_noise=0.01,
        episode_seconds=0.08,
        error_bound=None,
    )
    env = with_noise(task, task.setup, task.settings)
    penalties = PenaltySettings(dynamics=1e-3, rates=1e-3, weights=1e-3)
    learner = Bptt(env, 4, BpttSettings(window=12), CONTROLLER, penalties)
    state = jax.jit(learner.init)(jax.random.PRNGKey(0))
    loss = jax.jit(
        jax.value_and_grad(lambda params: learner.loss(params, state.experience, state.key)[0])
    )
    params = learner.policy(state)
    # Episodes begin at rest and exactly on target, where a plain norm has no gradient.
    _, gradients = loss(params)
    for layer in ("sense", "drive", "recurrent", "mean"):
        direction = optax.tree.zeros_like(params)
        part = gradients["params"][layer]
        direction["params"][layer] = optax.tree.scale(1 / optax.tree.norm(part), part)
        above, below = (
            loss(optax.tree.add_scale(params, step, direction))[0] for step in (5e-3, -5e-3)
        )
        assert (above - below) / 1e-2 == pytest.approx(float(optax.tree.norm(part)), rel=0.02)
