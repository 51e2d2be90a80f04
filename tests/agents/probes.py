"""Tiny environments whose values and best actions are known in closed form."""

import jax
import jax.numpy as jnp
import numpy as np

from agents.learners.learner import Job
from agents.networks.rnn import Recurrent
from agents.terms.loss import Loss
from agents.terms.term import PenaltySettings
from mjx_envs.core.env import EnvSpec, Timestep


class Probe:
    """Episodes of `length` actions. A cue of ±1 is shown, always or only at the start.

    `reward` is a function of the cue, the action and the step's number from 1.
    """

    def __init__(self, length, reward, terminates=True, hides_cue=False, shows_clock=True):
        self.length, self.reward = length, reward
        self.terminates, self.hides_cue, self.shows_clock = terminates, hides_cue, shows_clock
        self.spec = EnvSpec(
            obs_size=2,
            state_size=2,
            action_size=1,
            action_leverage=np.eye(1),
            episode_steps=length,
        )

    def reset(self, key, num_envs):
        state = jax.random.rademacher(key, (num_envs,), float), jnp.zeros(num_envs, int)
        return state, self._timestep(*state, jnp.zeros(num_envs))

    def step(self, state, action, key):
        cue, clock = state
        ended = clock == self.length
        reward = jnp.where(ended, 0, self.reward(cue, action[:, 0], clock + 1))
        cue = jnp.where(ended, jax.random.rademacher(key, cue.shape, float), cue)
        clock = jnp.where(ended, 0, clock + 1)
        return (cue, clock), self._timestep(cue, clock, reward)

    def _timestep(self, cue, clock, reward):
        time, last = self.shows_clock * clock / self.length, clock == self.length
        seen = jnp.where(self.hides_cue & (clock > 0), 0, cue)
        return Timestep(
            obs=jnp.stack([seen, time], -1),
            state=jnp.stack([cue, time], -1),
            reward=reward.astype(float),
            costs={"task": -reward.astype(float)},
            first=clock == 0,
            last=last,
            terminated=last & self.terminates,
            neurons=0.5 * cue[:, None],
            has_neurons=jnp.ones_like(last),
            metrics={},
        )


def algorithm(settings, env, num_envs, network=None, penalties=None, start=None):
    """The object behind a learner's settings, at work on `env`."""
    policy = settings.build_policy(env.spec, network or Recurrent())
    loss = Loss(penalties or PenaltySettings(), policy.controller)
    return settings.algorithm(Job(env, num_envs, 10**6, policy, loss, start))


def trained(learner, iterations, seed=0):
    """The final state, and the metrics of every iteration."""

    def run(key):
        return jax.lax.scan(
            lambda s, _: learner.train_step(s), learner.init(key), length=iterations
        )

    return jax.jit(run)(jax.random.PRNGKey(seed))


def actions(learner, state, obs):
    """The deterministic policy along `obs` [time, batch, 2]."""
    controller, first = learner.job.controller, jnp.zeros(obs.shape[:2], bool)
    hidden = jnp.tile(controller.initial_state(), (obs.shape[1], 1))
    return jnp.tanh(controller.unroll(learner.policy(state), obs, hidden, first).mean[..., 0])
