"""Where a lone marker's path goes in the model's workspace, since many places would fit it."""

import mujoco
import numpy as np

from mjx_envs.bodies.ik import fit_poses
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.points import Point

# As shares of the limb's size: the room that a path should have around it, the distance from
# the resting place within which it is not moved, and a miss that does not matter.
ROOM, NEAR, NEGLIGIBLE = 0.07, 0.15, 0.003
OUTLINE_POINTS, MOST_MOVES = 16, 6


def resting_origin(
    model: mujoco.MjModel, points: list[Point], path: np.ndarray, recorded: np.ndarray
) -> tuple[np.ndarray, float]:
    """Centres the path on the point's resting place, and then moves it away from any edge.

    Gives the origin, and how far the path is still out of reach.
    """
    linkage = Linkage(model, points)
    resting, middle = linkage.positions(linkage.posture)[0], (path.min(0) + path.max(0)) / 2
    origin = resting - middle
    if np.linalg.norm(origin * recorded) < NEAR * linkage.size:
        origin *= ~recorded
    plane = np.linalg.svd(np.cov(path.T) + 1e-9 * np.diag(recorded))[0][:, :2]
    angles = np.linspace(0, 2 * np.pi, OUTLINE_POINTS, endpoint=False)
    outward = np.c_[np.cos(angles), np.sin(angles)] @ plane.T
    outline = np.array([path[(path @ direction).argmax()] for direction in outward])

    def misses(room: float) -> np.ndarray:
        targets = outline + room * outward + origin
        poses, _ = fit_poses(model, points, targets[:, None], restarts=0)
        found = np.array([linkage.positions(pose)[0] for pose in poses]) - targets
        return found[np.linalg.norm(found, axis=1) > NEGLIGIBLE * linkage.size]

    for _ in range(MOST_MOVES):
        if not len(found := misses(ROOM * linkage.size)):
            break
        origin = origin + recorded * found.mean(0)
    return origin.round(5) + 0, float(np.linalg.norm(misses(0), axis=1).max(initial=0))
