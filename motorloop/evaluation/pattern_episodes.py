"""Evaluates a policy that chooses patterns: its episodes, and its embeddings if it has any."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import numpy as np

from agents.core.learner import Acting
from agents.networks.controller import Params
from mjx_envs.tasks.episodic import GoalEnv
from motorloop.builders.embeddings import explained_share, save_embeddings
from motorloop.builders.task import Assessment, Engine
from motorloop.evaluation.episodes import EpisodeEvaluator
from motorloop.runs.log import finite_or_none


def _embeddings(params: Params) -> np.ndarray | None:
    weights = params["params"].get("embeddings")
    return None if weights is None else np.tanh(weights).T


class PatternEvaluator(EpisodeEvaluator):
    """`held_out` runs the test episodes, where those differ by more than their noise."""

    def __init__(
        self,
        env: GoalEnv,
        actor: Acting,
        engine: Engine,
        to_ctrl: Callable[[jax.Array], jax.Array],
        held_out: GoalEnv | None = None,
        walls: Sequence[Any] = (),
    ):
        super().__init__(env, actor, engine, walls, to_ctrl)
        assert env.spec.actions is not None
        self.effects = env.spec.actions.effects
        self.held_out = held_out

    @cached_property
    def _compiled_test(self) -> Any:
        return self.compiled if self.held_out is None else self._compile(self.held_out)

    def _program(self, split: str) -> Any:
        return self._compiled_test if split == "test" else self.compiled

    def _commands(self, action: jax.Array) -> dict[str, jax.Array]:
        return {"action": action} | super()._commands(action)

    def _about_actions(self, params: Params) -> dict[str, float]:
        embeddings, available = _embeddings(params), params["available"]
        about: dict[str, float] = {"actions": int(available.sum())}
        if embeddings is not None:
            about["embedding_r2"] = explained_share(embeddings[available], self.effects[available])
        return about

    def assess(self, params: Params) -> Assessment:
        found = super().assess(params)
        metrics = found.metrics | self._about_actions(params)
        return found._replace(metrics=metrics, since=int(params["since"]))

    def _extras(self, params: Params, folder: Path) -> dict[str, Any]:
        from motorloop.reports.embeddings import embedding_map

        embeddings, available = _embeddings(params), params["available"]
        save_embeddings(embeddings, folder)
        np.save(folder / "available.npy", available)
        if embeddings is not None:
            figure = embedding_map(embeddings[available], self.effects[available])
            figure.savefig(folder / "embeddings.png", dpi=100)
        return {name: finite_or_none(value) for name, value in self._about_actions(params).items()}
