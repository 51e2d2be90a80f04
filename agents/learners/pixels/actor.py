"""A policy that sees: the critics' trunk, a projection, and a plain or a recurrent head."""

import math
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from agents.core.policy import Acting, Params
from agents.learners.pixels import frames
from agents.learners.pixels.networks import Decoder, Head, Projection, Trunk, trunk_side
from agents.learners.pixels.settings import SacAeSettings
from agents.networks.controller import ANY_KEY, Activity, Controller, UnitChanges
from agents.networks.network import Network
from mjx_envs.core.env import EnvSpec
from mjx_envs.core.errors import MotorloopError


def check_sight(settings: SacAeSettings, spec: EnvSpec) -> None:
    side = spec.image.shape[0]
    if settings.encoder != "pixels":
        if side:
            raise MotorloopError(
                f"task.senses has a camera, which learner.encoder={settings.encoder} cannot use"
            )
        return
    if not side:
        raise MotorloopError("learner.encoder=pixels needs `camera` among task.senses")
    count = settings.convolutions
    if trunk_side(side, count) < 1:
        raise MotorloopError(
            f"learner.convolutions={count} leave nothing of a {side}×{side} image; "
            f"they need task.camera.size={4 * count} or more"
        )
    if settings.decoder == "pixels" and side % 2:
        raise MotorloopError(
            f"the decoder would rebuild a {side}×{side} image as {side + 1}×{side + 1}; "
            f"use task.camera.size={side - 1} or {side + 1}"
        )


class SeeingActor(Acting):
    """Its state is the controller's, then the earlier frames, then whether it has any."""

    def __init__(self, settings: SacAeSettings, network: Network, spec: EnvSpec):
        self.spec = spec
        self.sees = settings.encoder == "pixels"
        self.count = settings.frames if self.sees else 1
        self.trunk, self.projection = Trunk(settings), Projection(settings)
        latent = spec.obs_size if settings.encoder == "identity" else settings.latent
        if settings.recurrent:
            inputs = replace(spec, obs_size=latent + spec.vector_size * self.sees, obs_names=())
            self.controller = Controller(network, inputs)
        self.head = Head(settings.layers, 2 * spec.action_size)
        self.carried = self.controller.state_size if settings.recurrent else 0
        height, width, channels = spec.image.shape
        self.stack_shape = (height, width, channels * self.count)
        self.past_shape = (height, width, channels * (self.count - 1))
        self.decodes = settings.decoder
        self.decoder: Any = Head(settings.layers, spec.state_size)
        if settings.decoder == "pixels":
            self.decoder = Decoder(settings, self.stack_shape)
        self.state_size = self.carried + math.prod(self.past_shape) + 1

    def features(self, trunk: Params, stack: jax.Array, vector: jax.Array) -> jax.Array:
        with jax.named_scope("encoder"):
            return jnp.asarray(self.trunk.apply(trunk, stack)) if self.sees else vector

    def joined(self, latent: jax.Array, vector: jax.Array) -> jax.Array:
        """The other senses join an image's latent."""
        return jnp.concatenate([latent, vector], -1) if self.sees else latent

    def new_params(self, key: jax.Array) -> Params:
        """`params` acts. `autoencoder` holds the critics' projection, and the decoder."""
        keys = jax.random.split(key, 5)
        stack = jnp.zeros((1, *self.stack_shape), jnp.uint8)
        _, vector = frames.split(self.spec, jnp.zeros((1, self.spec.obs_size)))
        trunk = self.trunk.init(keys[0], stack) if self.sees else {}
        features = self.features(trunk, stack, vector)
        latent, projection = self.projection.init_with_output(keys[1], features)
        inputs = self.joined(latent.mean, vector)
        if self.controller is None:
            head = self.head.init(keys[2], inputs)
        else:
            head = self.controller.new_params(keys[2])
        autoencoder = {
            "projection": self.projection.init(keys[3], features),
            "decoder": {} if self.decodes == "none" else self.decoder.init(keys[4], latent.mean),
        }
        own = {"trunk": trunk, "projection": projection, "head": head}
        return {"params": own, "autoencoder": autoencoder}

    def initial_state(self) -> jax.Array:
        own = self.controller.initial_state() if self.controller else jnp.zeros(0)
        return jnp.pad(own, (0, self.state_size - self.carried))

    def controller_params(self, params: Params) -> Params:
        return params["params"]["head"]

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
            noise = ANY_KEY if key is None else key
            return self.controller.unroll(own["head"], inputs, hidden, first, noise)
        mean, spread = jnp.split(jnp.asarray(self.head.apply(own["head"], inputs)), 2, -1)
        return Activity(inputs, inputs[..., :0], inputs[..., :0], inputs, mean, spread)

    def step(
        self,
        params: Params,
        obs: jax.Array,
        state: jax.Array,
        key: jax.Array | None = None,
    ) -> tuple[Activity, jax.Array]:
        """One moment, and the next state."""
        features, vector, past = self._look(params, obs, state)
        hidden, unbroken = state[:, : self.carried], jnp.zeros((1, len(obs)), bool)
        unrolled = self.unroll(
            params["params"], features[None], vector[None], hidden, unbroken, key
        )
        activity = jax.tree.map(lambda x: x[0], unrolled)
        return activity, jnp.hstack([activity.hidden, past])

    def act(
        self, params: Params, obs: jax.Array, hidden: jax.Array, changes: UnitChanges | None = None
    ) -> Any:
        with jax.default_matmul_precision("highest"):
            if self.controller is None:
                activity, state = self.step(params, obs, hidden)
                return activity.action, activity.units, state
            own, (features, vector, past) = params["params"], self._look(params, obs, hidden)
            latent: Any = self.projection.apply(own["projection"], features)
            inputs, units = self.joined(latent.mean, vector), hidden[:, : self.carried]
            action, seen, units = self.controller.act(own["head"], inputs, units, changes)
        return action, seen, jnp.hstack([units, past])

    def film(self, params: Params, obs: jax.Array, moments: jax.Array) -> list[jax.Array]:
        """From an episode's `obs` [time, inputs]: frames, and what any pixel decoder rebuilds."""
        stacks = jnp.maximum(moments[:, None] + jnp.arange(1 - self.count, 1), 0)
        each, vector = frames.split(self.spec, obs[stacks])
        newest = each[:, -1] / 255
        if self.decodes != "pixels":
            return [newest]
        stack, parts = jnp.concatenate(each.swapaxes(0, 1), -1), params["autoencoder"]
        features = self.features(params["params"]["trunk"], stack, vector)
        latent: Any = self.projection.apply(parts["projection"], features)
        rebuilt = self.decoder.apply(parts["decoder"], latent.mean) + 0.5
        return [newest, rebuilt[-newest.shape[-1] :].transpose(3, 1, 2, 0)]

    def _look(self, params: Params, obs: jax.Array, state: jax.Array) -> tuple[jax.Array, ...]:
        """The trunk's features, the other senses, and the next state without its units."""
        (frame, vector), is_first = frames.split(self.spec, obs), state[:, -1] == 0
        past = state[:, self.carried : -1].reshape(len(obs), *self.past_shape).astype(jnp.uint8)
        past = jnp.where(is_first[:, None, None, None], jnp.tile(frame, self.count - 1), past)
        stack = jnp.concatenate([past, frame], -1)
        kept = stack[..., frame.shape[-1] :].reshape(len(obs), math.prod(self.past_shape))
        features = self.features(params["params"]["trunk"], stack, vector)
        return features, vector, jnp.hstack([kept, jnp.ones((len(obs), 1))])
