"""Loads a user's model, repairing it in memory, and saves a copy that stands alone."""

import re
import warnings
import xml.etree.ElementTree as ET
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import mujoco

from mjx_envs.bodies.length_ranges import remedy
from mjx_envs.bodies.missing_assets import do_without
from mjx_envs.bodies.mjcf import Bundle, serialise
from mjx_envs.bodies.osim.importing import SUFFIX, imported
from mjx_envs.core.errors import MotorloopError

if TYPE_CHECKING:
    from mjx_envs.bodies.points import Point

MODEL_FILE = "model.xml"


@dataclass(frozen=True)
class LoadedModel:
    model: mujoco.MjModel
    notices: tuple[str, ...]
    files: Mapping[str, bytes] = field(repr=False)  # exactly what `model` was compiled from

    def save(self, folder: Path) -> None:
        """Write `folder/model.xml` and every file that it needs."""
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

    def with_sites(self, sites: Mapping[str, "Point"]) -> "LoadedModel":
        """The same model, and a site at each point."""
        if not sites:
            return self
        root = self.document()
        written = [root.findall("worldbody")[0], *root.iterfind("worldbody//body")]
        for name, point in sites.items():
            body = self.model.body(point.body).name
            named = [element for element in written if element.get("name") == body]
            if not named and len(written) != self.model.nbody:
                raise MotorloopError(
                    f"'{name}' cannot be attached to the body '{body}', which the model generates "
                    "or takes from another. Add a site there, and attach the marker to that."
                )
            position = " ".join(map(repr, map(float, point.offset)))
            ET.SubElement((named or written[point.body :])[0], "site", name=name, pos=position)
        return self.recompiled(root)

    def with_timestep(self, seconds: float | None) -> "LoadedModel":
        """The same model with another timestep, which a saved copy keeps; None keeps its own."""
        if seconds is None:
            return self
        root = self.document()
        for option in root.findall("option") or [ET.SubElement(root, "option")]:
            option.set("timestep", repr(seconds))
        return self.recompiled(root)

    def document(self) -> ET.Element:
        """A copy of the XML, to edit and give to `recompiled`."""
        return ET.fromstring(self.files[MODEL_FILE])

    def recompiled(self, root: ET.Element) -> "LoadedModel":
        xml = serialise(root)
        assets = {name: content for name, content in self.files.items() if name != MODEL_FILE}
        with warnings.catch_warnings(action="ignore"):  # they are among the notices already
            model = _compile(Path(MODEL_FILE), xml, assets)
        return replace(self, model=model, files={**assets, MODEL_FILE: xml.encode()})


def load_model(path: Path, *, contacts: bool = True, degroote: bool = False) -> LoadedModel:
    """Compile the MJCF or .osim at `path`, which is never written to. A repair leaves a notice.

    With `degroote`, OpenSim first replaces the muscles of an .osim with De Groote's.
    """
    disable_log_file()
    bundle = Bundle()
    try:
        if not path.is_file():
            raise MotorloopError(f"the model file {path} does not exist or is not a file.")
        root, notices = imported(path, degroote) if is_opensim(path) else (bundle.gather(path), [])
    except OSError as error:
        raise MotorloopError(f"cannot read the model {path}: {error}.") from error
    notices += _relocation_notices(bundle.relocated) + _migrate_collision_option(root)
    if not contacts:
        _disable_contacts(root)
    notices += do_without(bundle, root, partial(_compile, path))
    xml = serialise(root)
    with warnings.catch_warnings(record=True) as compiler_warnings:
        warnings.simplefilter("always")
        model = _compile(path, xml, bundle.files)
    notices += [f"MuJoCo warns: {warning.message}" for warning in compiler_warnings]
    if model.nu == 0:
        raise MotorloopError(f"{path} has no actuators, so there is nothing to control.")
    return LoadedModel(
        model,
        tuple(f"{path.name}: {notice}" for notice in notices),
        {**bundle.files, MODEL_FILE: xml.encode()},
    )


def is_opensim(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def disable_log_file() -> None:
    """Stop MuJoCo from appending its warnings to MUJOCO_LOG.TXT in the working folder."""
    config = mujoco.MjLogConfig.get()
    config.logto_file = False
    config.set()


@contextmanager
def console_off() -> Iterator[None]:
    """Hides the warnings that MuJoCo prints, where they are expected."""
    before, quiet = mujoco.MjLogConfig.get(), mujoco.MjLogConfig.get()
    quiet.logto_console = False
    quiet.set()
    try:
        yield
    finally:
        before.set()


def _compile(path: Path, xml: str, files: Mapping[str, bytes]) -> mujoco.MjModel:
    try:
        return mujoco.MjModel.from_xml_string(xml, files)
    except (ValueError, mujoco.FatalError) as error:
        # MuJoCo counts lines in the gathered document, which the user has never seen.
        lines = dict(enumerate(xml.splitlines(), start=1))
        cause = re.sub(
            r"\bline (\d+)",
            lambda line: f"at {lines.get(int(line[1]), line[0]).strip()[:200]}",
            " ".join(str(error).split()),
        )
        raise MotorloopError(
            f"MuJoCo cannot load {path}: {cause}{remedy(cause, xml, files)}"
        ) from error


def _relocation_notices(relocated: Mapping[str, Path]) -> list[str]:
    if not relocated:
        return []
    folders = ", ".join(sorted({str(found.parent) for found in relocated.values()}))
    return [
        f"{len(relocated)} absolute path(s), such as {next(iter(relocated))}, do not exist on "
        f"this machine; using the files of the same names in {folders}."
    ]


def _migrate_collision_option(root: ET.Element) -> list[str]:
    """MuJoCo 3 dropped `<option collision>`; say the same in today's terms."""
    modes = [option.attrib.pop("collision") for option in root.findall("option[@collision]")]
    if not modes:
        return []
    if modes[-1] == "predefined":
        for geom in root.iter("geom"):
            if "geom" not in geom.attrib:  # a tendon's wrap has the same tag
                geom.attrib.update(contype="0", conaffinity="0")
        effect = "contype and conaffinity were zeroed, so only the listed pairs collide"
    elif modes[-1] == "dynamic":
        for contact in root.findall("contact"):
            contact[:] = [child for child in contact if child.tag != "pair"]
        effect = "the listed contact pairs, which it turned off, were removed"
    else:
        effect = "all contacts are on"
    return [f'the obsolete <option collision="{modes[-1]}"> was dropped; {effect}.']


def _disable_contacts(root: ET.Element) -> None:
    flags = root.findall("option/flag") or [ET.SubElement(ET.SubElement(root, "option"), "flag")]
    for flag in flags:
        flag.set("contact", "disable")
