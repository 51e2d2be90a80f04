"""Holds joints still with MuJoCo's own equalities, so that every engine and IK obey them."""

import xml.etree.ElementTree as ET
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import mujoco
import numpy as np

from mjx_envs.bodies.couplings import enabled, ordered_couplings
from mjx_envs.bodies.effort import moment_arms
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.model import LoadedModel
from mjx_envs.bodies.points import names
from mjx_envs.bodies.prescribed_joints import prescribed_joints
from mjx_envs.bodies.shown import Shown
from mjx_envs.core.errors import MotorloopError, unknown_name

# The stiffest that MuJoCo allows: its highest impedance, and a time constant of two steps.
IMPEDANCE, STEPS_TO_SETTLE = "0.9999 0.9999 0.001 0.5 2", 2
LOCKABLE = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)
SAMPLED_POSES = 8
LEAST_MOMENT_ARM = 1e-9  # m


def with_locks(
    loaded: LoadedModel, patterns: Sequence[str], pose: Sequence[float] | None = None
) -> LoadedModel:
    """The joints that match stay as they are in `pose`, or else in the model's own."""
    if not patterns:
        return loaded
    model, root = loaded.model, loaded.document()
    joints = _to_hold(model, matching(model, patterns))
    if not joints:
        return loaded
    shown = Shown(model)
    if pose is not None and len(pose) != (size := len(shown.qpos_names)):
        raise MotorloopError(f"the initial pose has {len(pose)} values, and not {size}.")
    held = model.qpos0 if pose is None else shown.whole_pose(pose)
    equalities = ET.SubElement(root, "equality")
    for joint in joints:
        address = model.jnt_qposadr[joint]
        value = held[address]
        if model.jnt_limited[joint]:
            value = np.clip(value, *model.jnt_range[joint])
        ET.SubElement(
            equalities,
            "joint",
            joint1=model.joint(joint).name,
            polycoef=f"{float(value - model.qpos0[address])!r} 0 0 0 0",
            solref=f"{STEPS_TO_SETTLE * model.opt.timestep} 1",
            solimp=IMPEDANCE,
            active="true",
        )
    _keep_length_ranges(model, root)
    locked = loaded.recompiled(root)
    if not np.allclose(locked.model.actuator_lengthrange, model.actuator_lengthrange):
        raise MotorloopError(
            "locks would change the length ranges that MuJoCo finds for the muscles of an attached "
            'or replicated model. Give each of those a lengthrange="SHORTEST LONGEST".'
        )
    return replace(locked, notices=(*loaded.notices, _notice(locked.model, joints)))


def idle_actuators(model: mujoco.MjModel) -> np.ndarray:
    """[nu]: those with no moment arm about any joint that they can move, in any of a few poses."""
    linkage, data, rng = Linkage(model, []), mujoco.MjData(model), np.random.default_rng(0)
    idle = np.ones(model.nu, bool)
    for _ in range(SAMPLED_POSES):
        data.qpos = linkage.random_pose(rng)
        mujoco.mj_fwdPosition(model, data)
        arms = linkage.independent(data.qpos, moment_arms(model, data))
        idle &= np.abs(arms[:, ~prescribed_joints(model)[linkage.joints]]).max(1) < LEAST_MOMENT_ARM
    return idle


def matching(model: mujoco.MjModel, patterns: Sequence[str]) -> set[int]:
    """A joint's exact name means that joint alone. Otherwise letter case does not matter."""
    shown, found = Shown(model), set()
    known = shown.names
    for pattern in map(str.strip, patterns):
        alike = [i for i, name in enumerate(known) if fnmatchcase(name.lower(), pattern.lower())]
        if not (alike or pattern in known):
            if "," in pattern:
                raise MotorloopError(
                    f"no joint is called '{pattern}'. Write a list as [{pattern}]."
                )
            raise MotorloopError(unknown_name("joint", pattern, known))
        found.update([known.index(pattern)] if pattern in known else alike)
    return set(shown.joints[sorted(found)].tolist())


def _to_hold(model: mujoco.MjModel, wanted: set[int]) -> list[int]:
    """Without those that the model's own equalities then hold."""
    if not enabled(model, "EQUALITY"):
        raise MotorloopError("locks are equalities, which this model's <flag> disables.")
    known = names(model, mujoco.mjtObj.mjOBJ_JOINT)
    leaders: dict[int, int | None] = {}  # at the head of each follower's chain; None if locked
    for follower, leader, _ in ordered_couplings(model):
        leaders[follower] = None if leader is None else leaders.get(leader, leader)
    for joint in sorted(wanted):
        if (leader := leaders.get(joint)) is not None and leader not in wanted:
            raise MotorloopError(
                f"'{known[joint]}' is coupled to '{known[leader]}', and cannot stay put while "
                f"that moves. Lock '{known[leader]}', or leave '{known[joint]}' out."
            )
        if model.jnt_type[joint] not in LOCKABLE:
            raise MotorloopError(
                f"'{known[joint]}' is a ball or free joint, and only hinges and slides can be "
                "locked. To fix its body to its parent, delete the joint from the model."
            )
        if not model.joint(joint).name:
            raise MotorloopError(f"'{known[joint]}' needs a name in the model's file.")
    if len(wanted | leaders.keys()) == model.njnt:
        raise MotorloopError("no joint would be left to move.")
    return sorted(wanted - leaders.keys())


def _keep_length_ranges(model: mujoco.MjModel, root: ET.Element) -> None:
    """MuJoCo finds a range by pulling on the muscle, so a lock would shrink it."""
    elements = root.findall("actuator/*")
    for index, element in enumerate(elements):
        named = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_ACTUATOR, element.get("name", ""))
        found = index if len(elements) == model.nu else named
        if found >= 0 and np.ptp(model.actuator_lengthrange[found]):
            shortest, longest = model.actuator_lengthrange[found].tolist()
            element.set("lengthrange", f"{shortest!r} {longest!r}")
    for search in root.iterfind("compiler/lengthrange"):
        search.set("useexisting", "true")


def _notice(model: mujoco.MjModel, joints: Sequence[int]) -> str:
    notice = f"These joints are locked: {', '.join(model.joint(j).name for j in joints)}."
    idle = np.array(names(model, mujoco.mjtObj.mjOBJ_ACTUATOR))[idle_actuators(model)]
    if idle.size:
        notice += f" These muscles keep their commands, but move nothing: {', '.join(idle)}."
    return notice
