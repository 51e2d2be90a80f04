"""Lists in a model the joints that are to follow the recording."""

import xml.etree.ElementTree as ET
from collections.abc import Sequence
from dataclasses import replace

import mujoco
import numpy as np

from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.locks import idle_actuators, matching
from mjx_envs.bodies.model import LoadedModel
from mjx_envs.bodies.points import names
from mjx_envs.bodies.prescribed_joints import LIST_NAME, prescribed_joints
from mjx_envs.core.errors import MotorloopError


def with_prescribed(
    loaded: LoadedModel, patterns: Sequence[str], locked: Sequence[str] = ()
) -> LoadedModel:
    """Only the joints that match, even if the model is a run's copy and lists others."""
    if not patterns and not prescribed_joints(loaded.model).any():
        return loaded
    root, notices = loaded.document(), loaded.notices
    for custom in root.findall("custom"):
        custom[:] = [entry for entry in custom if entry.get("name") != LIST_NAME]
    if patterns:
        joints = _chosen(loaded.model, patterns, locked)
        indices = " ".join(map(str, joints))
        ET.SubElement(ET.SubElement(root, "custom"), "numeric", name=LIST_NAME, data=indices)
        known = names(loaded.model, mujoco.mjtObj.mjOBJ_JOINT)
        notices += (f"These joints are prescribed: {', '.join(known[j] for j in joints)}.",)
    made = loaded.recompiled(root)
    if patterns and (idle := _newly_idle(loaded.model, made.model)).any():
        listed = ", ".join(np.array(names(made.model, mujoco.mjtObj.mjOBJ_ACTUATOR))[idle])
        notices += (
            f"These actuators then move nothing, so their activity is no result: {listed}.",
        )
    return replace(made, notices=notices)


def _newly_idle(before: mujoco.MjModel, after: mujoco.MjModel) -> np.ndarray:
    """Sampling poses is slow, so `before` is sampled only if it can matter."""
    idle = idle_actuators(after)
    return idle & ~idle_actuators(before) if idle.any() else idle


def _chosen(model: mujoco.MjModel, patterns: Sequence[str], locked: Sequence[str]) -> list[int]:
    """Without those that the model's own equalities move or hold."""
    known, wanted = names(model, mujoco.mjtObj.mjOBJ_JOINT), matching(model, patterns)
    if both := wanted & matching(model, locked):
        raise MotorloopError(
            f"'{known[min(both)]}' is in model.lock too, and cannot both stay put and follow the "
            "recording."
        )
    independent = set(Linkage(model, []).joints.tolist())
    for pattern in patterns:
        if not matching(model, [pattern]) & independent:
            raise MotorloopError(
                f"the model locks '{pattern}', or couples it to another joint, so leave it out. A "
                "coupled joint is prescribed by prescribing the one that it follows."
            )
    if independent <= wanted:
        raise MotorloopError("no joint would be left for the muscles to move.")
    return sorted(wanted & independent)
