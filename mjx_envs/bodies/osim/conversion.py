"""Turns an .osim file into MJCF. It runs in a process of its own, which may print and crash."""

import json
import re
import xml.etree.ElementTree as ET
from pathlib import Path
from typing import Any

import numpy as np
import opensim

from mjx_envs.bodies.anatomy import FORMAT
from mjx_envs.bodies.osim.document import add, draw_spheres, write_anatomy
from mjx_envs.bodies.osim.fitting import Fits, fit_paths
from mjx_envs.bodies.osim.forces import Forces
from mjx_envs.bodies.osim.muscles import SCHUTTE_TIMING, Laws
from mjx_envs.bodies.osim.reading import read_document
from mjx_envs.bodies.osim.sampling import Poser
from mjx_envs.bodies.osim.skeleton import Skeleton, each
from mjx_envs.core.errors import MotorloopError, some

TIMESTEP = 0.002
MOST_COORDINATES, MOST_ACTUATORS = 256, 2000
MOST_LISTED = 40
REPLACEABLE = ("Thelen2003Muscle", "Millard2012EquilibriumMuscle", "DeGrooteFregly2016Muscle")


def convert(path: Path, degroote: bool = False) -> dict[str, np.ndarray]:
    """As the bytes of JSON: the MJCF, and the notices."""
    opensim.Logger.removeFileSink()
    opensim.Logger.setLevelString("Off")
    try:
        converted = _converted(path, degroote)
    except RuntimeError as error:
        raise MotorloopError(f"cannot be loaded by OpenSim: {in_plain_words(error)}") from None
    return {"json": np.frombuffer(json.dumps(converted).encode(), np.uint8)}


def convert_with_degroote(path: Path) -> dict[str, np.ndarray]:
    return convert(path, degroote=True)


def in_plain_words(error: RuntimeError) -> str:
    cause = re.sub(r"^.*?std::exception in '.*?': |Thrown at .*", "", str(error))
    return " ".join(cause.split())[:600]


def _converted(path: Path, degroote: bool) -> tuple[str, list[str]]:
    _refuse(_unknown_to_opensim(path))
    refused, notices = list[str](), list[str]()
    model = opensim.Model(str(path))
    if (
        model.getNumCoordinates() > MOST_COORDINATES
        or model.getForceSet().getSize() > MOST_ACTUATORS
    ):
        raise MotorloopError(
            f"has more than {MOST_COORDINATES} coordinates or {MOST_ACTUATORS} forces."
        )
    model.finalizeConnections()
    if degroote:
        _replace_muscles(model)
    root = ET.Element("mujoco", model=model.getName())
    compiler = add(root, "compiler", angle="radian", inertiafromgeom="false")
    add(compiler, "lengthrange", mode="none")
    add(root, "option", timestep=TIMESTEP, gravity=model.getGravity().to_numpy())
    add(add(root, "default"), "geom", contype=0, conaffinity=0)
    skeleton = Skeleton(model, root, refused, notices)
    forces = Forces(model, skeleton, refused, notices)
    _refuse(refused)
    if each(model, opensim.Controller):
        notices.append("its controllers are left out, since the network gives every command.")

    state, laws = model.initSystem(), Laws()
    if len({*skeleton.locked, *skeleton.couplers}) == len(skeleton.coordinates):
        raise MotorloopError("has no coordinate that is free to move.")
    poser, muscles = Poser(model, state, skeleton, forces.muscles), [*map(laws.of, forces.muscles)]
    fits = fit_paths(poser) if muscles else Fits([], np.zeros((0, 2, 2)), np.zeros((0, 2)))
    poser.set(poser.rest)
    forces.add_actuators(root, state, muscles, fits.extremes)
    draw_spheres(root, forces.spheres)
    if laws.untimed:
        usual = ", ".join(f"{key} {value:g}" for key, value in SCHUTTE_TIMING.items())
        notices.append(
            f"{len(laws.untimed)} muscles, such as {laws.untimed[0]}, have a time_scale or an "
            "activation2 of 0, with which OpenSim cannot move them. They get its defaults: "
            f"{usual}."
        )

    joints = {j.get("name"): index for index, j in enumerate(root.iterfind("worldbody//joint"))}
    for group in fits.groups:
        group["actuators"] = [muscles[row]["actuator"] for row in group["actuators"]]
        group["joints"] = [joints[name] for name in group["joints"]]
    anatomy: dict[str, Any] = {
        "format": FORMAT,
        "coordinates": [joints[own.getName()] for own in model.getCoordinateSet()],
        "followers": {joints[name]: curve for name, curve in skeleton.followers.items()},
        "curves": laws.curves,
        "muscles": [law | {"errors": e} for law, e in zip(muscles, fits.errors, strict=True)],
        "paths": fits.groups,
        "usual": {joints[name]: span for name, span in zip(poser.free, poser.usual, strict=True)},
        "stops": [stop | {"joint": joints[stop["joint"]]} for stop in forces.stops],
        "spheres": [sphere._asdict() for sphere in forces.spheres],
    }
    write_anatomy(root, anatomy)
    return ET.tostring(root, encoding="unicode"), notices


def _replace_muscles(model: opensim.Model) -> None:
    """As Moco's `ModOpReplaceMusclesWithDeGrooteFregly2016` does."""
    for muscle in each(model, opensim.Muscle):
        if (kind := muscle.getConcreteClassName()) not in REPLACEABLE:
            raise MotorloopError(
                f"has the {kind} '{muscle.getName()}', which OpenSim cannot replace with De "
                "Groote's. Give model.muscles=own."
            )
    opensim.DeGrooteFregly2016Muscle.replaceMuscles(model, True)  # any of that kind stay
    model.finalizeConnections()


def _refuse(reasons: list[str]) -> None:
    if reasons:
        raise MotorloopError(
            f"cannot be converted: {some(reasons, MOST_LISTED, '; ')}. Remove these from "
            "the model. A force or a constraint that is switched off is left out."
        )


def _unknown_to_opensim(path: Path) -> list[str]:
    """The parts that need a plugin. OpenSim would stop at the first, or go on without them."""
    document = read_document(path)
    if (model := next(document.iter("Model"), None)) is None:
        raise MotorloopError(f"is not an OpenSim model: <{document.tag}> holds no <Model>.")
    places = ("ForceSet/objects/*", "ConstraintSet/objects/*", "JointSet/objects/*", "components/*")
    return [
        f"the {part.tag} '{part.get('name', '')}' is of a kind that OpenSim does not know"
        for place in places
        for part in model.iterfind(place)
        if opensim.OpenSimObject.getDefaultInstanceOfType(part.tag) is None
    ]
