"""A learner and a task that compile in moments, for tests of what happens to a run's files."""

import jax
import jax.numpy as jnp

import motorloop
from tests.motorloop.tiny import latest


class Wanderer(motorloop.Learner):
    """Its weights take a random walk, so any slip in a resume shows in all that follows."""

    stride: float = 0.06
    decay_updates: int | None = None

    def init(self, job, key):
        return {"params": job.first_params(key), "key": key}

    def train_step(self, job, state):
        key, draw = jax.random.split(state["key"])
        step = -self.stride * jax.random.normal(draw)
        params = jax.tree.map(lambda x: x + step, state["params"])
        return {"params": params, "key": key}, {"learner/step": step}

    def policy(self, job, state):
        return state["params"]


class Nudge(motorloop.Task):
    action_size = 1
    episode_steps: int = 2

    def reset(self, key):
        return jnp.zeros(1)

    def step(self, state, action, key):
        return state + action, -jnp.sum((action - 0.3) ** 2), False

    def observe(self, state):
        return state

    def describe(self, state):
        return {"success": state[0] > 0}


WANDER = {
    "learner.name": "wanderer", "controller.units": 2, "train.num_envs": 1, "train.max_steps": 12,
    "train.log_every": 1, "train.evaluate_every": 2, "train.save_every": 4,
}  # fmt: skip
NUDGE = WANDER | {"task.name": "nudge"}
# The built-in arm, on the engine that needs no compiling.
ARM = WANDER | {
    "physics.backend": "mujoco", "data.train_hz": [3], "data.test_hz": [], "train.max_steps": 4,
}  # fmt: skip


def train(config=None, *overrides, **options):
    return motorloop.train(config, overrides, **{"progress": lambda row: None} | options)


def resume(run, *overrides, **options):
    return train(None, *overrides, out=run, resume=True, **options)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def state_of(run):
    return {name: values.tolist() for name, values in latest(run).items()}
