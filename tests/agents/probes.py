"""Tiny environments whose values and best actions are known in closed form."""

import jax
import jax.numpy as jnp
import numpy as np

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
            neuron_count=1,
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
            cost=-reward.astype(float),
            first=clock == 0,
            last=last,
            terminated=last & self.terminates,
            neurons=0.5 * cue[:, None],
            has_neurons=jnp.ones_like(last),
            metrics={},
        )


def trained(learner, iterations, seed=0):
    """The final state, and the metrics of every iteration."""

    def run(key):
        return jax.lax.scan(
            lambda s, _: learner.train_step(s), learner.init(key), length=iterations
        )

    return jax.jit(run)(jax.random.PRNGKey(seed))


def actions(learner, state, obs):
    """The deterministic policy along `obs` [time, batch, 2]."""
    hidden, first = (
        jnp.zeros((obs.shape[1], learner.actor.settings.units)),
        jnp.zeros(obs.shape[:2], bool),
    )
    return jnp.tanh(learner.actor.unroll(learner.policy(state), obs, hidden, first).mean[..., 0])
