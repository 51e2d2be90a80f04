"""The sizes of a model's muscles, as MuJoCo works them out from their parameters."""

from typing import NamedTuple

import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.bodies.curves import Array, root_of
from mjx_envs.bodies.effort import is_muscle


class Fibres(NamedTuple):
    """Each [nu]. For a motor, a radian or a metre of travel and a command of 1 stand in."""

    lengths: np.ndarray  # optimal
    strengths: np.ndarray  # the greatest isometric force
    tendons: np.ndarray  # their slack lengths
    heights: np.ndarray  # of pennate fibres across their tendon

    def within(self, length: Array) -> Array:
        """How long the fibres are in a path of `length`, if its tendon does not stretch."""
        along, is_pennate = length - self.tendons, self.heights > 0
        if not is_pennate.any():
            return along
        slanted = root_of(along * along + np.where(is_pennate, self.heights**2, 1))
        return along.__array_namespace__().where(is_pennate, slanted, along)


def fibres_of(model: mujoco.MjModel) -> Fibres:
    # A weakened muscle keeps its passive force, which so tells how large it is.
    is_passive = model.actuator_biastype[:, None] == mujoco.mjtBias.mjBIAS_MUSCLE
    parameters = np.where(is_passive, model.actuator_biasprm, model.actuator_gainprm)
    low, high, force, scale = parameters[:, :4].T
    lengths = np.ptp(model.actuator_lengthrange, axis=1) / np.maximum(high - low, 1e-9)
    strengths = np.where(force < 0, scale / np.maximum(model.actuator_acc0, 1e-9), force)
    of_motors = np.linalg.norm(model.actuator_gear, axis=1), np.abs(model.actuator_gainprm[:, 0])
    sizes = np.where(is_muscle(model), (lengths, strengths), of_motors)
    tendons = (model.actuator_lengthrange[:, 0] - low * sizes[0]) * is_muscle(model)
    heights = np.zeros(model.nu)
    if anatomy := anatomy_of(model):
        heights[anatomy.muscles] = anatomy.hill.height * anatomy.hill.optimum
    return Fibres(*np.array([*np.maximum(sizes, 1e-9), tendons, heights], np.float32))
