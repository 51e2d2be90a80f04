"""What MJX's JAX implementation lacks. It rejects some of this unnamed, and ignores the rest."""

from enum import IntEnum

import mujoco
import numpy as np
from mujoco import mjx
from mujoco.mjx._src import collision_driver

from mjx_envs.bodies.points import names
from mjx_envs.physics.general import describe, word

_OBJ = mujoco.mjtObj
_WITHOUT_MARGINS = {mujoco.mjtGeom.mjGEOM_MESH, mujoco.mjtGeom.mjGEOM_HFIELD}
# Except on a plane, MJX finds their contacts by ten steps of a rough search.
_ROUGH = {mujoco.mjtGeom.mjGEOM_ELLIPSOID, mujoco.mjtGeom.mjGEOM_CYLINDER}
WRAPPING = [int(mujoco.mjtWrap.mjWRAP_SPHERE), int(mujoco.mjtWrap.mjWRAP_CYLINDER)]
SAMPLED_POSES = 256


def unsupported(model: mujoco.MjModel) -> list[str]:
    """Each feature that MJX would refuse or silently leave out, with the elements that use it."""
    parts = (_options, _kinds, _ignored_attributes, _collisions, _wraps)
    return [words for part in parts for words in part(model)]


def side_sites_inside(model: mujoco.MjModel) -> np.ndarray:
    """[poses, wrapping geoms]: whether the side site is within the geom, which makes that a ring.

    The first pose is the model's own, and the rest are drawn from the joints' ranges.
    """
    wraps = np.isin(model.wrap_type, WRAPPING)
    geoms, sites = model.wrap_objid[wraps], np.round(model.wrap_prm[wraps]).astype(int)
    ranged = np.diff(model.jnt_range)[:, 0] > 0
    ranged &= model.jnt_type >= int(mujoco.mjtJoint.mjJNT_SLIDE)
    data, rng, inside = mujoco.MjData(model), np.random.default_rng(0), []
    for _ in range(SAMPLED_POSES if wraps.any() else 1):
        mujoco.mj_kinematics(model, data)
        distance = np.linalg.norm(data.site_xpos[sites] - data.geom_xpos[geoms], axis=1)
        inside.append((distance < model.geom_size[geoms, 0]) & (sites >= 0))
        data.qpos[model.jnt_qposadr[ranged]] = rng.uniform(*model.jnt_range[ranged].T)
    return np.array(inside)


def _wraps(model: mujoco.MjModel) -> list[str]:
    inside = side_sites_inside(model)
    crossed = model.wrap_objid[np.isin(model.wrap_type, WRAPPING)][inside.any(0) != inside.all(0)]
    feature = "a side site that moves into or out of its wrapping geom"
    return describe(model, _OBJ.mjOBJ_GEOM, np.isin(np.arange(model.ngeom), crossed), feature)


def _options(model: mujoco.MjModel) -> list[str]:
    option, found = model.opt, []
    if option.integrator not in set(mjx.IntegratorType):
        found.append(f"the {word(mujoco.mjtIntegrator, option.integrator)} integrator")
    if option.solver not in set(mjx.SolverType):
        found.append(f"the {word(mujoco.mjtSolver, option.solver)} solver")
    if option.noslip_iterations:
        found.append("noslip_iterations")
    in_fluid = option.density > 0 or option.viscosity > 0
    if in_fluid and option.integrator == mujoco.mjtIntegrator.mjINT_IMPLICITFAST:
        found.append("implicitfast in a fluid")
    if option.disableactuator:
        found.append("actuatorgroupdisable")
    if model.nplugin:
        found.append("plugins")
    return found


def _kinds(model: mujoco.MjModel) -> list[str]:
    tables: list[tuple[mujoco.mjtObj, str, np.ndarray, type[IntEnum], type]] = [
        (_OBJ.mjOBJ_ACTUATOR, "dyntype", model.actuator_dyntype, mjx.DynType, mujoco.mjtDyn),
        (_OBJ.mjOBJ_ACTUATOR, "gaintype", model.actuator_gaintype, mjx.GainType, mujoco.mjtGain),
        (_OBJ.mjOBJ_ACTUATOR, "biastype", model.actuator_biastype, mjx.BiasType, mujoco.mjtBias),
        (_OBJ.mjOBJ_ACTUATOR, "transmission", model.actuator_trntype, mjx.TrnType, mujoco.mjtTrn),
        (_OBJ.mjOBJ_EQUALITY, "equality type", model.eq_type, mjx.EqType, mujoco.mjtEq),
    ]
    return [
        words
        for objtype, label, kinds, supported, enum in tables
        for kind in sorted(set(kinds.tolist()) - set(supported))
        for words in describe(model, objtype, kinds == kind, f"the {word(enum, kind)} {label}")
    ]


def _ignored_attributes(model: mujoco.MjModel) -> list[str]:
    damped_joints = model.dof_jntid[model.dof_dampingpoly.any(axis=1)]
    in_fluid = model.opt.density > 0 or model.opt.viscosity > 0
    uses = [
        (_OBJ.mjOBJ_FLEX, np.ones(model.nflex), "deformable bodies"),
        (_OBJ.mjOBJ_ACTUATOR, model.actuator_actearly, "actearly"),
        (_OBJ.mjOBJ_ACTUATOR, model.actuator_armature, "actuator armature"),
        (_OBJ.mjOBJ_ACTUATOR, np.c_[model.actuator_damping, model.actuator_dampingpoly], "damping"),
        (_OBJ.mjOBJ_JOINT, model.jnt_stiffnesspoly, "polynomial stiffness"),
        (_OBJ.mjOBJ_JOINT, np.isin(np.arange(model.njnt), damped_joints), "polynomial damping"),
        (_OBJ.mjOBJ_TENDON, model.tendon_stiffnesspoly, "polynomial stiffness"),
        (_OBJ.mjOBJ_TENDON, model.tendon_dampingpoly, "polynomial damping"),
        (_OBJ.mjOBJ_GEOM, model.geom_fluid[:, 0] * in_fluid, "the ellipsoid fluid model"),
        (_OBJ.mjOBJ_GEOM, model.geom_surfacevel, "surfacevel"),
        (_OBJ.mjOBJ_GEOM, model.geom_adhesion, "adhesion"),
    ]
    for objtype, solimp, in_use in (
        (_OBJ.mjOBJ_JOINT, model.jnt_solimp, model.jnt_limited),
        (_OBJ.mjOBJ_TENDON, model.tendon_solimp_lim, model.tendon_limited),
        (_OBJ.mjOBJ_EQUALITY, model.eq_solimp, model.eq_active0),
        (_OBJ.mjOBJ_GEOM, model.geom_solimp, model.geom_contype | model.geom_conaffinity),
    ):
        uses.append((objtype, (solimp[:, 0] > solimp[:, 1]) * in_use, "a solimp that falls"))
    found = [words for use in uses for words in describe(model, *use)]
    return found + ["adhesion in contact pairs"] * bool(model.pair_adhesion.any())


def _collisions(model: mujoco.MjModel) -> list[str]:
    geoms = names(model, _OBJ.mjOBJ_GEOM)
    first_pair_of: dict[str, str] = {}
    for first, second, pair in collision_driver.geom_pairs(model):
        kinds = [mujoco.mjtGeom(model.geom_type[geom]) for geom in (first, second)]
        margin = model.pair_margin[pair] if pair >= 0 else model.geom_margin[[first, second]].sum()
        feature = f"{word(mujoco.mjtGeom, kinds[0])}-{word(mujoco.mjtGeom, kinds[1])} contacts"
        example = f"geoms '{geoms[first]}' and '{geoms[second]}'"
        if not collision_driver.has_collision_fn(*model.geom_type[[first, second]]):
            first_pair_of.setdefault(feature, example)
        elif _ROUGH.intersection(kinds) and kinds[0] != mujoco.mjtGeom.mjGEOM_PLANE:
            first_pair_of.setdefault(f"accurate {feature}", example)
        elif margin and _WITHOUT_MARGINS.intersection(kinds):
            first_pair_of.setdefault(f"a margin on {feature}", example)
    return [
        f"{feature} (such as {example}; turning contacts off avoids it)"
        for feature, example in first_pair_of.items()
    ]
