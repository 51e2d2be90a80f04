"""Copies of a model with stronger or weaker muscles, other masses, or other damping."""

import copy
from collections.abc import Sequence

import mujoco
import numpy as np

from mjx_envs.bodies.effort import is_muscle
from mjx_envs.bodies.points import names
from mjx_envs.bodies.shown import Shown
from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.settings import spelled

ELEMENTS = {
    "strength": ("muscle", mujoco.mjtObj.mjOBJ_ACTUATOR),
    "mass": ("body", mujoco.mjtObj.mjOBJ_BODY),
    "damping": ("joint", mujoco.mjtObj.mjOBJ_JOINT),
}
PEAK_FORCE, FORCE_SCALE = 2, 3  # places in a muscle's parameters


def chosen(kind: str, wanted: Sequence[str], valid: Sequence[str]) -> np.ndarray:
    """A mask over `valid`, which is all true where nothing is named."""
    wanted = [spelled(name, valid) for name in wanted]
    for name in wanted:
        if name not in valid:
            raise MotorloopError(unknown_name(kind, name, valid))
    return np.isin(valid, wanted) if wanted else np.ones(len(valid), bool)


def scaled(
    model: mujoco.MjModel, quantity: str, factor: float, of: Sequence[str] = ()
) -> mujoco.MjModel:
    """Strength is the active force, so a weak muscle keeps its passive one."""
    kind, element = ELEMENTS[quantity]
    if kind == "joint":
        chosen(kind, of, Shown(model).names)
    factors = np.where(chosen(kind, of, names(model, element)), factor, 1.0)
    if factor == 1:
        return model
    model = copy.copy(model)
    # A force that MuJoCo chose from the limb's inertia must not follow a change of mass.
    muscles = is_muscle(model)
    has_passive = model.actuator_biastype == int(mujoco.mjtBias.mjBIAS_MUSCLE)
    for rows, parameters in (
        (muscles, model.actuator_gainprm),
        (has_passive, model.actuator_biasprm),
    ):
        automatic = rows & (parameters[:, PEAK_FORCE] < 0)
        reference = np.maximum(model.actuator_acc0[automatic], mujoco.mjMINVAL)
        parameters[automatic, PEAK_FORCE] = parameters[automatic, FORCE_SCALE] / reference
    if quantity == "strength":
        model.actuator_gainprm[muscles, PEAK_FORCE] *= factors[muscles]
        model.actuator_gainprm[~muscles] *= factors[~muscles, None]
        model.actuator_biasprm[~muscles] *= factors[~muscles, None]
    elif quantity == "mass":
        model.body_mass *= factors
        model.body_inertia *= factors[:, None]
        mujoco.mj_setConst(model, mujoco.MjData(model))
    else:
        model.dof_damping *= factors[model.dof_jntid]
    return model
