"""The forces from outside that acted in a rollout, as OpenSim's ExternalLoads."""

import xml.etree.ElementTree as ET
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import Sphere, anatomy_of
from mjx_envs.bodies.couplings import enabled
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.points import Point, lineage
from mjx_envs.bodies.shown import Shown
from mjx_envs.core.movements import Load, load_values
from mjx_envs.physics.fused.kinematics import Coordinates, pose_of
from mjx_envs.physics.fused.skeleton import Skeleton
from mjx_envs.physics.fused.spheres import Spheres
from mjx_envs.tasks.tracking.setup import TrackingSetup
from mjx_envs.tasks.tracking.timing import Trial

PARTS = {"force": "force_v", "point": "force_p", "torque": "torque_"}
LEAST_FORCE = 1e-6  # N; a smaller one has no point
BLOCK = 256  # rows, so that rollouts of any length share one compiled program


Rollout = Mapping[str, np.ndarray]
Found = dict[Load, np.ndarray]  # [rows, 5, 3] each, as `load_values` gives them


class Outside:
    """Measured loads, and what the floor does to the model's spheres."""

    def __init__(self, setup: TrackingSetup):
        self._loads, self._playback = setup.movements.loads, setup.playback
        self._measured = jax.jit(lambda trials, *rows: setup.playback.at(trials, *rows).loads)
        anatomy = anatomy_of(setup.model)
        touches = anatomy and anatomy.spheres and enabled(setup.model, "CONTACT")
        self._floor = Floor(setup.model, anatomy.spheres) if anatomy and touches else None

    def of(self, trial: Trial, rollout: Rollout) -> Found:
        found = self._floor.loads(rollout) if self._floor else {}
        if self._loads:
            clock = trial.clock + self._playback.repeat * np.arange(len(rollout["time"]))
            read = partial(self._measured, self._playback.trials)
            values = _in_blocks(read, np.full(len(clock), trial.condition), clock)
            for load, own in zip(self._loads, values.swapaxes(0, 1), strict=True):
                found[load] = found.get(load, 0) + own
        return found


class Floor:
    """Works each sphere's force out again, since a rollout does not say where forces acted."""

    def __init__(self, model: mujoco.MjModel, spheres: Sequence[Sphere]):
        self._model, self._spheres, skeleton = model, spheres, Skeleton(model)
        joints, law = Coordinates(model, skeleton), Spheres(model, skeleton, spheres)
        self._forces = jax.jit(
            jax.vmap(lambda qpos, qvel: law.touch(pose_of(skeleton, joints, qpos), qvel).force)
        )
        self._centres = Linkage(model, [Point(model.body(s.body).id, s.centre) for s in spheres])

    def loads(self, rollout: Rollout) -> Found:
        """One for each of the rollout's feet, and for each other body that has a sphere."""
        qpos, qvel = Shown(self._model).whole(rollout["qpos"], rollout["qvel"])
        forces = _in_blocks(self._forces, qpos, qvel).swapaxes(0, 1)
        centres = np.stack([self._centres.positions(pose) for pose in qpos], 1)
        feet, found = [str(name) for name in rollout.get("foot_names", ())], Found()
        for sphere, force, centre in zip(self._spheres, forces, centres, strict=True):
            # The force acts halfway into the dent that the sphere makes.
            below = (centre @ sphere.normal - sphere.level + sphere.radius) / 2
            values = load_values(force, centre - np.outer(below, sphere.normal), 0 * force)
            load = Load(_foot_of(self._model, sphere.body, feet))
            found[load] = found.get(load, 0) + values
        return found


def _in_blocks(function: Callable[..., Any], *arrays: np.ndarray) -> np.ndarray:
    count = len(arrays[0])
    blocks = np.minimum(np.arange(count + -count % BLOCK), count - 1).reshape(-1, BLOCK)
    parts = [function(*(x[rows] for x in arrays)) for rows in blocks]
    return np.concatenate(parts, dtype=float)[:count]


def _foot_of(model: mujoco.MjModel, name: str, feet: Sequence[str]) -> str:
    """The foot that the body hangs from, or else the body itself."""
    above = (model.body(body).name for body in lineage(model, model.body(name).id))
    return next((body for body in above if body in feet), name)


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
