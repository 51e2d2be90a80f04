"""Starts a run from the best controller of another, for studies of adaptation."""

from pathlib import Path

from agents.networks.controller import Controller
from mjx_envs.core.errors import MotorloopError
from motorloop.builders.learner import make_controller
from motorloop.builders.prepared import PreparedTask
from motorloop.config.schema import Config
from motorloop.runs.folder import RunFolder
from motorloop.runs.run import open_run


def with_start(config: Config, inputs: PreparedTask) -> PreparedTask:
    """The weights come with the scaling of the senses, which they were trained under."""
    source = config.controller.start_from
    if source is None:
        return inputs
    try:
        their_config, theirs, params, _ = open_run(RunFolder(Path(source)))
    except MotorloopError as error:
        raise MotorloopError(f"controller.start_from: {error}") from error
    if not isinstance(make_controller(their_config, theirs), Controller):
        raise MotorloopError(
            f"controller.start_from cannot take the encoder of {source}, "
            f"which has learner.name={their_config.learner.name}"
        )
    pairs = {
        "controller.cell": (their_config.controller.cell, config.controller.cell),
        "controller.units": (their_config.controller.units, config.controller.units),
        "senses": (theirs.setup.obs_names, inputs.setup.obs_names),
        "muscles": (theirs.setup.body_index.muscles, inputs.setup.body_index.muscles),
    }
    for what, (before, now) in pairs.items():
        if before != now:
            raise MotorloopError(
                f"controller.start_from: {source} has other {what}: "
                f"{before!s:.200}, where this run has {now!s:.200}"
            )
    calibration = inputs.calibration._replace(obs=theirs.calibration.obs)
    seen = theirs.seen_by_neural_penalty(their_config)
    return inputs._replace(calibration=calibration, start=params, start_saw=seen)
