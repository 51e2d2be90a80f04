"""The forces from outside that acted in a rollout, as OpenSim's ExternalLoads."""

import xml.etree.ElementTree as ET
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.bodies.couplings import enabled
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.points import Point
from mjx_envs.core.movements import Load, load_values
from mjx_envs.physics.fused.kinematics import Coordinates, pose_of
from mjx_envs.physics.fused.skeleton import Skeleton
from mjx_envs.physics.fused.spheres import Spheres
from mjx_envs.tasks.tracking.setup import TrackingSetup
from mjx_envs.tasks.tracking.timing import Trial

PARTS = {"force": "force_v", "point": "force_p", "torque": "torque_"}
LEAST_FORCE = 1e-6  # N; a smaller one has no point
BLOCK = 256  # rows, so that rollouts of any length share one compiled program


class Outside:
    """Measured loads, and what the floor does to the model's spheres."""

    def __init__(self, setup: TrackingSetup):
        self._setup, model, playback = setup, setup.model, setup.playback
        anatomy = anatomy_of(model)
        self._spheres = anatomy.spheres if anatomy and enabled(model, "CONTACT") else []
        self._measured = jax.jit(lambda trials, *rows: playback.at(trials, *rows).loads)
        if self._spheres:
            skeleton = Skeleton(model)
            joints, floor = Coordinates(model, skeleton), Spheres(model, skeleton, self._spheres)
            self._pushes = jax.jit(
                jax.vmap(lambda q, v: floor.touch(pose_of(skeleton, joints, q), v).force)
            )

    def of(self, trial: Trial, rollout: Mapping[str, np.ndarray]) -> dict[Load, np.ndarray]:
        """[rows, 5, 3] each, as `load_values` gives them."""
        setup, found = self._setup, dict[Load, np.ndarray]()
        if setup.movements.loads:
            clock = trial.clock + setup.playback.repeat * np.arange(len(rollout["time"]))
            condition, trials = np.full(len(clock), trial.condition), setup.playback.trials
            values = _in_blocks(lambda *rows: self._measured(trials, *rows), condition, clock)
            found.update(zip(setup.movements.loads, values.swapaxes(0, 1), strict=True))
        if self._spheres:
            feet = [str(name) for name in rollout.get("foot_names", ())]
            for sphere, own in zip(self._spheres, self._contacts(rollout), strict=True):
                load = Load(_foot_of(setup.model, sphere.body, feet))
                found[load] = found.get(load, 0) + own
        return found

    def _contacts(self, rollout: Mapping[str, np.ndarray]) -> np.ndarray:
        """[spheres, rows, 5, 3]. A force acts halfway into the dent that its sphere makes."""
        model, spheres = self._setup.model, self._spheres
        qpos, qvel = self._setup.body_index.shown.whole(rollout["qpos"], rollout["qvel"])
        force = _in_blocks(self._pushes, qpos, qvel)
        linkage = Linkage(model, [Point(model.body(s.body).id, s.centre) for s in spheres])
        centre = np.array([linkage.positions(pose) for pose in qpos])
        normal, beyond = (
            np.array([s.normal for s in spheres]),
            [s.radius - s.level for s in spheres],
        )
        point = centre - normal * ((centre * normal).sum(-1) + beyond)[..., None] / 2
        return load_values(force, point, np.zeros_like(force)).swapaxes(0, 1)


def _in_blocks(function: Callable[..., Any], *arrays: np.ndarray) -> np.ndarray:
    count = len(arrays[0])
    blocks = np.minimum(np.arange(count + -count % BLOCK), count - 1).reshape(-1, BLOCK)
    parts = [function(*(x[rows] for x in arrays)) for rows in blocks]
    return np.concatenate(parts, dtype=float)[:count]


def _foot_of(model: mujoco.MjModel, name: str, feet: Sequence[str]) -> str:
    """The foot that the body hangs from, or else the body itself."""
    body = model.body(name).id
    while body and model.body(body).name not in feet:
        body = model.body_parentid[body]
    return model.body(body).name if body else name


def force_point_torque(load: Load, values: np.ndarray) -> np.ndarray:
    """[rows, 9]. Where forces were blended, the torque has what one point cannot give."""
    force, torque, spread = values[:, 0], values[:, 1], values[:, 2:]
    square = np.maximum((force**2).sum(-1, keepdims=True), LEAST_FORCE**2)
    point = (spread * force[:, None]).sum(-1) / square
    if load.force_in == load.point_in:
        torque = torque + np.cross(np.eye(3), spread).sum(1) - np.cross(point, force)
    return np.hstack([force, point, torque])


def external_loads(loads: Sequence[Load], datafile: str) -> tuple[str, list[str]]:
    """The XML, and the columns that it looks for."""
    document = ET.Element("OpenSimDocument", Version="40000")
    whole, columns = ET.SubElement(document, "ExternalLoads", name="loads"), []
    objects = ET.SubElement(whole, "objects")
    for number, load in enumerate(loads):
        is_alone = sum(other.body == load.body for other in loads) == 1
        name = load.body if is_alone else f"{load.body}_{number}"
        entries = {
            "applied_to_body": load.body,
            "force_expressed_in_body": load.force_in or "ground",
            "point_expressed_in_body": load.point_in or "ground",
        } | {f"{part}_identifier": f"{name}_{start}" for part, start in PARTS.items()}
        force = ET.SubElement(objects, "ExternalForce", name=f"on_{name}")
        for tag, text in entries.items():
            ET.SubElement(force, tag).text = text
        columns += [f"{name}_{start}{axis}" for start in PARTS.values() for axis in "xyz"]
    ET.SubElement(whole, "datafile").text = datafile
    ET.indent(document)
    return ET.tostring(document, "unicode", xml_declaration=True) + "\n", columns
