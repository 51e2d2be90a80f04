"""A leaky network and a loss on its smoothness, trained on the built-in arm."""

import jax
import jax.numpy as jnp

import motorloop as ml


class Leaky(ml.Network):
    units: int = 128

    def init(self, key, inputs):
        return 0.1 * jax.random.normal(key, (inputs + self.units, self.units))

    def step(self, weights, state, obs, key):
        state += 0.2 * (jnp.hstack([obs, jnp.tanh(state)]) @ weights - state)
        return state, jnp.tanh(state)


def smooth(window):
    return jnp.mean(jnp.diff(window.activity, axis=0) ** 2)


if __name__ == "__main__":  # so that the same file serves as a --plugin
    terms = [ml.Term(smooth, weight=0.1)]
    config = {"learner.name": "bptt", "controller": Leaky(), "penalties.terms": terms}
    ml.report(ml.train(config, out="runs/leaky"))
