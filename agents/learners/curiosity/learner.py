"""Curious SAC. An update steps the model, the critics, the temperature, the actor, the targets."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from agents.core import optimiser, replay
from agents.core.metrics import Metrics, masked_mean, summarise
from agents.core.optimiser import Trained
from agents.core.policy import Params
from agents.learners.curiosity.forward import Lesson
from agents.learners.curiosity.layers import Encoder
from agents.learners.curiosity.senses import Sensed, episodes_of, without_padding
from agents.learners.curiosity.settings import CuriositySettings, LatentCuriositySettings
from agents.learners.learner import Job
from agents.learners.off_policy.base import Choice, Experience, Networks, every, follow
from agents.learners.off_policy.sac import Soft
from agents.learners.pixels import frames
from agents.networks.critic import Critics
from agents.networks.recurrence import gru, recur
from mjx_envs.core.env import Timestep


class Extra(NamedTuple):
    log_temperature: Trained
    model: Trained


class Recollection(nn.Module):
    """A critic's own encoder and GRU, over observations and the actions that led to them."""

    settings: CuriositySettings

    @nn.compact
    def __call__(self, sensed: Sensed) -> jax.Array:
        width = self.settings.width
        drive = nn.Dense(3 * width)(Encoder(width, self.settings.channels, True)(*sensed))
        recurrent = self.param("recurrent", nn.initializers.lecun_normal(), (width, 3 * width))
        unbroken, start = jnp.zeros(drive.shape[:2], bool), jnp.zeros((drive.shape[1], width))
        return recur(gru, recurrent, unbroken, drive, start)[1]


class Curious(Soft[CuriositySettings]):
    """Only the model's loss trains its memory. Model B's critics have memories of their own."""

    def __init__(self, job: Job, settings: CuriositySettings):
        super().__init__(job, settings)
        self.critics = Critics(settings.critic_layers, count=1, plain=True)
        self.is_latent = isinstance(settings, LatentCuriositySettings)
        self.recollection = Recollection(settings)

    def policy(self, state: Any) -> Params:
        return {"params": state.networks.actor.params, "model": state.networks.extra.model.params}

    def _new_networks(self, actor_key: jax.Array, critic_key: jax.Array, row: Any) -> Networks:
        new = self.actor.new_params(actor_key)
        sensed = Sensed(row.frame[None], row.obs[None], row.action[None])
        features = jnp.zeros((len(row.action), self.settings.width))
        critics = [
            {
                "memory": self.recollection.init(keys[0], sensed) if self.is_latent else {},
                "value": self.critics.init(keys[1], features, row.action),
            }
            for keys in jax.random.split(critic_key, (2, 2))
        ]
        extra = Extra(self._new_extra(new), optimiser.start(new["model"]))
        trained = optimiser.start(new["params"]), optimiser.start(critics)
        return Networks(*trained, critics, extra, jnp.zeros((), jnp.int32))

    def _row(self, timestep: Timestep, hidden: jax.Array, action: jax.Array) -> replay.Row:
        return frames.set_apart(self.env.spec, super()._row(timestep, hidden[:, :0], action))

    def _act(
        self, params: Params, before: Experience, noise: jax.Array, key: jax.Array
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        previous = jnp.where(before.timestep.first[:, None], 0, before.hidden)
        with jax.named_scope("actor"):
            activity, carry = self.actor.step(params, before.timestep.obs, previous, key)
        action = self._explore(activity, noise)
        return action, previous, jnp.hstack([carry, action])

    def collect(
        self, params: Params, before: Experience, key: jax.Array
    ) -> tuple[Experience, Metrics]:
        one_step, keys = super().collect, jax.random.split(key, self.settings.collect)
        after, series = jax.lax.scan(lambda now, key: one_step(params, now, key), before, keys)
        return after, summarise(series)

    def _log_std(self, spread: jax.Array) -> jax.Array:
        return jnp.clip(spread, *self.settings.log_std_range)

    def values(self, params: Params, inputs: Any, action: jax.Array) -> jax.Array:
        pairs = zip(params, inputs, strict=True)
        return jnp.concatenate([self.critics.apply(p["value"], x, action) for p, x in pairs])  # type: ignore[misc]

    def update(
        self, networks: Networks, batch: replay.Batch, key: jax.Array
    ) -> tuple[Networks, Metrics]:
        settings, keys, batch = self.settings, jax.random.split(key, 3), without_padding(batch)
        episodes, extra = episodes_of(batch), networks.extra
        taken, share = episodes.taken, optimiser.decay(settings, networks.updates)
        with jax.named_scope("model"):
            rate = settings.model_learning_rate * share
            lesson = self.actor.model.learn(extra.model, episodes, rate, keys[0])
        bonus = self.bonus(lesson, networks.updates)
        paid = bonus - masked_mean(bonus, taken) if settings.is_centred else bonus
        activity = self.actor.decide(networks.actor.params, lesson.features)
        choice = self._choose(extra.log_temperature, activity, keys[1])
        with jax.named_scope("critic"):
            networks, metrics = self._evaluate(networks, batch, lesson.features, paid, choice)
        entropy = masked_mean(choice.entropy[:-1], taken)
        log_temperature, more = self._tune(extra.log_temperature, entropy)
        networks = networks._replace(extra=Extra(log_temperature, lesson.model))
        with jax.named_scope("actor"):
            networks, acted = every(
                settings.actor_period,
                networks,
                lambda: self._improve_actor(networks, batch, lesson.features, keys[2]),
            )
        period = 1 if self.is_latent else settings.actor_period
        networks = follow(networks, settings.target_rate * (networks.updates % period == 0))
        terms = {
            "term/reward": batch.rows.reward[1:],
            "term/curiosity": bonus,
            "term/entropy": jnp.where(batch.rows.terminated, 0, choice.bonus)[1:],
            "model/error": lesson.error,
            "model/information_gain": lesson.gain,
        }
        metrics |= {name: masked_mean(values, taken) for name, values in terms.items()}
        networks = networks._replace(updates=networks.updates + 1)
        return networks, metrics | more | acted | lesson.metrics

    def bonus(self, lesson: Lesson, updates: jax.Array) -> jax.Array:
        settings = self.settings
        sources = {"none": 0 * lesson.error, "error": lesson.error, "information_gain": lesson.gain}
        return settings.bonus_weight * settings.bonus_decay**updates * sources[settings.bonus]

    def _recollect(self, critics: Params, batch: replay.Batch, features: jax.Array) -> list[Any]:
        """Each critic's input, at every row."""
        if not self.is_latent:
            return [features] * len(critics)
        sensed = episodes_of(batch).sensed
        return [self.recollection.apply(critic["memory"], sensed) for critic in critics]

    def _evaluate(
        self,
        networks: Networks,
        batch: replay.Batch,
        features: jax.Array,
        bonus: jax.Array,
        choice: Choice,
    ) -> tuple[Networks, Metrics]:
        rows, targets = batch.rows, networks.target_critics
        value = self._value(targets, self._recollect(targets, batch, features), choice.action)
        enriched = batch._replace(rows=rows._replace(reward=rows.reward.at[1:].add(bonus)))

        def estimate(params: Params) -> tuple[jax.Array, Metrics]:
            inputs = self._recollect(params, batch, features)
            return self.values(params, inputs, rows.action)[:, :-1], {}

        returns, acted = self._returns(enriched, value[1:], choice.bonus[1:])
        return self._fit_critics(networks, estimate, returns, acted)

    def _improve_actor(
        self, networks: Networks, batch: replay.Batch, features: jax.Array, key: jax.Array
    ) -> tuple[Networks, Metrics]:
        settings, critics = self.settings, networks.critics.params
        inputs = self._recollect(critics, batch, features)

        def loss(head: Params) -> jax.Array:
            activity = self.actor.decide(head, features)
            choice = self._choose(networks.extra.log_temperature, activity, key)
            worth = self._value(critics, inputs, choice.action) + choice.bonus
            if settings.action_prior == "normal":
                worth -= jnp.sum(choice.action**2, -1) / 2
            return -masked_mean(worth[:-1], batch.valid[1:])

        value, gradients = jax.value_and_grad(loss)(networks.actor.params)
        actor, _ = self._descend_actor(networks, gradients)
        return networks._replace(actor=actor), {"learner/actor_loss": value}
