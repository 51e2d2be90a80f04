"""From the names that a user writes to elements of a compiled model."""

from collections.abc import Iterator
from typing import NamedTuple

import mujoco

from mjx_envs.core.errors import MotorloopError, unknown_name

# The word for each kind of element, and the `MjModel` field that counts them.
_KINDS = {
    mujoco.mjtObj.mjOBJ_ACTUATOR: ("actuator", "nu"),
    mujoco.mjtObj.mjOBJ_BODY: ("body", "nbody"),
    mujoco.mjtObj.mjOBJ_CAMERA: ("camera", "ncam"),
    mujoco.mjtObj.mjOBJ_EQUALITY: ("equality", "neq"),
    mujoco.mjtObj.mjOBJ_FLEX: ("flex", "nflex"),
    mujoco.mjtObj.mjOBJ_GEOM: ("geom", "ngeom"),
    mujoco.mjtObj.mjOBJ_JOINT: ("joint", "njnt"),
    mujoco.mjtObj.mjOBJ_SITE: ("site", "nsite"),
    mujoco.mjtObj.mjOBJ_TENDON: ("tendon", "ntendon"),
}


class Point(NamedTuple):
    """A point fixed to a body, given in that body's frame."""

    body: int
    offset: tuple[float, float, float] = (0.0, 0.0, 0.0)


def names(model: mujoco.MjModel, objtype: mujoco.mjtObj) -> list[str]:
    """Distinct names in the model's order; an unnamed element is called, say, `joint_3`."""
    word, count_field = _KINDS[objtype]
    given = [mujoco.mj_id2name(model, objtype, i) for i in range(getattr(model, count_field))]
    taken = set(given)

    def made_up(index: int) -> str:
        name = f"{word}_{index}"
        while name in taken:
            name += "_"
        return name

    return [name or made_up(index) for index, name in enumerate(given)]


def lineage(model: mujoco.MjModel, body: int) -> Iterator[int]:
    """The body, and then each that it hangs from, short of the world."""
    while body:
        yield body
        body = int(model.body_parentid[body])


def find_point(model: mujoco.MjModel, name: str) -> Point:
    """The site of that name, or else the origin of the body or the centre of the geom."""
    sites = names(model, mujoco.mjtObj.mjOBJ_SITE)
    if name in sites:
        site = sites.index(name)
        x, y, z = model.site_pos[site].tolist()
        return Point(int(model.site_bodyid[site]), (x, y, z))
    bodies = names(model, mujoco.mjtObj.mjOBJ_BODY)
    if name in bodies:
        return Point(bodies.index(name))
    if (geom := mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_GEOM, name)) >= 0:
        x, y, z = model.geom_pos[geom].tolist()
        return Point(int(model.geom_bodyid[geom]), (x, y, z))
    # Bodies first: muscle models have hundreds of sites, and a long list is cut short.
    raise MotorloopError(unknown_name("body or site", name, dict.fromkeys(bodies + sites)))
