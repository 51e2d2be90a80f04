"""All that training knows of a task, besides its environment."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jax

from agents.networks.controller import Params
from mjx_envs.core.env import Env, EnvSpec


class Assessment(NamedTuple):
    metrics: dict[str, float]  # for the log
    loss: float  # the checkpoint with the lowest is the best; test conditions have no say
    activity: dict[str, Any]  # arrays, for histograms
    since: int = 0  # checkpoints from before this step faced another task, and do not compete
    strip: Any = None  # an image of frames and their reconstructions


class Evaluator(Protocol):
    @property
    def policy_shapes(self) -> Params: ...

    @property
    def compiled(self) -> Any:
        """Asked for early, so that it compiles beside the training step."""
        ...

    def assess(self, params: Params) -> Assessment: ...

    def export(self, params: Params, step: int, folder: Path) -> dict[str, Any]:
        """Write rollouts, a figure and `metrics.json`; return the last."""
        ...


class Engine(NamedTuple):
    """What steps the environments."""

    name: str
    reason: str
    cpu_options: Mapping[str, str] | None = None  # for XLA
    has_threads: bool = False  # it spreads its own work over the cores


class BuiltTask(Protocol):
    spec: EnvSpec
    start: Params | None  # the controller's first weights, where they come from another run

    @property
    def engine(self) -> Engine: ...

    def env(self, config: Any) -> Env:
        """Cheap and traceable: `config` may hold the traced values of a sweep."""
        ...

    def evaluator(self, actor: Any) -> Evaluator: ...

    def to_ctrl(self, action: jax.Array) -> jax.Array:
        """An action, as a rollout stores it."""
        ...

    def save(self, folder: Path) -> None:
        """Write what the run needs to stand alone."""
        ...
