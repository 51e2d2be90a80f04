"""Calls a learner's three methods, and holds it to their shapes while JAX traces them."""

from typing import Any

import jax
import jax.numpy as jnp

from agents.core.metrics import Metrics, is_count
from agents.learners.learner import Job, Learner
from mjx_envs.core.part import calling, expect_alike, expect_pair, fault, shapes
from mjx_envs.tasks.visits import VISITS


def _settled(state: Any) -> Any:
    """Python's numbers become arrays of a fixed type, as they will be after a resume."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), state)


def init(learner: Learner, job: Job, key: jax.Array) -> Any:
    with calling(learner, "init"):
        state = _settled(learner.init(job, key))
    if any(jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key) for leaf in jax.tree.leaves(state)):
        raise fault(learner, "init", "keeps a key that cannot be saved; split the one it is given")
    return state


def train_step(learner: Learner, job: Job, state: Any) -> tuple[Any, Metrics]:
    with calling(learner, "train_step"):
        result = learner.train_step(job, state)
        after, given = expect_pair(learner, "train_step", result, "its state and a dict to log")
        after, metrics = _settled(after), {str(name): jnp.asarray(x) for name, x in given.items()}
    expect_alike(learner, "train_step", state, after)
    for name, value in metrics.items():
        if value.ndim and name != VISITS:
            raise fault(learner, "train_step", f"must log scalars, but {name} is {shapes(value)}")
    return after, {
        name: x * 1 if is_count(name) else x.astype(float) for name, x in metrics.items()
    }


def policy(learner: Learner, job: Job, state: Any) -> Any:
    with calling(learner, "policy"):
        params = learner.policy(job, state)
    if (found := shapes(params)) != (wanted := shapes(job.controller.param_shapes())):
        raise fault(learner, "policy", f"must give parameters like {wanted:.400}, not {found:.400}")
    return params
