"""Affine layers, and the features φ(s) that every network reads."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np

from agents.core.policy import Params
from agents.learners.discrete.settings import DiscreteSettings
from mjx_envs.core.env import EnvSpec


def new_layer(key: jax.Array, inputs: int, outputs: int, gain: float = 1.0) -> Params:
    kernel = jax.random.uniform(key, (inputs, outputs), minval=-1) * gain * math.sqrt(3 / inputs)
    return {"kernel": kernel, "bias": jnp.zeros(outputs)}


def zero_layer(inputs: int, outputs: int) -> Params:
    return {"kernel": jnp.zeros((inputs, outputs)), "bias": jnp.zeros(outputs)}


def affine(layer: Params, inputs: jax.Array) -> jax.Array:
    return inputs @ layer["kernel"] + layer["bias"]


def feature_count(settings: DiscreteSettings, obs_size: int) -> int:
    if settings.features == "coupled":
        return (settings.order + 1) ** obs_size
    return settings.order * obs_size if settings.features == "uncoupled" else settings.feature_units


class Features:
    """Of s scaled to [0, 1]: cos(π c·s) for each row c of `waves`, or one tanh layer."""

    def __init__(self, settings: DiscreteSettings, spec: EnvSpec):
        self.spec = spec
        self.size = feature_count(settings, spec.obs_size)
        self.waves: np.ndarray | None = None
        orders = range(settings.order + 1)
        if settings.features == "coupled":
            self.waves = np.array(list(itertools.product(orders, repeat=spec.obs_size)))
        elif settings.features == "uncoupled":
            self.waves = np.vstack([order * np.eye(spec.obs_size) for order in orders[1:]])

    def new_params(self, key: jax.Array) -> Params:
        if self.waves is not None:
            return {}
        kernel_key, bias_key = jax.random.split(key)
        # Spread biases make the units differ in more than their direction.
        bias = jax.random.uniform(bias_key, (self.size,), minval=-1)
        return new_layer(kernel_key, self.spec.obs_size, self.size, gain=2) | {"bias": bias}

    def __call__(self, params: Params, obs: jax.Array) -> jax.Array:
        low, high = self.spec.obs_range
        scaled = (obs - low) / (high - low)
        if self.waves is None:
            return jnp.tanh(affine(params, 2 * scaled - 1))
        return jnp.cos(jnp.clip(scaled, 0, 1) @ (np.pi * self.waves.T).astype(np.float32))
