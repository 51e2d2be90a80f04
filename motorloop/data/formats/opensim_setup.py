"""The XML in which OpenSim's tools keep their settings, read without OpenSim."""

import math
import xml.etree.ElementTree as ET
from pathlib import Path
from typing import NamedTuple

from mjx_envs.bodies.osim.reading import read_document
from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.text import to_number
from motorloop.data.formats.external_loads import is_word, located, text_of


class Tasks(NamedTuple):
    """Those of inverse kinematics that are switched on."""

    weights: dict[str, float]  # of the markers
    coordinates: list[str]


def part_of(root: ET.Element, tag: str) -> ET.Element:
    if (found := next(root.iter(tag), None)) is None:
        raise MotorloopError(f"holds no <{tag}>.")
    return found


def read_tasks(path: Path) -> Tasks:
    """From a setup file of the IK tool, or a file of its tasks alone."""
    tasks = part_of(read_document(path), "IKTaskSet")
    if named := tasks.get("file"):
        tasks = part_of(read_document(located(named, path.parent, "IKTaskSet")[0]), "IKTaskSet")

    def weights(tag: str) -> dict[str, float]:
        found = {}
        for task in (task for task in tasks.iter(tag) if not is_word(task, "apply", "false")):
            name, written = task.get("name", "").strip(), text_of(task, "weight")
            weight = to_number(written or "0")  # OpenSim's default
            if weight is None or not 0 <= weight < math.inf:
                raise MotorloopError(f"the weight of '{name}' is '{written:.60}'.")
            found[name] = weight
        return {name: weight for name, weight in found.items() if weight}

    if not (markers := weights("IKMarkerTask")):
        raise MotorloopError("gives no marker a weight.")
    return Tasks(markers, list(weights("IKCoordinateTask")))
