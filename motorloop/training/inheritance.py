"""Starts a run from the best controller of another, for studies of adaptation."""

from pathlib import Path
from typing import Any

from agents.core.trees import to_named
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.part import shapes
from motorloop.builders.prepared import PreparedTask
from motorloop.builders.task import BuiltTask
from motorloop.config.schema import Config
from motorloop.config.validation import to_flat
from motorloop.runs.opening import NO_STEPPING, OpenedRun
from motorloop.training.origins import run_of


def _source(name: str, config_path: Path | None) -> tuple[OpenedRun, Any, tuple[str, ...]]:
    """A run, the weights to take from it, and the conditions whose neurons those have seen."""
    if (own := run_of(config_path)) and own.read_config().controller.start_from == name:
        # An adapted run is being repeated, and it has a copy of what it began with.
        run = OpenedRun(own.path)
        return run, run.task.start, run.prepared.start_saw
    run = OpenedRun(name)
    seen = run.prepared.seen_by_neural_penalty(run.config)
    return run, run.params, seen


def with_start(config: Config, inputs: PreparedTask, path: Path | None = None) -> PreparedTask:
    """The weights come with the scaling of the senses, which they were trained under.

    `path` is the config's.
    """
    source = config.controller.start_from
    if source is None:
        return inputs
    try:
        run, params, seen = _source(source, path)
        theirs, actor = run.prepared, run.task.actor
    except MotorloopError as error:
        raise MotorloopError(f"controller.start_from: {error}") from error
    if actor.controller is not actor:
        raise MotorloopError(
            f"controller.start_from cannot take the encoder of {source}, "
            f"which has learner.name={run.config.learner.name}"
        )
    pairs: dict[str, tuple[Any, Any]] = {
        "senses": (theirs.setup.obs_names, inputs.setup.obs_names),
        "muscles": (theirs.setup.body_index.muscles, inputs.setup.body_index.muscles),
    }
    # The same network may start from these weights with other noise, or with fewer of them plastic.
    wanted = BuiltTask(config, inputs, physics=NO_STEPPING).actor.param_shapes()
    if config.controller.name != run.config.controller.name or shapes(wanted) != shapes(params):
        old, new = (to_flat(c.controller, "controller.") for c in (run.config, config))
        pairs |= {key: (old.get(key), new[key]) for key in new if key != "controller.start_from"}
        pairs["weights"] = (shapes(params), shapes(wanted))
    for what, (before, now) in pairs.items():
        if before != now:
            raise MotorloopError(
                f"controller.start_from: {source} has other {what}: "
                f"{before!s:.200}, where this run has {now!s:.200}. To keep all of its settings, "
                f"train from its own config, {run.folder.config}."
            )
    usual = theirs.calibration.usual or inputs.calibration.usual
    calibration = inputs.calibration._replace(obs=theirs.calibration.obs, usual=usual)
    return inputs._replace(calibration=calibration, start=to_named(params), start_saw=seen)
