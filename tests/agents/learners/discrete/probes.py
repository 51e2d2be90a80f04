"""A tiny task with on/off patterns, and a way to watch a learner at it."""

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core import registry
from mjx_envs.core.env import ActionSet, switches_of
from mjx_envs.tasks.episodic import Episodic
from tests.agents.probes import algorithm

EFFECTS = switches_of(np.arange(8), 3) @ np.array([[-0.2], [0.1], [0.1]], np.float32)


class Line:
    """Three switches push a point along a line. It is paid for moving towards the middle."""

    action_size, episode_steps = 3, 3

    def reset(self, key):
        return 0.5 + 0.3 * jax.random.rademacher(key, (1,), float)

    def step(self, state, action, key):
        moved = jnp.clip(state + jnp.asarray(EFFECTS)[action], 0, 1)
        gain = 10 * (jnp.abs(state - 0.5) - jnp.abs(moved - 0.5))[0]
        return moved, gain, jnp.abs(moved[0] - 0.5) < 0.01

    def observe(self, state):
        return state

    def describe(self, state):
        return {"success": jnp.abs(state[0] - 0.5) < 0.01}


def learner_of(name, num_envs=4, stages=None, given=None, **settings):
    """`stages` maps steps to the patterns that are available from then on."""
    stages = stages or {0: range(8)}
    available = np.array([np.isin(np.arange(8), list(stage)) for stage in stages.values()])
    env = Episodic(Line(), actions=ActionSet(EFFECTS, tuple(stages), available), obs_range=(0, 1))
    if given is not None:
        settings |= {"embeddings": "loaded", "embeddings_from": "given"}
    return algorithm(registry.find("learner", name)(**settings), env, num_envs, start=given)


def history(learner, iterations):
    """The first state, and the state and metrics after each iteration."""

    def step(state, _):
        state, metrics = learner.train_step(state)
        return state, (state, metrics)

    def run(key):
        first = learner.init(key)
        return first, *jax.lax.scan(step, first, length=iterations)[1]

    return jax.device_get(jax.jit(run)(jax.random.PRNGKey(0)))


def at(tree, index):
    return jax.tree.map(lambda series: series[index], tree)


def moved(before, after):
    """The groups of parameters that differ."""
    return {
        group
        for group in before
        if not jax.tree.all(jax.tree.map(np.array_equal, before[group], after[group]))
    }
