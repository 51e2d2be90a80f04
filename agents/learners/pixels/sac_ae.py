"""SAC+AE (Yarats et al., 2021): reconstruction steadies an encoder that the critics share.

An update steps the critics, then the actor and temperature, the targets, and the autoencoder.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.lax import stop_gradient

from agents.core import optimiser, replay
from agents.core.gaussians import divergence_from_standard
from agents.core.metrics import Metrics, masked_mean
from agents.core.optimiser import Trained
from agents.core.policy import Params
from agents.learners.learner import Job
from agents.learners.off_policy.base import Choice, Experience, Networks, every
from agents.learners.off_policy.sac import Soft
from agents.learners.pixels import frames
from agents.learners.pixels.convolution import as_planes
from agents.learners.pixels.networks import Head, Latent, bounded
from agents.learners.pixels.settings import SacAeSettings
from agents.networks.controller import Activity
from agents.networks.critic import Critics
from mjx_envs.core.env import Timestep

ENCODER = ("trunk", "projection")


class Extra(NamedTuple):
    log_temperature: Trained
    decoder: Trained
    encoder_adam: optax.OptState  # reconstruction's; the critics have their own


def _encoder(critics: Params) -> Params:
    return {part: critics[part] for part in ENCODER}


class SacAe(Soft[SacAeSettings]):
    """The critics' parameters hold the encoder; the actor's, only a projection and a head."""

    over_twins = staticmethod(jnp.sum)

    def __init__(self, job: Job, settings: SacAeSettings):
        self.lead = job.controller.count - 1
        super().__init__(job, settings)
        self.critics = Critics(settings.critic_layers, plain=True)
        latent = job.env.spec.obs_size if settings.encoder == "identity" else settings.latent
        self.dynamics = Head(settings.critic_layers, latent)

    def policy(self, state: Any) -> Params:
        networks = state.networks
        autoencoder = {
            "projection": networks.critics.params["projection"],
            "decoder": networks.extra.decoder.params,
        }
        return {"params": self._acting(networks), "autoencoder": autoencoder}

    def _acting(self, networks: Networks) -> Params:
        """The critics' encoder, with whatever of it the actor has its own copy of."""
        return _encoder(networks.critics.params) | networks.actor.params

    def _new_networks(self, actor_key: jax.Array, critic_key: jax.Array, row: Any) -> Networks:
        settings, keys = self.settings, jax.random.split(critic_key)
        new = self.actor.new_params(actor_key)
        actor, autoencoder = new["params"], new["autoencoder"]
        critics = {"trunk": actor["trunk"], "projection": autoencoder["projection"]}
        stacks = row._replace(frame=jnp.tile(row.frame, self.actor.count))
        latent = self._encode(critics, stacks).mean
        inputs = self.actor.joined(latent, row.obs)
        critics["values"] = self.critics.init(keys[0], inputs, row.action)
        if settings.latent_dynamics:
            critics["dynamics"] = self.dynamics.init(keys[1], jnp.hstack([inputs, row.action]))
        own = ("head",) if settings.block_reward_gradients else ("head", "projection")
        extra = Extra(
            self._new_extra(actor),
            optimiser.start(autoencoder["decoder"]),
            optimiser.start(_encoder(critics)).adam,
        )
        actor = optimiser.start({part: actor[part] for part in own})
        return Networks(actor, optimiser.start(critics), critics, extra, jnp.zeros((), jnp.int32))

    def _row(self, timestep: Timestep, hidden: jax.Array, action: jax.Array) -> replay.Row:
        row = super()._row(timestep, hidden[:, : self.actor.carried], action)
        state = timestep.state if self.settings.decoder == "state" else row.state
        return frames.set_apart(self.env.spec, row._replace(state=state))

    def _act(
        self, params: Params, before: Experience, noise: jax.Array, key: jax.Array
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        previous = jnp.where(
            before.timestep.first[:, None], self.actor.initial_state(), before.hidden
        )
        with jax.named_scope("actor"):
            activity, state = self.actor.step(params, before.timestep.obs, previous, key)
        uniform = jax.scipy.special.erf(noise / 2**0.5)
        is_early = before.replay.written < self.warmup_rows
        return jnp.where(is_early, uniform, self._explore(activity, noise)), previous, state

    def _updates_due(self, written: jax.Array) -> jax.Array:
        burst = self.settings.warmup_updates * (written == self.warmup_rows)
        return jnp.maximum(burst, super()._updates_due(written))

    def _log_std(self, spread: jax.Array) -> jax.Array:
        return bounded(spread, self.settings.log_std_range)

    def _temperature_slope(self, log_temperature: jax.Array, surplus: jax.Array) -> jax.Array:
        """Of the loss α · (entropy − its target)."""
        return jnp.exp(log_temperature) * surplus

    def values(self, params: Params, inputs: jax.Array, action: jax.Array) -> jax.Array:
        return jnp.asarray(self.critics.apply(params["values"], inputs, action))

    def sample(self, memory: replay.Replay, key: jax.Array) -> replay.Batch:
        """Each row's `frame` comes back as a stack."""
        draw_key, shift_key = jax.random.split(key)
        batch = super().sample(memory, draw_key)
        with jax.named_scope("replay"):
            stacks = frames.stacked(batch.rows.frame, batch.rows.first, self.actor.count)
            if self.settings.shift:
                stacks = frames.shifted(stacks, self.settings.shift, shift_key)
        batch = replay.during(batch, slice(self.lead, None))
        return batch._replace(rows=batch.rows._replace(frame=stacks))

    def update(
        self, networks: Networks, batch: replay.Batch, key: jax.Array
    ) -> tuple[Networks, Metrics]:
        settings, keys = self.settings, jax.random.split(key, 3)
        batch = self._burn_in(self._acting(networks), batch, key)
        with jax.named_scope("critic"):
            networks, metrics = self.step_critics(networks, batch, keys[0])
        acted = replay.during(batch, slice(-1))
        # Only reconstruction moves the trunk from here on, so one pass serves it and the actor.
        features, pull_back = jax.vjp(
            lambda trunk: self.actor.features(trunk, acted.rows.frame, acted.rows.obs),
            networks.critics.params["trunk"],
        )
        with jax.named_scope("actor"):
            networks, more = every(
                settings.actor_period,
                networks,
                lambda: self.step_actor(networks, acted, features, keys[1]),
            )
        networks, _ = every(
            settings.target_period, networks, lambda: (self.step_targets(networks), {})
        )
        if settings.decoder != "none":
            with jax.named_scope("decoder"):
                networks, rebuilt = every(
                    settings.decoder_period,
                    networks,
                    lambda: self.step_autoencoder(networks, acted, features, pull_back, keys[2]),
                )
            more |= rebuilt
        return networks._replace(updates=networks.updates + 1), metrics | more

    def step_critics(
        self, networks: Networks, batch: replay.Batch, key: jax.Array
    ) -> tuple[Networks, Metrics]:
        settings, rows, keys = self.settings, batch.rows, jax.random.split(key, 4)
        before, after = (replay.during(batch, part).rows for part in (slice(-1), slice(1, None)))
        online, targets = networks.critics.params, networks.target_critics
        # A recurrent head must start from the row whose state was stored.
        seen = rows if settings.recurrent else after
        features = self.actor.features(online["trunk"], seen.frame, seen.obs)
        activity = self._unroll(self._acting(networks), features, seen, keys[0])
        activity, features = jax.tree.map(lambda x: x[-len(after.obs) :], (activity, features))
        following = self._choose(networks.extra.log_temperature, activity, keys[1])
        ahead = self.actor.joined(self._encode(targets, after).sample(keys[2]), after.obs)
        value_t = self._value(targets, ahead, following.action)
        returns, acted = self._returns(batch, value_t, following.bonus)

        def estimate(params: Params) -> tuple[jax.Array, Metrics]:
            latent = self._encode(params, before)
            inputs = self.actor.joined(latent.sample(keys[3]), before.obs)
            inputs = stop_gradient(inputs) if settings.block_reward_gradients else inputs
            terms = {}
            if settings.latent_dynamics:
                known = [self.actor.joined(latent.mean, before.obs), before.action]
                goal = self._project(online, features).mean
                guess: Any = self.dynamics.apply(params["dynamics"], jnp.concatenate(known, -1))
                terms["learner/dynamics_loss"] = masked_mean(((guess - goal) ** 2).mean(-1), acted)
            return self.values(params, inputs, before.action), terms

        return self._fit_critics(networks, estimate, returns, acted)

    def step_actor(
        self, networks: Networks, batch: replay.Batch, features: jax.Array, key: jax.Array
    ) -> tuple[Networks, Metrics]:
        rows, keys = batch.rows, jax.random.split(key, 4)
        critics, log_temperature = networks.critics.params, networks.extra.log_temperature
        inputs = self.actor.joined(self._project(critics, features).sample(keys[0]), rows.obs)

        def loss(own: Params) -> tuple[jax.Array, tuple[Choice, Metrics]]:
            activity = self._unroll(_encoder(critics) | own, features, rows, keys[1])
            choice = self._choose(log_temperature, activity, keys[2])
            seen = rows._replace(obs=self._head_input(_encoder(critics) | own, features, rows))
            penalty, terms = self.job.loss(own["head"], activity, seen, keys[3], mask=batch.valid)
            worth = self._value(critics, inputs, choice.action) + choice.bonus
            total = penalty - masked_mean(worth, batch.valid & ~rows.terminated)
            return total, (choice, terms | {"learner/actor_loss": total})

        gradients, (choice, terms) = jax.grad(loss, has_aux=True)(networks.actor.params)
        actor, _ = self._descend_actor(networks, gradients)
        entropy = masked_mean(choice.entropy, batch.valid)
        log_temperature, more = self._tune(log_temperature, entropy)
        extra = networks.extra._replace(log_temperature=log_temperature)
        return networks._replace(actor=actor, extra=extra), terms | more

    def step_targets(self, networks: Networks) -> Networks:
        rates = dict.fromkeys(ENCODER, self.settings.encoder_target_rate)
        targets = {
            part: optax.incremental_update(
                networks.critics.params[part], old, rates.get(part, self.settings.target_rate)
            )
            for part, old in networks.target_critics.items()
        }
        return networks._replace(target_critics=targets)

    def step_autoencoder(
        self,
        networks: Networks,
        batch: replay.Batch,
        features: jax.Array,
        pull_back: Callable[[jax.Array], Any],
        key: jax.Array,
    ) -> tuple[Networks, Metrics]:
        """`pull_back` carries a gradient from `features` into the trunk."""
        settings, extra, critics = self.settings, networks.extra, networks.critics
        latent_key, dither_key = jax.random.split(key)
        rows = batch.rows
        goal = rows.state
        if settings.decoder == "pixels":
            goal = frames.dithered(as_planes(rows.frame), dither_key)

        def loss(decoder: Params, projection: Params, features: jax.Array) -> Any:
            latent = self._project({"projection": projection}, features)
            code = latent.sample(latent_key)
            error = jnp.mean((self.actor.decoder.apply(decoder, code) - goal) ** 2)
            penalty = settings.latent_penalty * jnp.sum(code**2, -1) / 2
            if latent.log_std is not None:
                divergence = divergence_from_standard(latent.mean, 2 * latent.log_std)
                penalty += settings.kl_weight * divergence.sum(-1)
            return error + penalty.mean(), error

        (of_decoder, of_projection, of_features), error = jax.grad(loss, (0, 1, 2), has_aux=True)(
            extra.decoder.params, critics.params["projection"], features
        )
        share = optimiser.decay(settings, networks.updates)
        decayed = optax.tree.add_scale(of_decoder, settings.decoder_decay, extra.decoder.params)
        decoder, _ = optimiser.descend(
            extra.decoder, decayed, settings.decoder_learning_rate * share
        )
        encoder, _ = optimiser.descend(
            Trained(_encoder(critics.params), extra.encoder_adam),
            {"trunk": pull_back(of_features)[0], "projection": of_projection},
            settings.encoder_learning_rate * share,
        )
        return networks._replace(
            critics=critics._replace(params=critics.params | encoder.params),
            extra=extra._replace(decoder=decoder, encoder_adam=encoder.adam),
        ), {"learner/reconstruction_loss": error}

    def _project(self, params: Params, features: jax.Array) -> Latent:
        return self.actor.projection.apply(params["projection"], features)

    def _head_input(self, own: Params, features: jax.Array, rows: replay.Row) -> jax.Array:
        return self.actor.joined(self._project(own, features).mean, rows.obs)

    def _encode(self, params: Params, rows: replay.Row) -> Latent:
        return self._project(params, self.actor.features(params["trunk"], rows.frame, rows.obs))

    def _unroll(
        self, own: Params, features: jax.Array, rows: replay.Row, key: jax.Array | None
    ) -> Activity:
        return self.actor.unroll(own, features, rows.obs, rows.hidden, rows.first, key)

    def _warmed(self, params: Params, rows: replay.Row, key: jax.Array) -> jax.Array:
        features = self.actor.features(params["trunk"], rows.frame, rows.obs)
        return self._unroll(params, features, rows, None).hidden[-1]
