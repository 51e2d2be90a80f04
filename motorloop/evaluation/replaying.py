"""Feeds a policy the observations of rollouts that were made without it."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from agents.core.policy import Acting, Params
from motorloop.builders.compilation import compile_program

Traces = dict[str, np.ndarray]


def replayed(actor: Acting, params: Params, seen: Traces, states: int = 0) -> Traces:
    """The activity under each `seen` [time, inputs] or, if asked, the state's first `states`."""
    longest = max(seen.values(), key=len)
    obs = np.zeros((len(longest), len(seen), longest.shape[1]), np.float32)
    for index, values in enumerate(seen.values()):
        obs[: len(values), index] = values

    def run(params: Params, obs: jax.Array) -> jax.Array:
        def step(state: jax.Array, now: jax.Array) -> tuple[jax.Array, Any]:
            _, activity, state = actor.act(params, now, state)
            return state, state[:, :states] if states else activity

        return jax.lax.scan(step, jnp.tile(actor.initial_state(), (len(seen), 1)), obs)[1]

    found = np.asarray(
        compile_program(jax.jit(run).lower(params, obs), optimisation=0)(params, obs)
    )
    return {name: found[: len(seen[name]), index] for index, name in enumerate(seen)}
