"""A run folder, opened. Each part is read when it is first needed."""

from functools import cached_property, partial
from pathlib import Path

from agents.core.policy import Params
from mjx_envs.core.errors import MotorloopError
from mjx_envs.physics.select import PLAINEST, falling_back
from mjx_envs.tasks.tracking.setup import TrackingSetup
from motorloop.builders.prepared import PreparedTask
from motorloop.builders.stored import load_inputs
from motorloop.builders.task import BuiltTask
from motorloop.config.schema import Config
from motorloop.runs import migrations
from motorloop.runs.checkpoints import Checkpoints
from motorloop.runs.folder import RunFolder

# A run opens without its own back end.
NO_STEPPING = (PLAINEST, False)


def stored_inputs(config: Config, folder: RunFolder) -> PreparedTask | None:
    if not config.task.needs_body:
        return None
    prepared = load_inputs(config, folder.inputs)
    is_old = "params.sense.kernel" in prepared.start
    return (
        prepared._replace(start=migrations.with_nested_network(prepared.start))
        if is_old
        else prepared
    )


class OpenedRun:
    """The code of a user's parts is needed only for `task` and what follows from it."""

    def __init__(
        self,
        path: str | Path,
        *,
        stepping: bool = False,
        checkpoint: str = "best",
        config: Config | None = None,
    ):
        """`config` is the run's own with another paradigm, which may need gradients."""
        self.folder = RunFolder(Path(path))
        self.config = config or self.folder.read_config()
        self.checkpoints = Checkpoints(self.folder.checkpoints)
        self.checkpoint = checkpoint
        self._physics = None if stepping else NO_STEPPING
        if config and config.paradigm.learning.weights:
            self._physics = ("auto", True)

    @cached_property
    def step(self) -> int:
        return self.checkpoints.step_of(self.checkpoint) or 0

    @cached_property
    def prepared(self) -> PreparedTask:
        """Of a run that tracks a movement."""
        if not self.config.task.is_scored_in_mm:
            raise MotorloopError(
                f"analyses, experiments, video, the viewer and export need a run that tracks a "
                f"movement, and {self.folder.path} has task.name={self.config.task.name}; "
                "`report`, and `evaluate` without those options, work on it"
            )
        assert self._inputs is not None
        return self._inputs

    @property
    def setup(self) -> TrackingSetup:
        return self.prepared.setup

    @cached_property
    def task(self) -> BuiltTask:
        build = partial(BuiltTask, self.config, self._inputs, self.folder.inputs)
        if self._physics is not None:
            return build(physics=self._physics)
        # A later release may refuse a model on the engine that once trained it.
        own = self.config.physics.backend
        return falling_back(
            own,
            lambda backend: build(physics=None if backend == own else (backend, False)),
            lambda task: f"This run is stepped by {task.engine.name}.",
        )

    @cached_property
    def params(self) -> Params:
        """Of the `checkpoint`, which is from `step`."""
        return self.checkpoints.policy(self.checkpoint, self.task)

    @cached_property
    def _inputs(self) -> PreparedTask | None:
        return stored_inputs(self.config, self.folder)
