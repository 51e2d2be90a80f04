"""Whether a body hangs from the world by joints that would let it fall."""

from typing import NamedTuple

import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.bodies.effort import moment_arms
from mjx_envs.bodies.kinematics import Linkage, enabled
from mjx_envs.bodies.prescribed_joints import prescribed_dofs

WHOLE_BODY = 0.99  # of its mass; a joint that carries this much is at the root
LEAST_MOMENT_ARM = 1e-6


class Root(NamedTuple):
    """The joints between the world and a whole body, which no actuator or spring holds."""

    dofs: np.ndarray  # [nv] bool
    slides: np.ndarray  # indices of those that translate
    weight: float  # N
    up: np.ndarray  # [3]
    touches_world: bool  # whether contacts could bear it


def weight_of(model: mujoco.MjModel) -> float:
    """Of all that can move, in newtons."""
    has_gravity = not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_GRAVITY)
    mass = model.body_mass[model.body_weldid > 0].sum()
    return float(mass * np.linalg.norm(model.opt.gravity) * has_gravity)


def floating_root(model: mujoco.MjModel) -> Root | None:
    """Of the heaviest tree of bodies; None if that is held up by its joints or its actuators."""
    linkage = Linkage(model, [])
    if not (weight_of(model) and linkage.slides.any()) or model.body_gravcomp.any():
        return None
    data = mujoco.MjData(model)
    data.qpos = linkage.posture
    mujoco.mj_fwdPosition(model, data)
    carried = model.body_subtreemass[model.dof_bodyid]
    tree = model.dof_treeid[carried.argmax()]
    is_idle = np.abs(moment_arms(model, data)).max(0, initial=0) < LEAST_MOMENT_ARM
    dofs = (model.dof_treeid == tree) & (carried >= WHOLE_BODY * carried.max())
    is_idle &= model.jnt_stiffness[model.dof_jntid] == 0
    dofs &= np.isin(model.dof_jntid, linkage.joints) & (is_idle | prescribed_dofs(model))
    # A twist is a rotation and then a translation.
    slides = np.flatnonzero(dofs & ~data.cdof[:, :3].any(1))
    gravity = np.linalg.norm(model.opt.gravity)
    up = -model.opt.gravity / gravity
    if np.linalg.norm(data.cdof[slides, 3:] @ up) < 0.5:
        return None
    return Root(dofs, slides, float(carried.max() * gravity), up, _touches_world(model, tree))


def _touches_world(model: mujoco.MjModel, tree: int) -> bool:
    if not enabled(model, "CONTACT"):
        return False
    if (anatomy := anatomy_of(model)) is not None:
        return bool(anatomy.spheres)
    own = model.body_treeid[model.geom_bodyid] == tree
    fixed = model.body_weldid[model.geom_bodyid] == 0
    kind, affinity = model.geom_contype, model.geom_conaffinity
    return any(
        np.bitwise_or.reduce(kind[one]) & np.bitwise_or.reduce(affinity[other])
        or (one[model.pair_geom1] & other[model.pair_geom2]).any()
        for one, other in ((own, fixed), (fixed, own))
    )
