"""Reads OpenSim's XML, whether a model or a tool's settings, without OpenSim."""

import xml.etree.ElementTree as ET
from pathlib import Path

from mjx_envs.bodies.mjcf import MAX_NESTING, MAX_XML_BYTES, without_comments
from mjx_envs.core.errors import MotorloopError


def read_document(path: Path) -> ET.Element:
    if path.stat().st_size > MAX_XML_BYTES:
        raise MotorloopError(f"is over {MAX_XML_BYTES >> 20} MiB.")
    # OpenSim writes `--` in comments and `::` in tags, which XML forbids.
    text = without_comments(path.read_bytes()).replace(b"::", b"__")
    try:
        root = ET.fromstring(text.decode("utf-8-sig", errors="replace").lstrip())
    except ET.ParseError as error:
        raise MotorloopError(f"is not well-formed XML in UTF-8: {error}.") from None
    level = [root]
    for _ in range(MAX_NESTING):
        level = [child for parent in level for child in parent]
    if level:
        raise MotorloopError(f"has elements that nest more than {MAX_NESTING} deep.")
    return root
