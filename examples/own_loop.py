"""A training loop of your own: a small feed-forward policy learns to reach, by gradients."""

import jax
import jax.numpy as jnp
import optax

import motorloop as ml

body = ml.make_body({"task.name": "reach", "data.source": "centre_out"})


def loss(weights, key):
    def step(carry, _):
        state, seen = carry
        action = jnp.tanh(jnp.tanh(seen.obs @ weights[0]) @ weights[1] - 1)
        state, seen = body.step(state, action)
        return (state, seen), (seen.cost, seen.moment.error)

    _, (costs, errors) = jax.lax.scan(step, body.reset(key, 16), length=body.episode_steps)
    return costs.mean(), 1000 * jnp.linalg.norm(errors[-1], axis=-1).mean()


def train(updates=800, seed=0):
    first = 0.2 * jax.random.normal(jax.random.key(seed), (body.obs_size, 32))
    weights = [first, jnp.zeros((32, body.action_size))]
    gradient = jax.jit(jax.grad(loss, has_aux=True))
    rate = optax.cosine_decay_schedule(5e-3, updates)
    adam = optax.chain(optax.clip_by_global_norm(1), optax.adam(rate))
    moments = adam.init(weights)
    for key in jax.random.split(jax.random.key(seed + 1), updates):
        slopes, miss = gradient(weights, key)
        change, moments = adam.update(slopes, moments)
        weights = optax.apply_updates(weights, change)
    return weights, miss


if __name__ == "__main__":
    print(f"The last reaches ended {train()[1]:.1f} mm from their targets.")
