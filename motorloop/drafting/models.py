"""Finds the models in a folder, and OpenSim's files about them, from their XML alone."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from mjx_envs.bodies.mjcf import Bundle
from mjx_envs.bodies.osim.reading import read_document
from mjx_envs.core.errors import MotorloopError
from motorloop.config.unfilled import UNFILLED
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
    outputs: set[PureWindowsPath]
    static_trials: set[str]
    parts: set[str]  # its marker set, and the other files that it takes settings from

    def has_written(self, model: Model) -> bool:
        """An output with no folder goes beside the setup, so a namesake elsewhere is another's."""
        is_beside = model.path.parent == self.path.parent
        named = (output for output in self.outputs if output.name == model.path.name)
        return any(is_beside or len(output.parts) > 1 for output in named)


class Documents(NamedTuple):
    models: list[Model]
    scalings: list[Scaling]
    loads: dict[Path, set[str]]  # each ExternalLoads file, and the name of its file of forces
    marker_sets: dict[Path, list[str]]
    ik_setups: list[Path]
    ik_tasks: list[Path]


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
    root = read_document(file)
    if path.suffix.lower() == ".osim":
        bodies, markers, joints = (
            _names(root, f".//{x}") for x in ("Body", "Marker", "Coordinate")
        )
        found.models.append(Model(path, markers + bodies, bodies, joints))
    elif root.find("ScaleTool") is not None:
        tags = ("model_file", "marker_file", "marker_set_file")
        generic, static, parts = (_files_in(root, f".//{tag}") for tag in tags)
        parts |= {PureWindowsPath(e.attrib["file"]).name for e in root.iterfind(".//*[@file]")}
        outputs = {PureWindowsPath((e.text or "").strip()) for e in root.iter("output_model_file")}
        found.scalings.append(Scaling(path, generic, outputs, static, parts))
    elif root.find("MarkerSet") is not None:
        found.marker_sets[path] = _names(root, ".//Marker")
    elif root.find("InverseKinematicsTool") is not None:
        found.ik_setups.append(path)
    elif root.find("IKTaskSet") is not None:
        found.ik_tasks.append(path)
    elif root.find("ExternalLoads") is not None:
        found.loads[path] = _files_in(root, ".//datafile")


def read_documents(root: Path, files: Sequence[Path], draft: Draft) -> Documents:
    found = Documents([], [], {}, {}, [], [])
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
    if scaled := [m for m in found.models if any(s.has_written(m) for s in found.scalings)]:
        return scaled
    generic = []
    for model in found.models:
        if scalings := [s for s in found.scalings if model.path.name in s.generic]:
            parts = set().union(*(scaling.parts for scaling in scalings))
            added = (
                x for path, own in found.marker_sets.items() if path.name in parts for x in own
            )
            generic.append(model._replace(places=[*added, *model.places]))
    return generic or found.models


def draft_model(
    draft: Draft, found: Documents, static: Sequence[Path], may_be_built_in: bool
) -> None:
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
    if any(model.is_opensim for model in models):
        _draft_scale(draft, found, models, static)
    elif models:
        comment = "If the movement touches nothing, this makes the model faster."
        draft.offer("model.contacts", False, comment)


def _draft_scale(
    draft: Draft, found: Documents, models: Sequence[Model], static: Sequence[Path]
) -> None:
    if any(scaling.has_written(model) for scaling in found.scalings for model in models):
        return
    setups = [s.path for s in found.scalings if any(m.path.name in s.generic for m in models)]
    if len(setups) > 1:
        draft.ask("model.scale", f"Give the subject's setup for scaling: {names_of(setups)}.")
    elif setups:
        comment = "OpenSim's Scale tool fits the model to the subject, as this file says."
        draft.set("model.scale", setups[0].as_posix(), comment)
    elif static:
        keys = {"static": static[0].as_posix(), "mass": UNFILLED}
        if found.marker_sets:
            keys["markers"] = next(iter(found.marker_sets)).as_posix()
        comment = "If the model is generic, fit it to the subject, whose mass is in kilograms."
        draft.offer("model.scale", keys, comment)


def _about(model: Model, scalings: Sequence[Scaling]) -> str:
    for scaling in scalings:
        if scaling.has_written(model):
            return f"The model that {scaling.path.as_posix()} scaled to the subject."
    if any(model.path.name in scaling.generic for scaling in scalings):
        return "This is the generic model, which does not have the subject's size."
    return "The only model that was found."
