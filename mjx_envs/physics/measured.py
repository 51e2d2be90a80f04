"""Turns measured loads into forces on bodies and joints, in any pose."""

from collections.abc import Callable, Sequence
from typing import Any

import mujoco
import numpy as np

from mjx_envs.bodies.points import Point, names
from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.movements import GROUND, Load
from mjx_envs.physics.general import PointMotion

_ORIGIN_AND_AXES = [(0.0, 0.0, 0.0), (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)]


class Wrenches:
    """Works on NumPy or JAX arrays, with any leading axes."""

    def __init__(
        self, model: mujoco.MjModel, loads: Sequence[Load], row_of: Callable[[Point], int]
    ) -> None:
        """`row_of` asks for a point to be read, and gives its row among the positions."""
        known = names(model, mujoco.mjtObj.mjOBJ_BODY) if loads else []

        def body(name: str) -> int:
            if name not in known:
                raise MotorloopError(f"data.loads: {unknown_name('body', name, known)}")
            return known.index(name)

        def frame(name: str) -> list[int]:
            offsets = [] if name == GROUND else _ORIGIN_AND_AXES
            return [row_of(Point(body(name), offset)) for offset in offsets]

        self.loads = tuple(loads)
        self.bodies = [body(load.body) for load in loads]
        self._centres = [row_of(Point(b, tuple(model.body_ipos[b].tolist()))) for b in self.bodies]
        self._frames = [(frame(load.force_in), frame(load.point_in)) for load in loads]

    def __call__(self, position: Any, values: Any) -> list[Any]:
        """Each load as in `Loads`, from [..., points, 3] and samples of `Condition.loads`."""
        xp, found = position.__array_namespace__(), []

        def axes(rows: list[int]) -> Any:
            if not rows:
                return xp.eye(3, dtype=values.dtype)
            return position[..., np.array(rows[1:]), :] - position[..., rows[0], None, :]

        for index, (force_rows, point_rows) in enumerate(self._frames):
            own = values[..., index, :, :]
            if force_rows:
                own = xp.sum(own[..., None] * axes(force_rows)[..., None, :, :], axis=-2)
            origin = position[..., point_rows[0], :] if point_rows else 0
            force, lever = own[..., 0, :], origin - position[..., self._centres[index], :]
            about_origin = xp.sum(xp.cross(axes(point_rows), own[..., 2:, :]), axis=-2)
            torque = own[..., 1, :] + about_origin + xp.cross(lever, force)
            found.append(xp.concatenate([force, torque], axis=-1))
        return found


def loads_in_poses(
    model: mujoco.MjModel, loads: Sequence[Load], qpos: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The loads on their bodies, [frames, loads, 6], and on the joints, [frames, nv]."""
    points: list[Point] = []

    def row_of(point: Point) -> int:
        points.append(point)
        return len(points) - 1

    wrenches, data = Wrenches(model, loads, row_of), mujoco.MjData(model)
    place = PointMotion(model, points)
    positions = np.empty((len(qpos), len(points), 3))
    for position, data.qpos in zip(positions, qpos, strict=True):
        mujoco.mj_kinematics(model, data)
        position[:] = place(data)[0]
    on_bodies = np.stack(wrenches(positions, values.astype(float)), 1)
    on_joints = np.zeros((len(qpos), model.nv))
    for total, own, data.qpos in zip(on_joints, on_bodies, qpos, strict=True):
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        for body, wrench in zip(wrenches.bodies, own, strict=True):
            mujoco.mj_applyFT(model, data, wrench[:3], wrench[3:], data.xipos[body], body, total)
    return on_bodies, on_joints
