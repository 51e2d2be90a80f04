"""A policy that sees: the critics' trunk, a projection, and a plain or a recurrent head."""

import math
from typing import Any

import jax
import jax.numpy as jnp

from agents.actor import Activity, Actor, Params
from agents.pixels import frames
from agents.pixels.networks import Head, Projection, Trunk
from agents.pixels.settings import SacAeSettings
from agents.settings import ControllerSettings
from mjx_envs.protocol import EnvSpec


class SeeingActor:
    """Its state is the units', then the frames before the present one, then whether it has any."""

    def __init__(self, settings: SacAeSettings, controller: ControllerSettings, spec: EnvSpec):
        self.spec = spec
        self.sees = settings.encoder == "pixels"
        self.count = settings.frames if self.sees else 1
        self.trunk, self.projection = Trunk(settings), Projection(settings)
        self.controller = Actor(controller, spec.action_size) if settings.recurrent else None
        self.head = Head(settings.layers, 2 * spec.action_size)
        self.units = controller.units * settings.recurrent
        height, width, channels = spec.image.shape
        self.stack_shape = (height, width, channels * self.count)
        self.past_shape = (height, width, channels * (self.count - 1))
        self.state_size = self.units + math.prod(self.past_shape) + 1

    def features(self, trunk: Params, stack: jax.Array, vector: jax.Array) -> jax.Array:
        with jax.named_scope("encoder"):
            return jnp.asarray(self.trunk.apply(trunk, stack)) if self.sees else vector

    def joined(self, latent: jax.Array, vector: jax.Array) -> jax.Array:
        """The other senses join an image's latent."""
        return jnp.concatenate([latent, vector], -1) if self.sees else latent

    def new_params(self, key: jax.Array) -> Params:
        keys = jax.random.split(key, 3)
        stack = jnp.zeros((1, *self.stack_shape), jnp.uint8)
        _, vector = frames.split(self.spec, jnp.zeros((1, self.spec.obs_size)))
        trunk = self.trunk.init(keys[0], stack) if self.sees else {}
        features = self.features(trunk, stack, vector)
        latent, projection = self.projection.init_with_output(keys[1], features)
        inputs = self.joined(latent.mean, vector)
        if self.controller is None:
            head = self.head.init(keys[2], inputs)
        else:
            head = self.controller.new_params(keys[2], inputs.shape[-1])
        return {"params": {"trunk": trunk, "projection": projection, "head": head}}

    def param_shapes(self, obs_size: int) -> Params:
        return jax.eval_shape(lambda: self.new_params(jax.random.key(0)))

    def unroll(
        self,
        own: Params,
        features: jax.Array,
        vector: jax.Array,
        hidden: jax.Array,
        first: jax.Array,
        key: jax.Array | None,
    ) -> Activity:
        """Over [time, batch, ...]. Without recurrence, the activity is the head's input."""
        latent: Any = self.projection.apply(own["projection"], features)
        inputs = self.joined(latent.sample(key), vector)
        if self.controller is not None:
            return self.controller.unroll(own["head"], inputs, hidden, first)
        mean, spread = jnp.split(jnp.asarray(self.head.apply(own["head"], inputs)), 2, -1)
        return Activity(inputs, inputs[..., :0], inputs, mean, spread)

    def step(
        self, params: Params, obs: jax.Array, state: jax.Array, key: jax.Array | None = None
    ) -> tuple[Activity, jax.Array]:
        """One moment, and the next state. A state of zeros begins an episode."""
        own, (frame, vector) = params["params"], frames.split(self.spec, obs)
        hidden, first = state[:, : self.units], state[:, -1] == 0
        past = state[:, self.units : -1].reshape(len(obs), *self.past_shape).astype(jnp.uint8)
        past = jnp.where(first[:, None, None, None], jnp.tile(frame, self.count - 1), past)
        stack = jnp.concatenate([past, frame], -1)
        features = self.features(own["trunk"], stack, vector)
        unrolled = self.unroll(own, features[None], vector[None], hidden, first[None], key)
        activity = jax.tree.map(lambda x: x[0], unrolled)
        kept = stack[..., frame.shape[-1] :].reshape(len(obs), math.prod(self.past_shape))
        parts = activity.hidden[:, : self.units], kept, jnp.ones((len(obs), 1))
        return activity, jnp.concatenate(parts, -1)

    def act(self, params: Params, obs: jax.Array, hidden: jax.Array) -> Any:
        with jax.default_matmul_precision("highest"):
            activity, state = self.step(params, obs, hidden)
        return jnp.tanh(activity.mean), activity.hidden, state
