"""Model B: a GRU over latent states, each with a prior and, given the senses, a posterior."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from agents.core import optimiser
from agents.core.gaussians import Gaussian, divergence
from agents.core.metrics import masked_mean
from agents.core.optimiser import Trained
from agents.core.policy import Params
from agents.learners.curiosity.forward import Lesson
from agents.learners.curiosity.layers import Decoder, Encoder, Layer, Rectifier
from agents.learners.curiosity.senses import Episodes, Sensed, levels
from agents.learners.curiosity.settings import LatentCuriositySettings
from agents.networks.recurrence import gru
from mjx_envs.core.env import EnvSpec

LEAST_DEVIATION = 1e-4
# Of the other senses' error, where there is an image too.
VECTOR_WEIGHT = 1e-4


class Belief(nn.Module):
    """A Gaussian, from its hidden layer's input."""

    @nn.compact
    def __call__(self, drive: jax.Array) -> Gaussian:
        mean, spread = jnp.split(nn.Dense(2 * drive.shape[-1])(Rectifier(True)(drive)), 2, -1)
        return Gaussian(jnp.tanh(mean), nn.softplus(spread) + LEAST_DEVIATION)


class Moment(nn.Module):
    """hₜ and the posterior, from hₜ₋₁, the posterior's drive from (aₜ₋₁, oₜ), and noise."""

    @nn.compact
    def __call__(self, hidden: jax.Array, given: tuple[jax.Array, jax.Array]) -> Any:
        (drive, noise), width = given, hidden.shape[-1]
        recalled, feedback = jnp.split(nn.Dense(4 * width, use_bias=False)(hidden), [width], -1)
        posterior = Belief()(drive + recalled)
        latent = posterior.mean + posterior.deviation * noise
        state = gru(nn.Dense(3 * width)(latent), feedback, hidden)
        return state, (state, posterior)


class Memory(nn.Module):
    settings: LatentCuriositySettings

    @nn.compact
    def __call__(self, sensed: Sensed, hidden: jax.Array, noise: jax.Array) -> Any:
        """hₜ, and Dₜ = KL(q‖p) averaged over dimensions."""
        width = self.settings.width
        seen = Encoder(width, self.settings.channels, True)(sensed.frame, sensed.vector)
        done = Layer(width, True)(sensed.previous)
        drive = nn.Dense(width)(jnp.concatenate([done, seen], -1))
        over_time = nn.scan(Moment, variable_broadcast="params", split_rngs={"params": False})
        _, (states, posterior) = over_time()(hidden, (drive, noise))
        before = jnp.concatenate([hidden[None], states[:-1]])
        prior = Belief()(nn.Dense(width)(jnp.concatenate([before, done], -1)))
        return states, divergence(posterior, prior).mean(-1)


class Predictor(nn.Module):
    settings: LatentCuriositySettings
    image: tuple[int, int, int]
    vector_size: int

    @nn.compact
    def __call__(self, hidden: jax.Array, action: jax.Array) -> Any:
        width, channels = self.settings.width, self.settings.channels
        code = Layer(width, True)(jnp.concatenate([hidden, Layer(width, True)(action)], -1))
        return Decoder(width, channels, True, self.image, self.vector_size)(code)


class LatentModel:
    look_ahead = 1

    def __init__(self, settings: LatentCuriositySettings, spec: EnvSpec):
        self.settings = settings
        self.carry_size = settings.width
        self.memory: Any = Memory(settings)
        self.predictor: Any = Predictor(settings, spec.image.shape, spec.vector_size)

    def new_params(self, key: jax.Array, sensed: Sensed) -> Params:
        keys, hidden = jax.random.split(key), jnp.zeros((1, 1, self.carry_size))
        return {
            "memory": self.memory.init(keys[0], sensed, hidden[0], hidden),
            "predictor": self.predictor.init(keys[1], hidden, sensed.previous),
        }

    def remember(self, params: Params, sensed: Sensed, carry: jax.Array, key: Any = None) -> Any:
        states, _ = self._filter(params, sensed, carry, key)
        return states, states[-1]

    def imagine(self, params: Params, features: jax.Array, actions: jax.Array) -> jax.Array:
        return nn.sigmoid(self.predictor.apply(params["predictor"], features, actions).planes)

    def errors(self, params: Params, states: jax.Array, episodes: Episodes) -> jax.Array:
        predicted = self.predictor.apply(params["predictor"], states[:-1], episodes.actions)
        frame, vector = episodes.sensed.frame[1:], episodes.sensed.vector[1:]
        errors = jnp.sum((predicted.vector - vector) ** 2, -1) / max(1, vector.shape[-1])
        if frame.size:
            cross_entropy = nn.softplus(predicted.planes) - predicted.planes * levels(frame)
            errors = cross_entropy.mean((0, 1, 2)) + VECTOR_WEIGHT * errors
        return jnp.where(episodes.taken, errors, 0)

    def learn(self, model: Trained, episodes: Episodes, rate: Any, key: jax.Array) -> Lesson:
        taken = episodes.taken
        start = jnp.zeros((taken.shape[1], self.carry_size))

        def loss(params: Params) -> tuple[jax.Array, Any]:
            states, surprise = self._filter(params, episodes.sensed, start, key)
            errors = self.errors(params, states, episodes)
            # The last row's D counts too: it is the last transition's bonus.
            seen = jnp.concatenate([jnp.ones_like(taken[:1]), taken])
            penalty = self.settings.kl_weight * masked_mean(surprise, seen)
            return masked_mean(errors, taken) + penalty, (states, errors, surprise)

        gradients, (states, errors, surprise) = jax.grad(loss, has_aux=True)(model.params)
        after, _ = optimiser.descend(model, gradients, rate)
        return Lesson(after, states, errors, jnp.where(taken, jnp.minimum(surprise[1:], 1), 0), {})

    def _filter(self, params: Params, sensed: Sensed, carry: jax.Array, key: Any) -> Any:
        shape = (len(sensed.previous), *carry.shape)
        noise = jnp.zeros(shape) if key is None else jax.random.normal(key, shape)
        return self.memory.apply(params["memory"], sensed, carry, noise)
