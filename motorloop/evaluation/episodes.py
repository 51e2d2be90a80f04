"""Evaluates a task that tracks no movement, by its return and its success."""

import copy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from agents.core.policy import Params
from mjx_envs.core.env import Env
from motorloop.builders.compilation import Program
from motorloop.builders.lapack import one_matrix_at_a_time
from motorloop.builders.task import BuiltTask
from motorloop.evaluation.evaluator import Assessment, Evaluator
from motorloop.runs.log import finite_or_none
from motorloop.runs.rollouts import Evaluation

EPISODES = 100
FILMED_EPISODES = 4  # images are large, so `obs` is then kept for only these
# The best checkpoint is chosen on one fixed draw of episodes, so the other is the fair score.
SEEDS = {"train": 1_000_003, "test": 2_000_003, "blanked": 2_000_003}

Arrays = dict[str, np.ndarray]


def _scores(arrays: Arrays) -> dict[str, float]:
    returns = arrays["reward"].sum(1, dtype=float)
    return {"return": float(returns.mean()), "success": float(arrays["success"].mean())}


def _for_json(scores: dict[str, float]) -> dict[str, Any]:
    return {name: finite_or_none(score) for name, score in scores.items()}


def _first_obs(arrays: Arrays) -> np.ndarray:
    return arrays["obs"][0, : arrays["steps"][0] + 1]


class EpisodeEvaluator(Evaluator):
    def __init__(self, built: BuiltTask, say: Callable[[str], None] = lambda line: None):
        super().__init__(built, say)
        self.sees = built.spec.image.shape[0] > 0
        self._varied: dict[str, Any] = {}
        self._programs: dict[str, Program] = {}

    def for_member(self, varied: Mapping[str, float]) -> "EpisodeEvaluator":
        own = copy.copy(self)
        own._varied = {k: np.float32(x) for k, x in varied.items() if k.startswith("task.")}
        return own

    @property
    def programs(self) -> list[Program]:
        return [self._program("train")]

    def _program(self, split: str) -> Program:
        built = self.built
        split = split if split == "test" and built.config.task.holds_out_trials else "train"

        def run(trials: Any, varied: dict[str, Any], *given: Any) -> dict[str, jax.Array]:
            task = built.config.with_traced(varied).task
            return self._roll_out(task.build_evaluation_env(built.rig_with(trials), split), *given)

        if split not in self._programs:
            traced = jax.jit(one_matrix_at_a_time(run)).trace(
                self.trials, self._varied, self.actor.param_shapes(), np.uint32(0), np.False_
            )
            self._programs[split] = Program(traced, built.engine.cpu_options, optimisation=1)
        return self._programs[split]

    def _roll_out(
        self, env: Env, params: Params, seed: jax.Array, blanked: jax.Array
    ) -> dict[str, jax.Array]:
        """[episodes, time, ...]: a state, the reward for arriving there, and the action from it."""
        keys = jax.random.split(jax.random.PRNGKey(seed))

        def control_step(carry: Any, key: jax.Array) -> Any:
            state, seen, hidden = carry
            obs = seen.obs.at[:, env.spec.image.columns].multiply(~blanked)
            action, activity, hidden = self.actor.act(params, obs, hidden)
            obs = obs[:FILMED_EPISODES] if self.sees else obs
            row = {"obs": obs, "hidden": activity, "reward": seen.reward, "last": seen.last}
            row["ctrl"] = env.to_ctrl(action)
            if env.spec.actions is not None:
                row["action"] = action
            return (*env.step(state, action, key), hidden), env.describe(state) | row

        start = (*env.reset(keys[0], EPISODES), jnp.tile(self.actor.initial_state(), (EPISODES, 1)))
        _, rows = jax.lax.scan(
            control_step, start, jax.random.split(keys[1], env.spec.episode_steps + 1)
        )
        return {name: values.swapaxes(0, 1) for name, values in rows.items()}

    def __call__(self, params: Params, split: str) -> Arrays:
        """After its `steps`, an episode repeats its last row, with no reward."""
        seed, blanked = np.uint32(SEEDS[split]), np.bool_(split == "blanked")
        rows = jax.device_get(
            self._program(split)(self.trials, self._varied, params, seed, blanked)
        )
        steps = rows.pop("last").argmax(1)
        time = np.arange(rows["reward"].shape[1])
        held = np.minimum(time, steps[:, None])
        arrays = {name: x[np.arange(len(x))[:, None], held[: len(x)]] for name, x in rows.items()}
        arrays["reward"] *= time <= steps[:, None]
        return arrays | {"steps": steps, "success": arrays["success"][:, -1]}

    def assess(self, params: Params) -> Assessment:
        arrays = self(params, "train")
        scores = _scores(arrays)
        loss = float(np.nan_to_num(-scores["return"], nan=np.inf))
        activity = {name: arrays[name] for name in ("hidden", "ctrl")}
        pictures = self.pictures(params, _first_obs(arrays), final=False)
        return Assessment(scores | self.actor.facts(params), loss, activity, pictures)

    def evaluate(
        self, params: Params, step: int, untrained: Callable[[], Params], folder: Path | None = None
    ) -> Evaluation:
        splits = {split: self(params, split) for split in SEEDS if self.sees or split != "blanked"}
        conditions = {
            split: {"split": split, **_for_json(_scores(arrays))}
            for split, arrays in splits.items()
        }
        about = {"backend": self.built.engine.name, "step": step}
        return Evaluation(
            about | _for_json(self.actor.facts(params)) | {"conditions": conditions},
            splits,
            self.actor.arrays(params),
            self.pictures(params, _first_obs(splits["test"]), final=True),
            is_bulky=True,
        )
