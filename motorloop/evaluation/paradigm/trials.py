"""Takes a controller through whole trials: side by side, or one by one as it learns."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from agents.core.policy import Params
from agents.networks.controller import Controller
from agents.terms.loss import Loss
from mjx_envs.core.env import Timestep, Wrapper
from mjx_envs.core.trials import Trials
from mjx_envs.tasks.tracking.driving import begun
from mjx_envs.tasks.tracking.env import TrackingState, TrackingTask
from mjx_envs.tasks.tracking.episodes import Episodes
from motorloop.builders.task import BuiltTask
from motorloop.config.schema import Config
from motorloop.evaluation.paradigm.learning import Plasticity, Weights
from motorloop.evaluation.paradigm.schedule import Schedule, kinds_in_blocks

Arrays = dict[str, Any]


class Mode(NamedTuple):
    """Blocks that agree in these share a compiled program."""

    learns: bool
    is_noisy: bool
    has_twins: bool  # each trial is run again without its perturbations, under the same noise


class _Given(Wrapper):
    """A task whose episodes are these, and never restart."""

    def __init__(self, task: TrackingTask, episodes: Episodes):
        super().__init__(task)
        self.task, self.episodes = task, episodes

    def reset(self, key: jax.Array, num_envs: int) -> tuple[Any, Timestep]:
        return self.task.arrive(self.task.endless(self.episodes), key)

    def step(self, state: Any, action: jax.Array, key: jax.Array) -> tuple[Any, Timestep]:
        return self.task.carry_on(state, action, key)


class TrialRunner:
    """Made inside a compiled program, from its argument `trials`."""

    def __init__(self, built: BuiltTask, config: Config, trials: Trials, mode: Mode, commands: int):
        self.mode, self.commands = mode, commands
        settings = config.task.model_copy(update={"error_bound": None})
        self.task = TrackingTask(built.rig_with(trials), settings)
        noisy = built.job(config, trials).controller
        self.controller = noisy if mode.is_noisy else Controller(noisy.quiet, built.spec)
        self.loss = Loss(config.penalties, self.controller)

    def side_by_side(self, params: Params, schedule: Schedule, key: jax.Array) -> Arrays:
        episodes, about = self._begin(schedule, key)
        return about | self._with_twins(params, episodes, about["commands"], key)[1]

    def one_by_one(
        self,
        plasticity: Plasticity,
        params: Params,
        weights: Weights,
        schedule: Schedule,
        is_real: jax.Array,
        key: jax.Array,
    ) -> tuple[Weights, Arrays]:
        """`weights` stand in for some of the trained `params`. Padding teaches nothing."""
        episodes, about = self._begin(schedule, key)

        def loss(weights: Weights, *trial: Any) -> tuple[jax.Array, Arrays]:
            return self._with_twins(plasticity.merged(params, weights), *trial)

        def learn(weights: Weights, trial: Any) -> tuple[Weights, Arrays]:
            *lane, counts, key = trial
            lane = jax.tree.map(lambda x: x[None], lane)
            gradient, rows = jax.grad(loss, has_aux=True)(weights, *lane, key)
            after = plasticity.step(weights, gradient, plasticity.chosen(params))
            kept = jax.tree.map(partial(jnp.where, counts), after, weights)
            return kept, {name: values[0] for name, values in rows.items()}

        keys = jax.random.split(key, len(is_real))
        weights, rows = jax.lax.scan(learn, weights, (episodes, about["commands"], is_real, keys))
        return weights, about | rows

    def _begin(self, schedule: Schedule, key: jax.Array) -> tuple[Episodes, Arrays]:
        """The trials at their starts, and what was drawn for each."""
        task, setup, kind = self.task, self.task.setup, schedule.kind
        time_key, stage_key = jax.random.split(jax.random.fold_in(key, 1))
        staging = task.staging(kinds_in_blocks(setup))
        episodes = task.begin(schedule.condition, jnp.zeros_like(kind))._replace(
            clock=schedule.clock, varied=task.timed(staging, time_key, kind, None)
        )
        episodes = begun(task.rig, episodes)
        episodes = task.staged(staging, stage_key, kind, episodes, schedule.strength)
        of_trial: Any = (task.trials, episodes.condition, episodes.varied)
        ages = setup.playback.ages(setup.playback.events(*of_trial), episodes.clock)
        staged: Any = episodes.staged
        drawn = ("start", "forward", "left", "curl", "rotation", "width")
        about = {name: getattr(staged, name) for name in drawn}
        about = {k: jnp.zeros(len(kind)) if v is None else v for k, v in about.items()}
        about |= {f"{name}_vectors": timed.vector for name, timed in staged.timed.items()}
        seconds = setup.playback.timestep
        if staged.goal_steps is not None:
            about["goal_seconds"] = staged.goal_steps * seconds
        if episodes.varied is not None:
            about["time_factor"] = episodes.varied.slowing
        return episodes, about | {
            "cue": ages["cue"] * seconds,
            "commands": jnp.clip(ages["end"] // task.repeat, 1, self.commands),
            "go": ages["go"] * seconds,
            "goal": setup.playback.ends(*of_trial)[1][:, setup.apparatus.hand],
        }

    def _with_twins(
        self, params: Params, episodes: Any, commands: jax.Array, key: jax.Array
    ) -> tuple[jax.Array, Arrays]:
        def run(share: Any) -> tuple[jax.Array, Arrays]:
            own = episodes._replace(staged=episodes.staged.with_probes(share))
            return self._run(params, own, commands, jax.random.fold_in(key, 2))

        if not self.mode.has_twins:
            return run(1.0)
        losses, rows = jax.vmap(run)(jnp.array([1.0, 0.0]))
        changes = {"response": "ctrl", "stretch": "muscle_length"}
        differences = {name: rows[of][0] - rows[of][1] for name, of in changes.items()}
        return losses[0], {name: values[0] for name, values in rows.items()} | differences

    def _run(
        self, params: Params, episodes: Episodes, commands: jax.Array, key: jax.Array
    ) -> tuple[jax.Array, Arrays]:
        """The loss, and rows [trials, time, ...] as a rollout has them."""
        given, controller = _Given(self.task, episodes), self.controller
        env = self.task.noisy(given) if self.mode.is_noisy else given

        def control_step(carry: Any, key: jax.Array) -> Any:
            state, seen, hidden, now = carry
            activity = controller.step(params, seen.obs, hidden, seen.first, key)
            state, after = env.step(state, activity.action, key)
            row = now | {"hidden": activity.units, "ctrl": after.moment.ctrl}
            carry = (state, after.carried(), activity.hidden, self._row(state, after))
            return carry, (row, activity, seen, after)

        keys = jax.random.split(key, self.commands + 2)
        state, first = env.reset(keys[0], len(commands))
        hidden = jnp.tile(controller.initial_state(), (len(commands), 1))
        start: Any = (state, first.carried(), hidden, self._row(state, first))
        (state, *_), (rows, activity, seen, after) = jax.lax.scan(control_step, start, keys[2:])
        mask = jnp.arange(self.commands)[:, None] < commands
        costs = {name: jnp.where(mask, x, 0) / mask.mean() for name, x in after.costs.items()}
        loss, _ = self.loss(
            params, activity, seen, keys[1], after=after._replace(costs=costs), mask=mask
        )
        found = {name: values.swapaxes(0, 1) for name, values in rows.items()}
        staged, last = state.episodes.staged, (commands - 1) * self.task.repeat
        jump = 0 * staged.start if staged.goal_jump is None else staged.goal_jump.at(last)
        return loss, found | {"onset": self._first_onset(staged), "goal_jump": jump}

    def _row(self, state: TrackingState, timestep: Timestep) -> Arrays:
        moment, setup, episodes = timestep.moment, self.task.setup, state.episodes
        hand = np.s_[:, setup.apparatus.hand]
        return {
            "time": moment.time,
            "qpos": setup.body_index.shown.of(moment.qpos),
            "hand": moment.marker[hand],
            "velocity": moment.marker_velocity[hand],
            "cursor": moment.cursor[hand],
            "target": moment.target[hand],
            "force": setup.apparatus.force(episodes.staged, moment, episodes.age),
            "activation": setup.body_index.activations(moment),
            "muscle_length": moment.muscle_length,
        }

    def _first_onset(self, staged: Any) -> jax.Array:
        """Of the perturbations that are not a background, in seconds."""
        onsets = [jnp.full((len(staged.start), 1), jnp.inf)]
        onsets += [jnp.where(x.is_probe, x.onset, jnp.inf) for x in staged.timed.values()]
        return jnp.hstack(onsets).min(1) * self.task.setup.playback.timestep
