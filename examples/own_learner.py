"""A learner of your own: evolution strategies, which need no gradients of the body."""

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree

import motorloop as ml


class Evolution(ml.Learner):
    """Tries pairs of opposite changes to the weights, and moves towards those that cost less."""

    traced = ("rate", "spread")

    rate: float = 0.003
    spread: float = 0.01
    horizon: int = 50

    @property
    def steps_per_iteration(self):
        return self.horizon

    @classmethod
    def defaults(cls, accelerator, task):
        return {"train.num_envs": 64, "train.max_steps": 2_000_000, "train.evaluate_every": 200_000}

    def check(self, job):
        if job.num_envs % 2:
            raise ml.MotorloopError("evolution tries changes in pairs; make train.num_envs even")

    def init(self, job, key):
        key, weights_key = jax.random.split(key)
        params = job.first_params(weights_key)
        return {"params": params, "adam": optax.adam(self.rate).init(params), "key": key}

    def train_step(self, job, state):
        key, noise_key, episode_key = jax.random.split(state["key"], 3)
        weights, as_params = ravel_pytree(state["params"])
        noise = jax.random.normal(noise_key, (job.num_envs // 2, weights.size))
        tried = jax.vmap(as_params)(weights + self.spread * jnp.concatenate([noise, -noise]))
        costs = self.costs(job, tried, episode_key).reshape(2, -1)
        slope = as_params((costs[0] - costs[1]) @ noise / (job.num_envs * self.spread))
        change, adam = optax.adam(self.rate).update(slope, state["adam"])
        params = optax.apply_updates(state["params"], change)
        return {"params": params, "adam": adam, "key": key}, {"learner/cost": costs.mean()}

    def policy(self, job, state):
        return state["params"]

    def costs(self, job, tried, key):
        """Each environment has its own weights, and the two of a pair start alike."""

        def act(params, obs, hidden, first):
            activity = job.controller.step(params, obs[None], hidden[None], first[None])
            return activity.action[0], activity.hidden[0]

        def step(carry, key):
            state, seen, hidden = carry
            action, hidden = jax.vmap(act)(tried, seen.obs, hidden, seen.first)
            state, seen = jax.vmap(job.env.step, (0, 0, None))(state, pairs(action), key)
            return (state, jax.tree.map(flat, seen.carried()), hidden), flat(seen.cost)

        def pairs(values):
            return values.reshape(2, job.num_envs // 2, *values.shape[1:])

        def flat(values):
            return values.reshape(job.num_envs, *values.shape[2:])

        state, seen = jax.vmap(lambda _: job.env.reset(key, job.num_envs // 2))(jnp.arange(2))
        hidden = jnp.tile(job.controller.initial_state(), (job.num_envs, 1))
        start = state, jax.tree.map(flat, seen.carried()), hidden
        return jax.lax.scan(step, start, jax.random.split(key, self.horizon))[1].mean(0)


if __name__ == "__main__":
    config = {"learner": Evolution(), "controller.units": 16, "task.error_bound": None}
    ml.report(ml.train(config, out="runs/evolution"))
