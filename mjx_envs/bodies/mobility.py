"""Whether a force at a point can move the body, or is borne by its joints alone."""

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.points import Point
from mjx_envs.bodies.prescribed_joints import prescribed_joints

SAMPLED_POSES = 8
SLACK = 1e-4  # rad; a flat model's axes are parallel only to the digits that were written
MOVES_NOTHING = "moves nothing, since no free joint lets that point move in its direction"


def is_futile(model: mujoco.MjModel, point: Point, forces: ArrayLike) -> bool:
    """As a sideways push on a flat model is. `forces` are [..., 3], and none at all is not futile.

    Locked and prescribed joints bear any force.
    """
    if not (size := np.abs(forces).max(initial=0)):
        return False
    linkage, rng = Linkage(model, [point]), np.random.default_rng(0)
    is_free = ~prescribed_joints(model)[linkage.joints]
    poses = (linkage.random_pose(rng) for _ in range(SAMPLED_POSES))
    ways = np.hstack([linkage.jacobians(pose)[0][:, is_free] for pose in poses])
    work = np.abs(np.asarray(forces) @ ways).max(initial=0)
    return bool(work <= SLACK * size * np.abs(ways).max(initial=0))
