"""Starts a run from the best controller of another, for studies of adaptation."""

from typing import Any

from agents.core.trees import to_named
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.part import shapes
from motorloop.builders.prepared import PreparedTask
from motorloop.builders.task import BuiltTask
from motorloop.config.schema import Config
from motorloop.config.validation import to_flat
from motorloop.runs.opening import NO_STEPPING, OpenedRun


def with_start(config: Config, inputs: PreparedTask) -> PreparedTask:
    """The weights come with the scaling of the senses, which they were trained under."""
    source = config.controller.start_from
    if source is None:
        return inputs
    try:
        run = OpenedRun(source)
        theirs, actor, params = run.prepared, run.task.actor, run.params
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
                f"{before!s:.200}, where this run has {now!s:.200}"
            )
    calibration = inputs.calibration._replace(obs=theirs.calibration.obs)
    seen = theirs.seen_by_neural_penalty(run.config)
    return inputs._replace(calibration=calibration, start=to_named(params), start_saw=seen)
