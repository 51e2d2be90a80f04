"""Bounds on how near two parts of a model can come, in any pose.

Joint limits and couplings are soft, so the bounds do not rely on them. A ball joint counts as three
hinges.
"""

import itertools
from collections.abc import Iterator

import mujoco
import numpy as np

from mjx_envs.bodies.couplings import enabled
from mjx_envs.physics.fused.skeleton import Skeleton

PARALLEL = 1e-9


def possible_contacts(model: mujoco.MjModel, skeleton: Skeleton) -> list[tuple[int, int]]:
    """The pairs of geoms that MuJoCo would test, less those that provably never touch."""
    if not enabled(model, "CONTACT"):
        return []
    links = skeleton.body_link[model.geom_bodyid]
    return sorted(
        {
            (first, second)
            for first, second, margin in _candidates(model)
            if links[first] != links[second] and _geom_gap(model, skeleton, first, second) <= margin
        }
    )


def least_distance(
    skeleton: Skeleton, body: int, point: np.ndarray, other_body: int, other_point: np.ndarray
) -> float:
    """A lower bound on the distance between two points, given in the world at rest."""
    joints = _joints_between(skeleton, body, other_body)
    bounds = []
    for split in range(len(joints) + 1):
        centre, radius = _swept(skeleton, point, joints[:split])
        other_centre, other_radius = _swept(skeleton, other_point, joints[split:][::-1])
        bounds.append(float(np.linalg.norm(centre - other_centre)) - radius - other_radius)
    return max(bounds)


def _candidates(model: mujoco.MjModel) -> Iterator[tuple[int, int, float]]:
    """MuJoCo's filters. Gives two geoms, and the distance within which they interact."""
    margins = model.pair_margin + model.pair_gap
    yield from zip(model.pair_geom1.tolist(), model.pair_geom2.tolist(), margins, strict=True)

    filters_parents = not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_FILTERPARENT)
    weld = model.body_weldid
    weld_parent = weld[model.body_parentid[weld]]
    kind, affinity = model.geom_contype, model.geom_conaffinity
    margins = model.geom_margin + model.geom_gap
    excluded = set(model.exclude_signature.tolist())
    for first, second in itertools.combinations(np.flatnonzero(kind | affinity).tolist(), 2):
        low, high = sorted(model.geom_bodyid[[first, second]].tolist())
        related = weld_parent[high] == weld[low] or weld_parent[low] == weld[high]
        if (
            (kind[first] & affinity[second] or kind[second] & affinity[first])
            and not (filters_parents and related and weld[low] and weld[high])
            and (low << 16) + high not in excluded
        ):
            yield first, second, margins[first] + margins[second]


def _geom_gap(model: mujoco.MjModel, skeleton: Skeleton, first: int, second: int) -> float:
    """A lower bound on the distance between two geoms, from their bounding spheres."""
    is_plane = model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)
    if is_plane[second]:
        first, second = second, first
    body, other_body = model.geom_bodyid[[first, second]]
    centre, other_centre = skeleton.rest.geom_xpos[[first, second]]
    if not is_plane[first]:
        distance = least_distance(skeleton, body, centre, other_body, other_centre)
        return float(distance - model.geom_rbound[first] - model.geom_rbound[second])

    normal = skeleton.rest.geom_xmat[first, 2::3]
    joints = _joints_between(skeleton, other_body, body)
    while joints and _keeps_height(skeleton, joints[-1], normal):
        joints.pop()
    other_centre, radius = _swept(skeleton, other_centre, joints)
    return float((other_centre - centre) @ normal - radius - model.geom_rbound[second])


def _keeps_height(skeleton: Skeleton, joint: int, normal: np.ndarray) -> bool:
    axis = skeleton.axis[joint]
    tilt = np.cross(axis, normal) if skeleton.turns[joint] else axis @ normal
    return bool(np.linalg.norm(tilt) < PARALLEL)


def _joints_between(skeleton: Skeleton, body: int, other_body: int) -> list[int]:
    """The joints met on the way from one body to the other, in order."""
    own, other = (
        set(np.flatnonzero(skeleton.moves[link]).tolist())
        for link in skeleton.body_link[[body, other_body]]
    )
    return sorted(own - other, reverse=True) + sorted(other - own)


def _swept(skeleton: Skeleton, point: np.ndarray, joints: list[int]) -> tuple[np.ndarray, float]:
    """A ball that holds `point` however `joints` move, the nearest to the point first."""
    radius = 0.0
    for joint in joints:
        if not skeleton.turns[joint]:
            return point, np.inf
        anchor, axis = skeleton.anchor[joint], skeleton.axis[joint]
        on_axis = anchor + axis * ((point - anchor) @ axis)
        point, radius = on_axis, radius + float(np.linalg.norm(point - on_axis))
    return point, radius
