"""All that a task with a body is built from."""

from typing import Any, NamedTuple

from mjx_envs.core.trials import Trials
from mjx_envs.physics.base import Physics
from mjx_envs.tasks.tracking.calibration import Calibration, calibrated_trials
from mjx_envs.tasks.tracking.setup import TrackingSetup


class Rig(NamedTuple):
    setup: TrackingSetup
    calibration: Calibration
    physics: Physics
    trials: Trials  # inside a compiled program, its argument
    data: Any = None  # the config's section, for tasks that place their own targets


def trials_of(setup: TrackingSetup, calibration: Calibration) -> Trials:
    return calibrated_trials(setup, calibration.starts, calibration.dense_starts, calibration.usual)
