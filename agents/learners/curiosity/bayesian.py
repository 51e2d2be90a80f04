"""Model A: an LSTM, one layer of Bayesian weights, and a decoder of what comes k steps later."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from agents.core import optimiser
from agents.core.gaussians import Gaussian, divergence
from agents.core.optimiser import Trained
from agents.core.policy import Params
from agents.learners.curiosity.forward import Lesson
from agents.learners.curiosity.layers import Decoder, Encoder, Layer
from agents.learners.curiosity.senses import Episodes, Sensed, levels
from agents.learners.curiosity.settings import BayesianCuriositySettings
from mjx_envs.core.env import EnvSpec

PRIOR_DEVIATION, FIRST_SPREAD, FIRST_RHO = 0.1, 0.1, -7.0


def belief(weights: Params) -> Gaussian:
    return Gaussian(weights["mu"], nn.softplus(weights["rho"]))


def complexity(weights: Params, noise: jax.Array) -> jax.Array:
    """The mean over draws of log q(w) − log p(w), for w = μ + σ·noise."""
    mean, deviation = belief(weights)
    scaled = (mean + deviation * noise) / PRIOR_DEVIATION
    return jnp.sum(scaled**2 - noise**2) / (2 * len(noise)) - jnp.sum(
        jnp.log(deviation / PRIOR_DEVIATION)
    )


def ahead(values: jax.Array, steps: int) -> jax.Array:
    """Along time, with zeros after the end."""
    return jnp.concatenate([values[steps:], jnp.zeros_like(values[:steps])])


class Memory(nn.Module):
    settings: BayesianCuriositySettings

    @nn.compact
    def __call__(self, sensed: Sensed, carry: jax.Array) -> tuple[jax.Array, jax.Array]:
        width = self.settings.width
        drive = nn.Dense(4 * width)(Encoder(width, self.settings.channels, False)(*sensed))
        recurrent = self.param("recurrent", nn.initializers.lecun_normal(), (width, 4 * width))

        def lstm(carry: Any, drive: jax.Array) -> tuple[Any, jax.Array]:
            cell, hidden = carry
            enter, keep, leave, candidate = jnp.split(drive + hidden @ recurrent, 4, -1)
            cell = nn.sigmoid(keep) * cell + nn.sigmoid(enter) * jnp.tanh(candidate)
            hidden = nn.sigmoid(leave) * jnp.tanh(cell)
            return (cell, hidden), hidden

        last, hidden = jax.lax.scan(lstm, tuple(jnp.split(carry, 2, -1)), drive)
        return Layer(width, False)(Layer(width, False)(hidden)), jnp.hstack(last)


class BayesianModel:
    def __init__(self, settings: BayesianCuriositySettings, spec: EnvSpec):
        self.settings = settings
        self.episode_steps = spec.episode_steps
        self.carry_size, self.look_ahead = 2 * settings.width, settings.look_ahead
        self.memory, self.plan = Memory(settings), Layer(settings.width, False)
        self.decoder = Decoder(
            settings.width, settings.channels, False, spec.image.shape, spec.vector_size
        )

    def new_params(self, key: jax.Array, sensed: Sensed) -> Params:
        keys, width = jax.random.split(key, 4), self.settings.width
        # The last row holds the biases.
        mu, rho = FIRST_SPREAD * jax.random.normal(keys[0], (2, 2 * width + 1, width))
        return {
            "weights": {"mu": mu, "rho": FIRST_RHO + rho},
            "memory": self.memory.init(keys[1], sensed, jnp.zeros((1, self.carry_size))),
            "plan": self.plan.init(keys[2], jnp.tile(sensed.previous, self.look_ahead)),
            "decoder": self.decoder.init(keys[3], jnp.zeros((1, width))),
        }

    def remember(self, params: Params, sensed: Sensed, carry: jax.Array, key: Any = None) -> Any:
        return self.memory.apply(params["memory"], sensed, carry)

    def imagine(self, params: Params, features: jax.Array, actions: jax.Array) -> jax.Array:
        code = nn.leaky_relu(self.inputs(params, features, actions) @ params["weights"]["mu"])
        predicted: Any = self.decoder.apply(params["decoder"], code)
        return (jnp.clip(predicted.planes, -1, 1) + 1) / 2

    def inputs(self, params: Params, features: jax.Array, actions: jax.Array) -> jax.Array:
        """Of the Bayesian layer: xₜ, an embedding of the next k actions, and 1."""
        coming = jnp.concatenate([ahead(actions, k) for k in range(self.look_ahead)], -1)
        plan: Any = self.plan.apply(params["plan"], coming)
        return jnp.concatenate([features, plan, jnp.ones_like(plan[..., :1])], -1)

    def errors(self, params: Params, outputs: jax.Array, episodes: Episodes) -> jax.Array:
        """Eₜ [T, batch], from the Bayesian layer's `outputs` [draws, T, batch, width]."""
        frame, vector, taken = (
            ahead(x, self.look_ahead - 1)
            for x in (episodes.sensed.frame[1:], episodes.sensed.vector[1:], episodes.taken)
        )
        predicted: Any = self.decoder.apply(params["decoder"], nn.leaky_relu(outputs))
        squares = jnp.sum((predicted.vector - vector) ** 2, -1)
        if frame.size:
            goal = 2 * levels(frame[None]) - 1
            squares += jnp.sum((jnp.clip(predicted.planes, -1, 1) - goal) ** 2, (0, 1, 2))
        return jnp.where(taken, squares.mean(0), 0)

    def draw_noise(self, params: Params, key: jax.Array) -> jax.Array:
        return jax.random.normal(key, (self.settings.draws, *params["weights"]["mu"].shape))

    def learn(self, model: Trained, episodes: Episodes, rate: Any, key: jax.Array) -> Lesson:
        settings, noise = self.settings, self.draw_noise(model.params, key)
        start = jnp.zeros((episodes.taken.shape[1], self.carry_size))

        def loss(params: Params, nudge: jax.Array) -> tuple[jax.Array, Any]:
            features, _ = self.remember(params, episodes.sensed, start)
            inputs = self.inputs(params, features[:-1], episodes.actions)
            mean, deviation = belief(params["weights"])
            outputs = jnp.stack([inputs @ (mean + deviation * one) for one in noise])
            errors = self.errors(params, outputs + nudge, episodes)
            penalty = settings.kl_weight * complexity(params["weights"], noise)
            return errors.sum() + penalty, (errors, inputs)

        # The gradient at a zero nudge is each transition's own, which the throwaway steps need.
        nudge = jnp.zeros((settings.draws, *episodes.taken.shape, settings.width))
        (gradients, slopes), (errors, inputs) = jax.grad(loss, (0, 1), has_aux=True)(
            model.params, nudge
        )
        after, _ = optimiser.descend(model, gradients, rate)
        old, new = model.params["weights"], after.params["weights"]
        gain = change = divergence(belief(new), belief(old)).sum()
        if settings.bonus == "information_gain" and settings.scope != "batch":
            gain = self.throwaway_gains(old, noise, inputs, slopes, rate)
        metrics = {
            "model/weight_change": change,
            "model/weight_deviation": belief(new).deviation.mean(),
        }
        features, _ = self.remember(after.params, episodes.sensed, start)
        gain = jnp.where(ahead(episodes.taken, self.look_ahead - 1), gain, 0)
        return Lesson(after, features, errors, gain, metrics)

    def throwaway_gains(
        self, weights: Params, noise: jax.Array, inputs: jax.Array, slopes: jax.Array, rate: Any
    ) -> jax.Array:
        """KL(after ‖ before) of a plain gradient step on each episode, or on each step, alone.

        `slopes` [draws, T, batch, width] are the loss's gradients at the layer's outputs.
        """
        settings, batch = self.settings, inputs.shape[1]
        shared = jax.grad(lambda w: settings.kl_weight * complexity(w, noise))(weights)
        rate = rate / batch / (self.episode_steps if settings.scope == "step" else 1)

        def gain(of_draws: list[jax.Array]) -> jax.Array:
            of_deviation = sum(one * slope for one, slope in zip(noise, of_draws, strict=True))
            own = {"mu": sum(of_draws), "rho": of_deviation * nn.sigmoid(weights["rho"])}
            after = jax.tree.map(lambda w, a, b: w - rate * (a + b), weights, own, shared)
            return divergence(belief(after), belief(weights)).sum()

        if settings.scope == "episode":
            return jax.vmap(lambda x, s: gain([x.T @ one for one in s]), (1, 2))(inputs, slopes)
        each = jax.vmap(lambda x, s: gain([jnp.outer(x, one) for one in s]), (0, 1))
        # One moment at a time, so that the weights' copies stay in the cache.
        return jax.lax.map(lambda pair: each(*pair), (inputs, slopes.swapaxes(0, 1)))
