"""An .osim model at a subject's size: from the cache, or else from OpenSim's Scale tool."""

import base64
import hashlib
import json
import tempfile
import xml.etree.ElementTree as ET
import zlib
from collections.abc import Callable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

from mjx_envs.bodies.mjcf import MAX_XML_BYTES
from mjx_envs.bodies.model import LoadedModel
from mjx_envs.bodies.osim.document import add
from mjx_envs.bodies.osim.importing import cached, from_opensim, identity
from mjx_envs.core.errors import MotorloopError

SCALED_MODEL, SCALE_SET, SETUP = "scaled.osim", "scale_set.xml", "setup.xml"
WITHOUT_SETUP = "motorloop_measures"  # the name of a tool whose measurements are still to be chosen
TEXT_NAME = "motorloop_scaled"


class Scaled(NamedTuple):
    files: dict[str, str]  # as OpenSim wrote them, by name
    factors: dict[str, list[float]]  # along each body's x, y and z
    mass: float
    # In the static pose, before the markers were moved: the RMS, the largest, and whose that is.
    error: tuple[float, float, str] | None
    pairs: dict[str, tuple[str, str]]  # the markers that we chose, for each body
    unmeasured: list[str]  # the measurements that lacked a marker


def scaled(generic: Path, setup: ET.Element, inputs: Mapping[str, bytes]) -> Scaled:
    """`setup` has an empty <model_file>, and names no file but the `inputs`."""
    digest = hashlib.sha256(identity(generic).encode() + ET.tostring(setup))
    for content in inputs.values():
        digest.update(hashlib.sha256(content).digest())

    def run() -> bytes:
        whole = deepcopy(setup)
        whole.findall(".//model_file")[0].text = str(generic.resolve())
        with tempfile.TemporaryDirectory() as folder:
            for name, content in {**inputs, SETUP: ET.tostring(whole, "utf-8")}.items():
                Path(folder, name).write_bytes(content)
            return from_opensim(generic, "scale_tool:scale", Path(folder, SETUP))

    return Scaled(**json.loads(cached(digest.hexdigest()[:32], run)))


def load_scaled(generic: Path, result: Scaled, load: Callable[[Path], LoadedModel]) -> LoadedModel:
    """OpenSim's own files travel inside the model, so that a run can give them back."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, generic.name)
        path.write_text(result.files[SCALED_MODEL], encoding="utf-8")
        try:
            loaded = load(path)
        except MotorloopError as error:
            raise MotorloopError(str(error).replace(str(path), str(generic))) from error
    root, packed = loaded.document(), zlib.compress(json.dumps(result.files).encode())
    add(root.findall("custom")[0], "text", name=TEXT_NAME, data=base64.b64encode(packed).decode())
    return loaded.recompiled(root)


def files_of_scaling(loaded: LoadedModel) -> dict[str, str]:
    """The scaled .osim and its scale set, by name; none if Motorloop did not scale the model."""
    text = loaded.document().find(f"custom/text[@name='{TEXT_NAME}']")
    if text is None:
        return {}
    try:
        packed = base64.b64decode(text.attrib["data"])
        files = json.loads(zlib.decompressobj().decompress(packed, 2 * MAX_XML_BYTES))
        return {name: str(files[name]) for name in (SCALED_MODEL, SCALE_SET) if name in files}
    except (ValueError, TypeError, zlib.error) as error:
        raise MotorloopError(f"the model's text '{TEXT_NAME}' is damaged: {error}.") from error
