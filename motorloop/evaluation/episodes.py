"""Evaluates a task that tracks no movement, by its return and its success."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from agents.core.learner import Acting
from agents.networks.controller import Params
from mjx_envs.tasks.episodic import GoalEnv
from motorloop.builders.compilation import compile_program
from motorloop.builders.task import Assessment, Engine
from motorloop.reports.sight import film_strip, save_film_strip
from motorloop.runs.log import finite_or_none
from motorloop.runs.rollouts import write_metrics

EPISODES = 100
FILMED_EPISODES = 4  # images are large, so `obs` is then kept for only these
# The best checkpoint is chosen on one fixed draw of episodes, so the other is the fair score.
SEEDS = {"train": 1_000_003, "test": 2_000_003, "blanked": 2_000_003}

Arrays = dict[str, np.ndarray]


def _scores(arrays: Arrays) -> dict[str, float]:
    returns = arrays["reward"].sum(1, dtype=float)
    return {"return": float(returns.mean()), "success": float(arrays["success"].mean())}


class EpisodeEvaluator:
    def __init__(
        self,
        env: GoalEnv,
        actor: Acting,
        engine: Engine,
        walls: Sequence[Any] = (),
        to_ctrl: Callable[[jax.Array], jax.Array] = jnp.asarray,
    ):
        self.to_ctrl = to_ctrl
        self.sees = env.spec.image.shape[0] > 0
        self.walls = walls
        self.env = env
        self.actor = actor
        self.engine = engine

    @property
    def policy_shapes(self) -> Params:
        return self.actor.param_shapes(self.env.spec.obs_size)

    @cached_property
    def compiled(self) -> Any:
        return self._compile(self.env)

    def _compile(self, env: GoalEnv) -> Any:
        lowered = jax.jit(partial(self._roll_out, env)).lower(
            self.policy_shapes, np.uint32(0), np.False_
        )
        return compile_program(lowered, self.engine.cpu_options, optimisation=1)

    def _program(self, split: str) -> Any:
        return self.compiled

    def _commands(self, action: jax.Array) -> dict[str, jax.Array]:
        return {"ctrl": self.to_ctrl(action)}

    def _extras(self, params: Params, folder: Path) -> dict[str, Any]:
        """Write whatever else belongs to the evaluation, and give more for `metrics.json`."""
        return {}

    def _roll_out(
        self, env: GoalEnv, params: Params, seed: jax.Array, blanked: jax.Array
    ) -> dict[str, jax.Array]:
        """[episodes, time, ...]: a state, the reward for arriving there, and the action from it."""
        keys = jax.random.split(jax.random.PRNGKey(seed))

        def control_step(carry: Any, key: jax.Array) -> Any:
            state, seen, hidden = carry
            obs = seen.obs.at[:, env.spec.image.columns].multiply(~blanked)
            action, activity, hidden = self.actor.act(params, obs, hidden)
            obs = obs[:FILMED_EPISODES] if self.sees else obs
            row = {"obs": obs, "hidden": activity, "reward": seen.reward, "last": seen.last}
            after = (*env.step(state, action, key), hidden)
            return after, env.describe(state) | row | self._commands(action)

        start = (*env.reset(keys[0], EPISODES), jnp.zeros((EPISODES, self.actor.state_size)))
        _, rows = jax.lax.scan(
            control_step, start, jax.random.split(keys[1], env.spec.episode_steps + 1)
        )
        return {name: values.swapaxes(0, 1) for name, values in rows.items()}

    def __call__(self, params: Params, split: str) -> Arrays:
        """After its `steps`, an episode repeats its last row, with no reward."""
        seed, blanked = np.uint32(SEEDS[split]), np.bool_(split == "blanked")
        rows = jax.device_get(self._program(split)(params, seed, blanked))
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
        return Assessment(scores, loss, activity, strip=self._strip(params, arrays))

    def _strip(self, params: Params, arrays: Arrays) -> np.ndarray | None:
        return film_strip(self.actor, params, arrays["obs"][0], arrays["steps"][0])

    def export(self, params: Params, step: int, folder: Path) -> dict[str, Any]:
        from motorloop.reports.figures import draw_episodes

        folder.mkdir(parents=True, exist_ok=True)
        splits: dict[str, Any] = {
            split: self(params, split) for split in SEEDS if self.sees or split != "blanked"
        }
        conditions = {}
        for split, arrays in splits.items():
            np.savez_compressed(folder / f"{split}.npz", **arrays)
            scores = {name: finite_or_none(score) for name, score in _scores(arrays).items()}
            conditions[split] = {"split": split, **scores}
        draw_episodes(splits["test"], folder / "episodes.png", self.walls)
        save_film_strip(self._strip(params, splits["test"]), folder)
        about = {"backend": self.engine.name, "step": step, **self._extras(params, folder)}
        return write_metrics(about | {"conditions": conditions}, folder)
