"""Which models the specialised step accepts: every kind and flag must be on a list here."""

from collections.abc import Iterator

import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.physics.fused.clearance import possible_contacts
from mjx_envs.physics.fused.constraints import active_equalities, limited_joints, limited_tendons
from mjx_envs.physics.fused.contacts import is_supported
from mjx_envs.physics.fused.skeleton import BALL, FREE, Skeleton
from mjx_envs.physics.general import word

# The code of a step grows with the cube of a chain's length. MyoFullBody has 128 and 43.
MOST_FREEDOMS, LONGEST_CHAIN = 512, 128

INTEGRATORS = {"euler", "rk4", "implicitfast"}
SCALAR_JOINTS = {"hinge", "slide"}
TENDON_PARTS = {"joint", "pulley", "site", "sphere", "cylinder"}

# Field: what users call it, its enumeration, and the values that are implemented.
ACTUATOR_KINDS = {
    "trntype": ("transmission", mujoco.mjtTrn, {"joint", "jointinparent", "tendon"}),
    "dyntype": ("dyntype", mujoco.mjtDyn, {"none", "filter", "muscle"}),
    "gaintype": ("gaintype", mujoco.mjtGain, {"fixed", "muscle"}),
    "biastype": ("biastype", mujoco.mjtBias, {"none", "affine", "muscle"}),
}

# Flags that are implemented, or that cannot change the motion of an accepted model.
MAY_BE_DISABLED = {
    *("constraint", "equality", "limit", "contact", "gravity", "filterparent", "refsafe"),
    *("eulerdamp", "frictionloss", "warmstart", "sensor", "midphase", "autoreset"),
    *("nativeccd", "island", "multiccd"),
}
MAY_BE_ENABLED = {"energy", "fwdinv", "invdiscrete"}

# Per kind of element, the fields that must be zero. Some exist only in newer MuJoCo.
MUST_BE_ZERO = {
    "body": {"body_gravcomp": "gravity compensation"},
    "joint": {
        "dof_frictionloss": "friction loss",
        "dof_dampingpoly": "polynomial damping",
        "jnt_stiffnesspoly": "polynomial stiffness",
        "jnt_springyield": "a spring that yields",
        "jnt_actfrclimited": "a limit on its total actuator force",
    },
    "tendon": {
        "tendon_stiffness": "stiffness",
        "tendon_stiffnesspoly": "polynomial stiffness",
        "tendon_damping": "damping",
        "tendon_dampingpoly": "polynomial damping",
        "tendon_armature": "armature",
        "tendon_frictionloss": "friction loss",
        "tendon_capnum": "capstan friction",
        "tendon_actfrclimited": "a limit on its total actuator force",
    },
    "actuator": {
        "actuator_delay": "a delay",
        "actuator_actearly": "actearly",
        "actuator_damping": "damping",
        "actuator_dampingpoly": "polynomial damping",
        "actuator_armature": "armature",
    },
}


def declined(model: mujoco.MjModel) -> list[str]:
    """Each feature of `model` that the specialised step lacks; empty if it is accepted."""
    reasons = [*_options(model), *_joints(model), *_tendons(model)]
    reasons += [] if anatomy_of(model) else _actuators(model)
    reasons += _other_elements(model)
    if model.nv > MOST_FREEDOMS or model.M_rownnz.max(initial=0) > LONGEST_CHAIN:
        limits = f"{MOST_FREEDOMS} degrees of freedom, or {LONGEST_CHAIN} in one chain"
        reasons.append(f"the model has more than {limits}")
    elif model.nv:
        reasons += _contacts(model, Skeleton(model))
    return list(dict.fromkeys(reasons))


def _options(model: mujoco.MjModel) -> Iterator[str]:
    option = model.opt
    if (integrator := word(mujoco.mjtIntegrator, option.integrator)) not in INTEGRATORS:
        yield f"the integrator is '{integrator}'"
    if option.density or option.viscosity:
        yield "the medium has density or viscosity (fluid forces)"
    for state, bits, kinds, allowed in (
        ("disabled", option.disableflags, mujoco.mjtDisableBit, MAY_BE_DISABLED),
        ("enabled", option.enableflags, mujoco.mjtEnableBit, MAY_BE_ENABLED),
    ):
        for bit in range(bits.bit_length()):
            if bits >> bit & 1 and (flag := word(kinds, 1 << bit)) not in allowed:
                yield f"the flag '{flag}' is {state}"


def _joints(model: mujoco.MjModel) -> Iterator[str]:
    if not model.njnt:
        yield "the model has no joints"
    if word(mujoco.mjtIntegrator, model.opt.integrator) == "implicitfast":
        # MuJoCo takes the gyroscopic force of such a body implicitly too.
        is_alone = np.bincount(model.dof_treeid)[model.dof_treeid[model.jnt_dofadr]] == 6
        for joint in np.flatnonzero(is_alone & (model.jnt_type == FREE)).tolist():
            yield f"{_named(model, 'joint', joint)} frees a single rigid body under implicitfast"
    overlapping = limited_joints(model) & (2 * model.jnt_margin > np.diff(model.jnt_range)[:, 0])
    for joint in np.flatnonzero(overlapping & (model.jnt_type != BALL)).tolist():
        yield f"{_named(model, 'joint', joint)} has a margin of more than half its range"


def _tendons(model: mujoco.MjModel) -> Iterator[str]:
    overlapping = 2 * model.tendon_margin > np.diff(model.tendon_range)[:, 0]
    for tendon in np.flatnonzero(limited_tendons(model) & overlapping).tolist():
        yield f"{_named(model, 'tendon', tendon)} has a margin of more than half its range"
    for tendon, first in enumerate(model.tendon_adr):
        path = model.wrap_type[first : first + model.tendon_num[tendon]]
        parts = [word(mujoco.mjtWrap, part) for part in path]
        for part in sorted(set(parts) - TENDON_PARTS):
            yield f"{_named(model, 'tendon', tendon)} has a {part}"
        is_geom = np.isin(parts, ["sphere", "cylinder"])
        if (is_geom[1:] & is_geom[:-1]).any():
            yield f"{_named(model, 'tendon', tendon)} wraps two geoms with no site between them"


def _actuators(model: mujoco.MjModel) -> Iterator[str]:
    for actuator, group in enumerate(model.actuator_group.tolist()):
        name = _named(model, "actuator", actuator)
        for field, (label, kinds, allowed) in ACTUATOR_KINDS.items():
            if (kind := word(kinds, getattr(model, f"actuator_{field}")[actuator])) not in allowed:
                yield f"{name} has {label} '{kind}'"
        if word(mujoco.mjtTrn, model.actuator_trntype[actuator]).startswith("joint"):
            kind = word(mujoco.mjtJoint, model.jnt_type[model.actuator_trnid[actuator, 0]])
            if kind not in SCALAR_JOINTS:
                yield f"{name} drives a {kind} joint"
        if model.actuator_ctrlnum[actuator] != 1 or model.actuator_outnum[actuator] != 1:
            yield f"{name} does not have exactly one control and one force"
        if model.actuator_actnum[actuator] > 1:
            yield f"{name} has several activations"
        if group >= 0 and model.opt.disableactuator >> group & 1:
            yield f"{name} is in a disabled group"


def _other_elements(model: mujoco.MjModel) -> Iterator[str]:
    for element, fields in MUST_BE_ZERO.items():
        for field, feature in fields.items():
            for index in np.nonzero(getattr(model, field, [0]))[0]:
                owner = model.dof_jntid[index] if field.startswith("dof_") else index
                yield f"{_named(model, element, int(owner))} has {feature}"
    for equality in np.flatnonzero(active_equalities(model)).tolist():
        if (kind := word(mujoco.mjtEq, model.eq_type[equality])) != "joint":
            yield f"{_named(model, 'equality', equality)} is an active {kind} constraint"
    for flex in range(model.nflex):
        yield f"{_named(model, 'flex', flex)} is deformable"
    for plugin in range(model.nplugin):
        yield f"{_named(model, 'plugin', plugin)} runs its own code"


def _contacts(model: mujoco.MjModel, skeleton: Skeleton) -> Iterator[str]:
    def geom(index: int) -> str:
        owner = f" of {_named(model, 'body', model.geom_bodyid[index])}"
        return _named(model, "geom", index) + ("" if model.geom(index).name else owner)

    pairs = possible_contacts(model, skeleton)
    for first, second in pairs:
        if not is_supported(model, skeleton, (first, second)):
            yield f"{geom(first)} may make contact with {geom(second)}"
    if not pairs:
        return
    if word(mujoco.mjtCone, model.opt.cone) != "pyramidal":
        yield "contacts have elliptic friction cones"
    if model.opt.noslip_iterations:
        yield "contacts use the noslip solver"
    for index in np.unique(pairs).tolist():
        if model.geom_adhesion[index]:
            yield f"{geom(index)} has adhesion"
        if model.geom_surfacevel[index].any():
            yield f"{geom(index)} has a surface velocity"
    for pair in np.flatnonzero(model.pair_adhesion).tolist():
        yield f"{_named(model, 'pair', pair)} has adhesion"


def _named(model: mujoco.MjModel, element: str, index: int) -> str:
    name = mujoco.mj_id2name(model, getattr(mujoco.mjtObj, f"mjOBJ_{element.upper()}"), index)
    return f"{element} '{name}'" if name else f"{element} number {index}"
