"""Places contact spheres under a walker's feet, and sets it on the floor."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import Sphere
from mjx_envs.bodies.walker import UP, Walker
from mjx_envs.core.errors import MotorloopError

# In lengths of the foot: forwards from the heel, and sideways.
IN_A_LINE = ((0.05, 0.0), (0.65, 0.0), (0.95, 0.0))
SPREAD_OUT = ((0.05, 0.0), (0.65, -0.17), (0.65, 0.17), (0.95, 0.0))
RADIUS = 0.13  # likewise
SINKING = 0.06  # how far the spheres give under the body's weight, likewise
STRAYING = 0.15  # moving a sphere by the foot's length is as bad as this error, in body weights
FURTHEST_FLOOR = 0.2  # m


class Stance(NamedTuple):
    """One foot, over the frames of the training cycles."""

    body: int
    place: np.ndarray  # [frames, 3]
    turn: np.ndarray  # [frames, 3, 3]
    flat: np.ndarray  # the frames in which it stands flat
    wrench: np.ndarray | None  # [frames, 6]: the measured force, and its torque about `place`


def frames_of(model: mujoco.MjModel, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of every body: [frames, bodies, 3] and [frames, bodies, 3, 3]."""
    data, places, turns = mujoco.MjData(model), [], []
    for data.qpos in poses:
        mujoco.mj_kinematics(model, data)
        places.append(data.xpos.copy())
        turns.append(data.xmat.reshape(-1, 3, 3).copy())
    return np.array(places), np.array(turns)


def place_spheres(model: mujoco.MjModel, walker: Walker, foot: Stance) -> list[Sphere]:
    """The foot's frame is taken to lie at its heel, and its centre of mass halfway to its tip."""
    name, data = model.body(foot.body).name, mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    middle = (data.subtree_com - data.xpos)[foot.body] @ data.xmat[foot.body].reshape(3, 3)
    up = (UP @ foot.turn[foot.flat]).mean(0)
    up /= np.linalg.norm(up)
    ahead = 2 * (middle - (middle @ up) * up)
    length, layout = (
        float(np.linalg.norm(ahead)),
        SPREAD_OUT if walker.free_axes.all() else IN_A_LINE,
    )
    if length < 0.05 * walker.height(model.qpos0):
        raise MotorloopError(
            f"no contact spheres can be placed on '{name}', because its frame is not at a heel. "
            "Name the heel's body in task.feet, or give the model spheres of its own."
        )
    radius, sinking = RADIUS * length, SINKING * length
    usual = Sphere(name, name, (0, 0, 0), radius)
    stiffness = usual.stiffness * walker.weight / len(layout) / float(usual.push(sinking))
    usual = usual._replace(stiffness=stiffness)
    centres = np.array(layout) @ [ahead, np.cross(up, ahead)]
    centres += (radius - sinking - np.mean(foot.place[foot.flat] @ UP)) * up
    if foot.wrench is not None:
        centres = _fitted(walker, foot, usual, centres, length)
    return [
        usual._replace(name=f"{name}_sole_{index + 1}", centre=tuple(centre))
        for index, centre in enumerate(centres.tolist())
    ]


def _fitted(
    walker: Walker, foot: Stance, sphere: Sphere, centres: np.ndarray, length: float
) -> np.ndarray:
    """So that the recorded poses give the measured vertical force, at the measured place."""
    from scipy.optimize import least_squares

    assert foot.wrench is not None
    force, torque = foot.wrench[:, :3], foot.wrench[:, 3:]
    # Friction acts at the floor, wherever the spheres are.
    torque = torque + np.cross(np.outer(foot.place @ UP, UP), force)
    tips = np.cross(walker.axes, UP)

    def errors(flat: np.ndarray) -> np.ndarray:
        arms = flat.reshape(-1, 3) @ foot.turn.mT
        push = sphere.push(sphere.radius - (foot.place[:, None] + arms) @ UP)
        turning = (np.sum(np.cross(arms, UP) * push[..., None], 1) - torque) @ tips.T
        misses = np.c_[push.sum(1) - force @ UP, 2 * turning / length] / walker.weight
        return np.r_[misses.ravel() / len(misses) ** 0.5, STRAYING * (flat - first) / length]

    first = centres.ravel()
    return least_squares(errors, first, method="lm", x_scale=0.01, ftol=1e-5).x.reshape(-1, 3)


def lift_onto(
    model: mujoco.MjModel, weight: float, spheres: Sequence[Sphere], poses: np.ndarray
) -> float:
    """How far to raise a cycle of `poses`, so that on average the spheres bear the `weight`."""
    from scipy.optimize import brentq

    places, turns = frames_of(model, poses)
    bodies = [model.body(sphere.body).id for sphere in spheres]
    depths = [
        sphere.radius + sphere.level - (places[:, body] + turns[:, body] @ sphere.centre) @ UP
        for sphere, body in zip(spheres, bodies, strict=True)
    ]

    def spare(lift: float) -> float:
        pushes = (s.push(depth - lift).mean() for s, depth in zip(spheres, depths, strict=True))
        return float(sum(pushes)) - weight

    if not spare(FURTHEST_FLOOR) < 0 < spare(-FURTHEST_FLOOR):
        raise MotorloopError(
            f"the recorded feet are over {FURTHEST_FLOOR:g} m from the model's floor. Check the "
            "unit of the pelvis's height, and that the model is scaled to this subject."
        )
    return float(brentq(spare, -FURTHEST_FLOOR, FURTHEST_FLOOR))
