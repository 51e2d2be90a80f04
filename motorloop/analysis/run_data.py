"""What the analyses need from a run folder: its rollouts, its recordings and its network."""

from functools import cache, cached_property, partial
from typing import Any

import jax
import numpy as np

from agents.networks.controller import Params
from mjx_envs.core.errors import MotorloopError
from motorloop.analysis.arrays import Traces, resample
from motorloop.builders.compilation import compile_program
from motorloop.builders.learner import AnyController, make_controller
from motorloop.runs.folder import RunFolder
from motorloop.runs.rollouts import read_metrics, read_rollouts
from motorloop.runs.run import open_run

COMPARED_CYCLE = 2  # the third, as in µSim


@cache
def _initialiser(actor: AnyController, obs_size: int) -> Any:
    def draw(seed: jax.Array) -> Params:
        return actor.new_params(jax.random.split(jax.random.PRNGKey(seed), 3)[2], obs_size)

    return compile_program(jax.jit(draw).lower(np.uint32(0)), optimisation=0)


def initial_params(actor: AnyController, seed: int, obs_size: int) -> Params:
    """The weights that training starts from: every learner draws them from its third key."""
    return _initialiser(actor, obs_size)(np.uint32(seed))


@partial(jax.jit, static_argnums=0)
def _driven(actor: AnyController, params: Params, obs: jax.Array, start: jax.Array) -> jax.Array:
    def step(state: jax.Array, seen: jax.Array) -> tuple[jax.Array, jax.Array]:
        _, activity, state = actor.act(params, seen, state)
        return state, activity

    return jax.lax.scan(step, start, obs)[1]


class RunData:
    def __init__(self, folder: RunFolder):
        self.config, inputs, self.params, self.step = open_run(folder)
        self.seen_by_neural_penalty = inputs.seen_by_neural_penalty(self.config)
        setup = inputs.setup
        self.playback = setup.playback
        self.dt = self.playback.repeat * self.playback.timestep
        self.actor = make_controller(self.config, inputs)
        self.obs_size = len(setup.obs_names)
        self.conditions = {condition.name: condition for condition in setup.movements.conditions}
        rollouts = read_rollouts(folder.evaluation)
        self.metrics = read_metrics(folder.evaluation)["conditions"]
        self.diverged = [
            name
            for name, rollout in rollouts.items()
            if not all(np.isfinite(rollout[key]).all() for key in ("obs", "hidden", "activation"))
        ]
        self.rollouts = {name: rollouts[name] for name in rollouts if name not in self.diverged}
        if not self.rollouts:
            raise MotorloopError(f"every rollout in {folder.evaluation} diverged")

    def traces(self, key: str) -> Traces:
        return {name: rollout[key] for name, rollout in self.rollouts.items()}

    def event(self, event: str) -> dict[str, float]:
        """Its time in each trial, or NaN. Empty if the task has no such event."""
        return {
            name: float(rollout["event_times"][list(rollout["event_names"]).index(event)])
            for name, rollout in self.rollouts.items()
            if event in list(rollout.get("event_names", ()))
        }

    @cached_property
    def untrained(self) -> Traces:
        """The units at their initial weights, fed what the trained controller observed."""
        seen = self.traces("obs")
        obs = np.zeros((max(map(len, seen.values())), len(seen), self.obs_size), np.float32)
        for index, values in enumerate(seen.values()):
            obs[: len(values), index] = values
        params = initial_params(self.actor, self.config.seed, self.obs_size)
        start = np.zeros((len(seen), self.actor.state_size), np.float32)
        hidden = np.asarray(_driven(self.actor, params, obs, start))
        return {name: hidden[: len(seen[name]), index] for index, name in enumerate(seen)}

    def movement_rows(self, name: str) -> tuple[float, float]:
        """Where the compared cycle, or the whole movement, starts and ends in a rollout."""
        playback = self.playback
        steps = playback.movement_steps[list(self.conditions).index(name)]
        start = playback.hold_steps + (COMPARED_CYCLE * steps if playback.loop else 0)
        return start / playback.repeat, (start + steps) / playback.repeat

    def at_samples(self, traces: Traces, recording: Traces) -> Traces:
        """`traces` of rollouts, interpolated to the samples of `recording`."""
        ends = not self.playback.loop
        return {
            name: resample(traces[name], np.linspace(*self.movement_rows(name), len(values), ends))
            for name, values in recording.items()
        }

    def recorded(self, kind: str) -> Traces:
        signals = {name: getattr(condition, kind) for name, condition in self.conditions.items()}
        return {name: signal.values for name, signal in signals.items() if signal is not None}
