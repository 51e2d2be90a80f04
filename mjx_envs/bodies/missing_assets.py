"""Lets a model load without the meshes and textures that it is only drawn with."""

import warnings
import xml.etree.ElementTree as ET
from collections.abc import Callable, Mapping

import mujoco
import numpy as np

from mjx_envs.bodies.mjcf import STAND_IN_MESH, Bundle, serialise
from mjx_envs.core.errors import MotorloopError

SPECK, PROBES = 1e-3, (0.05, 0.1)  # m
_NAMING_A_GEOM = ("geom", "geom1", "geom2", "objname", "refname")

Compile = Callable[[str, Mapping[str, bytes]], mujoco.MjModel]


def do_without(bundle: Bundle, root: ET.Element, compile_: Compile) -> list[str]:
    """Puts a speck in place of each missing mesh, unless the physics would change with it."""
    meshes = [absence for tag, absence in bundle.missing if tag == "mesh"]
    if meshes:
        # Whatever depends on those meshes differs between two stand-ins.
        xml, files = serialise(root), bundle.files
        with warnings.catch_warnings(action="ignore"):
            one, other = (compile_(xml, files | {STAND_IN_MESH: _tetrahedron(s)}) for s in PROBES)
        geoms = np.flatnonzero(one.geom_rbound != other.geom_rbound)
        if need := _need(one, other, geoms):
            others = f" {len(meshes) - 1} more meshes are missing too." * (len(meshes) > 1)
            raise MotorloopError(f"{meshes[0]}{others} The physics needs a missing mesh: {need}")
        bundle.files[STAND_IN_MESH] = _tetrahedron(SPECK)
        _unname(root, {one.geom(geom).name for geom in geoms})
    if not bundle.missing:
        return []
    return [
        f"{len(bundle.missing)} missing mesh or texture file(s) are left out of pictures, and the "
        f"physics is the same without them. The first: {bundle.missing[0][1]}"
    ]


def _need(model: mujoco.MjModel, other: mujoco.MjModel, geoms: np.ndarray) -> str | None:
    def body(index: int) -> str:
        return f"the body '{model.body(index).name or index}'"

    weighed = (model.body_mass != other.body_mass) | (model.body_ipos != other.body_ipos).any(1)
    weighed |= (model.body_inertia != other.body_inertia).any(1)
    for index in np.flatnonzero(weighed & (model.body_weldid > 0)).tolist():
        return f"{body(index)} takes its inertia from it. Restore the file, or add an <inertial>."
    off = int(mujoco.mjtDisableBit.mjDSBL_CONTACT) | int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
    shapes = [int(mujoco.mjtWrap.mjWRAP_SPHERE), int(mujoco.mjtWrap.mjWRAP_CYLINDER)]
    wrapped = model.wrap_objid[np.isin(model.wrap_type, shapes)]
    for geom in geoms:
        where = f"a geom of {body(model.geom_bodyid[geom])}"
        if geom in wrapped or model.geom_fluid[geom, 0]:
            return f"it shapes {where}, which wraps a tendon or meets a fluid. Restore the file."
        paired = geom in model.pair_geom1 or geom in model.pair_geom2
        collides = paired or model.geom_contype[geom] or model.geom_conaffinity[geom]
        if collides and not model.opt.disableflags & off:
            return (
                f"{where} collides with its shape. Restore the file or, if nothing needs to touch, "
                "give model.contacts=false."
            )
    return None


def _unname(root: ET.Element, names: set[str]) -> None:
    """The centres of these geoms are not known, so no marker may be attached there."""
    names -= {element.get(key, "") for element in root.iter() for key in _NAMING_A_GEOM}
    for geom in root.iter("geom"):
        if geom.get("name") in names:
            del geom.attrib["name"]


def _tetrahedron(side: float) -> bytes:
    corners = "".join(f"v {x} {y} {z}\n" for x, y, z in side * np.eye(4, 3, -1))
    return f"{corners}f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n".encode()
