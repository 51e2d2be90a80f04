"""All that a task with a body is built from."""

from typing import Any, NamedTuple

import jax
import numpy as np

from mjx_envs.core.trials import Scales, Trials, room_for
from mjx_envs.physics.base import Physics
from mjx_envs.tasks.tracking.calibration import Calibration, calibrated_trials
from mjx_envs.tasks.tracking.setup import TrackingSetup

USUAL_ACTIVATION = 0.15


class Rig(NamedTuple):
    setup: TrackingSetup
    calibration: Calibration
    physics: Physics
    trials: Trials  # inside a compiled program, its argument
    data: Any = None  # the config's section, for tasks that place their own targets


def _with_room(table: np.ndarray) -> np.ndarray:
    spare = room_for(len(table)) - len(table)
    return np.pad(table, [(0, spare)] + [(0, 0)] * (table.ndim - 1)) if spare else table


def trials_of(setup: TrackingSetup, calibration: Calibration) -> Trials:
    """All that a program needs to know of the recordings, so that none of it is a constant."""
    usual = calibration.usual
    exact = calibrated_trials(setup, calibration.starts, usual, calibration.shifts)
    tables = exact._replace(dense_starts=calibration.dense_starts, usual_length=None)
    command = np.float32(1 if usual is None else USUAL_ACTIVATION / float(usual.activation))
    zoom = np.maximum(command, 1)
    return jax.tree.map(_with_room, tables)._replace(
        usual_length=exact.usual_length,
        training_count=np.int32(setup.playback.training_count),
        scales=Scales(calibration.obs, calibration.state, calibration.leverage, command, zoom),
    )
