"""Joints that follow a recording. A model lists them, and every back end makes them heavy.

With a huge armature, the force armature × acceleration moves a joint as wanted, whatever else
acts on it, and the rest of the body feels that motion as it would any other.
"""

import mujoco
import numpy as np

LIST_NAME = "prescribed_joints"  # of the <numeric> that holds their indices
# Over the model's largest inertia. MuJoCo takes a force above 1e10 for a sign of divergence.
ARMATURE_RATIO = 1e4


def prescribed_joints(model: mujoco.MjModel) -> np.ndarray:
    """[njnt], true for those that are."""
    is_listed = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_NUMERIC, LIST_NAME) >= 0
    return np.isin(np.arange(model.njnt), model.numeric(LIST_NAME).data if is_listed else [])


def prescribed_dofs(model: mujoco.MjModel) -> np.ndarray:
    """[nv]."""
    return prescribed_joints(model)[model.dof_jntid]


def prescribed_coordinates(model: mujoco.MjModel) -> np.ndarray:
    """[nq]."""
    return np.repeat(prescribed_joints(model), np.diff(model.jnt_qposadr, append=model.nq))


def carried_bodies(model: mujoco.MjModel) -> np.ndarray:
    """[nbody]: those that prescribed joints move, and no other joint does."""
    above = np.zeros((model.nbody, 2), bool)  # another joint, and a prescribed one
    above[model.jnt_bodyid, prescribed_joints(model).astype(int)] = True
    for body, parent in enumerate(model.body_parentid):
        above[body] |= above[parent]
    return above[:, 1] & ~above[:, 0]


def added_armature(model: mujoco.MjModel) -> np.ndarray:
    """[nv]."""
    return prescribed_dofs(model) * ARMATURE_RATIO * model.dof_M0.max(initial=0)


def with_heavy_joints(model: mujoco.MjModel) -> mujoco.MjModel:
    """As it is stepped.

    What MuJoCo derived from the inertia stays as it was: muscles' forces and length ranges, the
    softness of constraints, and the solver's tolerance.
    """
    if not (armature := added_armature(model)).any():
        return model
    heavy = model.__copy__()
    heavy.dof_armature += armature
    heavy.dof_M0 += armature
    heavy.jnt_limited[prescribed_joints(model)] = False
    return heavy
