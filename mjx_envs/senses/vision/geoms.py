"""A model's visible geoms as primitives, and notices of what could not be drawn as it is."""

from typing import NamedTuple

import mujoco
import numpy as np

from mjx_envs.bodies.points import names
from mjx_envs.core.errors import some
from mjx_envs.senses.vision.fitting import fit_primitive
from mjx_envs.senses.vision.mounts import Mount, rotation_of
from mjx_envs.senses.vision.primitives import PRIMITIVES

# A geom of this colour is taken to have none of its own, and shows its material's.
DEFAULT_RGBA = (0.5, 0.5, 0.5, 1.0)
MAX_LISTED_GEOMS = 10


class Geom(NamedTuple):
    kind: str
    size: np.ndarray
    colour: np.ndarray
    mount: Mount


def visible_geoms(model: mujoco.MjModel) -> tuple[list[Geom], list[str]]:
    shown_groups = mujoco.MjvOption().geomgroup
    geoms, fitted, plain, left_out = [], [], [], []
    for index, name in enumerate(names(model, mujoco.mjtObj.mjOBJ_GEOM)):
        rgba, material = model.geom_rgba[index], model.geom_matid[index]
        if material >= 0 and np.array_equal(rgba, DEFAULT_RGBA):
            rgba = model.mat_rgba[material]
        if rgba[3] == 0 or not shown_groups.take(model.geom_group[index], mode="clip"):
            continue
        kind = mujoco.mjtGeom(model.geom_type[index]).name.removeprefix("mjGEOM_").lower()
        size, position = model.geom_size[index], model.geom_pos[index]
        rotation = rotation_of(model.geom_quat[index])
        if kind in ("mesh", "sdf"):
            kind, size, shift, turn = fit_primitive(_vertices(model, model.geom_dataid[index]))
            position, rotation = position + rotation @ shift, rotation @ turn
            fitted.append(f"{name} ({kind})")
        elif kind not in PRIMITIVES:
            left_out.append(f"{name} ({kind})")
            continue
        if material >= 0 and (model.mat_texid[material] >= 0).any():
            plain.append(name)
        mount = Mount(int(model.geom_bodyid[index]), position, rotation)
        geoms.append(Geom(kind, size, rgba[:3], mount))
    left_out += [f"{name} (flex)" for name in names(model, mujoco.mjtObj.mjOBJ_FLEX)]
    left_out += [f"{model.skin(index).name or index} (skin)" for index in range(model.nskin)]
    changes = {
        "draws meshes as fitted primitives": fitted,
        "draws no textures on": plain,
        "leaves out": left_out,
    }
    return geoms, [
        f"the camera {change}: {some(which, MAX_LISTED_GEOMS)}."
        for change, which in changes.items()
        if which
    ]


def _vertices(model: mujoco.MjModel, mesh: int) -> np.ndarray:
    return model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
