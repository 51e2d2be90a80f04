"""The sizes of a model's muscles, as MuJoCo works them out from their parameters."""

from typing import NamedTuple

import mujoco
import numpy as np

from mjx_envs.bodies.effort import is_muscle


class Fibres(NamedTuple):
    muscles: np.ndarray  # which actuators are muscles
    lengths: np.ndarray  # optimal, in metres
    strengths: np.ndarray  # the greatest isometric force, in newtons


def fibres_of(model: mujoco.MjModel) -> Fibres:
    muscles = np.flatnonzero(is_muscle(model))
    # A weakened muscle keeps its passive force, which so tells how large it is.
    is_passive = model.actuator_biastype[:, None] == mujoco.mjtBias.mjBIAS_MUSCLE
    parameters = np.where(is_passive, model.actuator_biasprm, model.actuator_gainprm)
    low, high, force, scale = parameters[muscles, :4].T
    lengths = np.ptp(model.actuator_lengthrange[muscles], axis=1) / np.maximum(high - low, 1e-9)
    strengths = np.where(force < 0, scale / np.maximum(model.actuator_acc0[muscles], 1e-9), force)
    return Fibres(muscles, *(np.maximum(x, 1e-9).astype(np.float32) for x in (lengths, strengths)))
