"""A run's network at the initial weights of any seed, fed observations that are given."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from agents.core.policy import Acting, Params
from motorloop.analysis.arrays import Traces
from motorloop.builders.compilation import compile_program
from motorloop.evaluation.batches import Shape, plan_batches


class Untrained:
    """Its programs take the seed and the weights as arguments, so all seeds share them."""

    def __init__(self, actor: Acting):
        def draw(seed: jax.Array) -> Params:
            # The key with which the learners draw their first weights.
            return actor.new_params(jax.random.split(jax.random.PRNGKey(seed), 3)[2])

        def run(params: Params, state: jax.Array, obs: jax.Array) -> Any:
            def step(state: jax.Array, now: jax.Array) -> tuple[jax.Array, jax.Array]:
                _, activity, state = actor.act(params, now, state)
                return state, activity

            return jax.lax.scan(step, state, obs)

        self._draw = compile_program(jax.jit(draw).lower(np.uint32(0)), optimisation=0)
        self._run, self._initial_state = jax.jit(run), np.asarray(actor.initial_state())
        self._programs: dict[Shape, Any] = {}

    def weights(self, seed: int) -> Params:
        return self._draw(np.uint32(seed % 2**32))

    def activity(self, params: Params, seen: Mapping[str, np.ndarray]) -> Traces:
        names = list(seen)
        found: Traces = {}
        for trials, shape in plan_batches([len(values) for values in seen.values()]):
            batch = {names[trial]: seen[names[trial]] for trial in trials}
            found |= self._batch(params, shape, batch)
        return {name: found[name] for name in names}

    def _batch(self, params: Params, shape: Shape, seen: Traces) -> Traces:
        longest, inputs = max(values.shape for values in seen.values())
        calls = -(-longest // shape.steps)
        obs = np.zeros((calls * shape.steps, shape.width, inputs), np.float32)
        for lane, values in enumerate(seen.values()):
            obs[: len(values), lane] = values
        state = np.tile(self._initial_state, (shape.width, 1))
        pieces: dict[str, list[np.ndarray]] = {name: [] for name in seen}
        for start in range(0, len(obs), shape.steps):
            given = params, state, obs[start : start + shape.steps]
            if shape not in self._programs:
                self._programs[shape] = compile_program(self._run.lower(*given), optimisation=1)
            state, found = self._programs[shape](*given)
            for lane, (name, values) in enumerate(seen.items()):
                pieces[name].append(np.asarray(found)[: max(len(values) - start, 0), lane].copy())
        return {name: np.concatenate(own) for name, own in pieces.items()}
