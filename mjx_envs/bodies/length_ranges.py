"""Says what to add to a model when MuJoCo cannot find the range of a muscle's length."""

import re
import warnings
import xml.etree.ElementTree as ET
from collections.abc import Mapping

import mujoco
import numpy as np

POSES = 5


def remedy(cause: str, xml: str, files: Mapping[str, bytes]) -> str:
    """Words to follow MuJoCo's `cause`; none if that is about something else."""
    if not (failed := re.search(r"lengthrange.* in actuator (\d+)", cause, re.IGNORECASE)):
        return ""
    root, actuator = ET.fromstring(xml), int(failed[1])
    ET.SubElement(ET.SubElement(root, "compiler"), "lengthrange", mode="none")
    try:
        with warnings.catch_warnings(action="ignore"):
            model = mujoco.MjModel.from_xml_string(ET.tostring(root, encoding="unicode"), files)
    except ValueError:
        return '. Give each joint a range="MIN MAX", or each muscle a lengthrange="MIN MAX".'
    muscle = f"the muscle '{model.actuator(actuator).name or actuator}'"
    own = 'a lengthrange="SHORTEST LONGEST"'
    joints = [f"'{model.joint(joint).name or joint}'" for joint in _unlimited(model, actuator)]
    if not joints:
        return f". MuJoCo could not find how far {muscle} stretches. Give it {own}."
    return (
        f". MuJoCo finds how far {muscle} stretches by pulling joints to their limits, and there "
        f'are none on {", ".join(joints)}. Add range="MIN MAX" and limited="true" there, or give '
        f"the muscle {own}."
    )


def _unlimited(model: mujoco.MjModel, actuator: int) -> list[int]:
    """The joints without limits that change its length, in any of a few poses."""
    data, rng, crossed = mujoco.MjData(model), np.random.default_rng(0), set()
    for _ in range(POSES):
        mujoco.mj_integratePos(model, data.qpos, rng.normal(0, 0.2, model.nv), 1.0)
        mujoco.mj_fwdPosition(model, data)
        entries = data.moment_rowadr[actuator] + np.arange(data.moment_rownnz[actuator])
        moving = entries[np.abs(data.actuator_moment[entries]) > 1e-9]
        crossed |= set(model.dof_jntid[data.moment_colind[moving]].tolist())
    return [joint for joint in sorted(crossed) if not model.jnt_limited[joint]]
