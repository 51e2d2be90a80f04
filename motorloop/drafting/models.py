"""Finds the models in a folder, and OpenSim's files about them, from their XML alone."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from mjx_envs.bodies.mjcf import MAX_XML_BYTES, Bundle
from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.format import HEAD_BYTES
from motorloop.drafting.draft import Draft
from motorloop.drafting.listing import names_of

MAX_XML_FILES = 40
BUILT_IN = "builtin:primate_arm"


class Model(NamedTuple):
    path: Path
    places: list[str]  # what a marker can follow
    bodies: list[str]
    joints: list[str]

    @property
    def is_opensim(self) -> bool:
        return self.path.suffix.lower() == ".osim"


class Scaling(NamedTuple):
    """A setup file of OpenSim's Scale tool, and the names of the files in it."""

    path: Path
    generic: set[str]
    scaled: set[str]
    static_trials: set[str]


class Documents(NamedTuple):
    models: list[Model]
    scalings: list[Scaling]
    loads: dict[Path, set[str]]  # each ExternalLoads file, and the name of its file of forces


def _names(root: ET.Element, *paths: str) -> list[str]:
    return [name for path in paths for e in root.iterfind(path) if (name := e.get("name"))]


def _files_in(root: ET.Element, path: str) -> set[str]:
    """By name alone, since these often give a folder on another machine."""
    return {PureWindowsPath((e.text or "").strip()).name for e in root.iterfind(path)}


def _add_mujoco(found: Documents, file: Path, path: Path) -> None:
    root = Bundle().gather(file)
    # One that lacks either is a piece for another model to include.
    if root.find("worldbody//body") is not None and root.find("actuator/*") is not None:
        bodies = _names(root, "worldbody//body")
        places = _names(root, "worldbody//site", "worldbody//body", "worldbody//geom")
        found.models.append(Model(path, places, bodies, _names(root, "worldbody//joint")))


def _add_opensim(found: Documents, file: Path, path: Path) -> None:
    if file.stat().st_size > MAX_XML_BYTES:
        raise MotorloopError(f"it is over {MAX_XML_BYTES >> 20} MiB.")
    # OpenSim writes `--` in comments and `::` in tags, which XML forbids.
    text = re.sub(rb"(?s)<!--.*?(?:-->|\Z)", b"", file.read_bytes()).replace(b"::", b"__")
    root = ET.fromstring(text)
    if path.suffix.lower() == ".osim":
        bodies, markers, joints = (
            _names(root, f".//{x}") for x in ("Body", "Marker", "Coordinate")
        )
        found.models.append(Model(path, markers + bodies, bodies, joints))
    elif root.find("ScaleTool") is not None:
        tags = ("model_file", "output_model_file", "marker_file")
        found.scalings.append(Scaling(path, *(_files_in(root, f".//{tag}") for tag in tags)))
    elif root.find("ExternalLoads") is not None:
        found.loads[path] = _files_in(root, ".//datafile")


def read_documents(root: Path, files: Sequence[Path], draft: Draft) -> Documents:
    found = Documents([], [], {})
    xml = [path for path in files if path.suffix.lower() in (".osim", ".xml")]
    xml.sort(key=lambda path: (path.suffix.lower() != ".osim", len(path.parts)))
    for path in xml[:MAX_XML_FILES]:
        try:
            with (root / path).open("rb") as file:
                head = file.read(HEAD_BYTES)
            if b"<OpenSimDocument" in head:
                _add_opensim(found, root / path, path)
            elif re.search(rb"<mujoco[\s>]", head):
                _add_mujoco(found, root / path, path)
        except (MotorloopError, OSError, ET.ParseError, LookupError, ValueError) as error:
            draft.notes.append(f"{path.as_posix()} could not be read: {error!s:.300}")
    if unread := xml[MAX_XML_FILES:]:
        draft.notes.append(
            f"Only {MAX_XML_FILES} XML files are opened, and not {names_of(unread)}."
        )
    return found


def candidates(found: Documents) -> list[Model]:
    """A model scaled to the subject goes before the generic one, and that before any other."""
    for names in ([s.scaled for s in found.scalings], [s.generic for s in found.scalings]):
        if named := [model for model in found.models if model.path.name in set().union(*names)]:
            return named
    return found.models


def draft_model(draft: Draft, found: Documents, may_be_built_in: bool) -> None:
    models = candidates(found)
    if len(models) > 1:
        listed = names_of([model.path for model in models])
        draft.ask("model.path", f"There are several models. Give one of: {listed}.")
    elif models:
        draft.set("model.path", models[0].path.as_posix(), _about(models[0], found.scalings))
    elif may_be_built_in:
        draft.set("model.path", BUILT_IN, "No model was found, so this is Motorloop's own arm.")
    else:
        comment = f"No model was found. Give a MuJoCo .xml, an OpenSim .osim, or {BUILT_IN}."
        draft.ask("model.path", comment)
    if models and not any(model.is_opensim for model in models):
        comment = "If the movement touches nothing, this makes the model faster."
        draft.offer("model.contacts", False, comment)


def _about(model: Model, scalings: Sequence[Scaling]) -> str:
    for scaling in scalings:
        if model.path.name in scaling.scaled:
            return f"The model that {scaling.path.as_posix()} scaled to the subject."
        if model.path.name in scaling.generic:
            return (
                "This is the generic model, which does not have the subject's size. Run OpenSim's "
                f"Scale tool on {scaling.path.as_posix()}, and give its result here."
            )
    setups = names_of([scaling.path for scaling in scalings])
    unscaled = f" If it is generic, first run OpenSim's Scale tool on {setups}."
    return "The only model that was found." + unscaled * bool(scalings)
