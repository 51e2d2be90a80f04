"""Pieces of the MJCF that an OpenSim model becomes."""

import json
import xml.etree.ElementTree as ET
from typing import Any

import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import TEXT_NAME, Sphere

SPHERE_COLOUR, FLOOR_COLOUR = "0.3 0.6 0.8 1", "0.55 0.57 0.6 1"


def add(parent: ET.Element, tag: str, /, **attributes: Any) -> ET.Element:
    """Numbers are written in full."""
    words = {
        key: x if isinstance(x, str) else " ".join(map(repr, np.ravel(x).tolist()))
        for key, x in attributes.items()
    }
    return ET.SubElement(parent, tag, words)


def quaternion(rotation: np.ndarray) -> np.ndarray:
    found = np.empty(4)
    mujoco.mju_mat2Quat(found, rotation.ravel())
    return found


def read_anatomy(root: ET.Element) -> dict[str, Any]:
    return json.loads(_text(root).attrib["data"])


def write_anatomy(root: ET.Element, anatomy: dict[str, Any]) -> None:
    text = json.dumps(anatomy, default=lambda x: x.tolist(), separators=(",", ":"))
    _text(root).set("data", text)


def draw_spheres(root: ET.Element, spheres: list[Sphere]) -> None:
    """With their floor. The geoms are only for pictures."""
    (world,), bodies = root.findall("worldbody"), {b.get("name"): b for b in root.iter("body")}
    for sphere in spheres:
        add(bodies[sphere.body], "geom", pos=sphere.centre, size=sphere.radius, rgba=SPHERE_COLOUR)
        if world.find("geom[@type='plane']") is None:
            place = {"pos": np.multiply(sphere.normal, sphere.level), "zaxis": sphere.normal}
            add(world, "geom", type="plane", size=(0, 0, 1), rgba=FLOOR_COLOUR, **place)


def _text(root: ET.Element) -> ET.Element:
    found = root.find(f"custom/text[@name='{TEXT_NAME}']")
    return add(add(root, "custom"), "text", name=TEXT_NAME) if found is None else found
