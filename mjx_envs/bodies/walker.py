"""How an OpenSim model stands on a level floor: its feet, and the joints that carry it about."""

from collections.abc import Callable, Sequence
from typing import Any

import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.bodies.curves import Array
from mjx_envs.bodies.floating import floating_root
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.points import Point, lineage, names
from mjx_envs.bodies.prescribed_joints import prescribed_joints
from mjx_envs.core.errors import MotorloopError, unknown_name

UP = np.array([0.0, 1.0, 0.0])


class Walker:
    """Its joints are all hinges and slides, so each has one place in `qpos` and in `qvel`."""

    def __init__(
        self,
        model: mujoco.MjModel,
        feet: Sequence[str],
        tracked: np.ndarray,
        row_of: Callable[[Point], int] = lambda point: 0,
    ):
        """`tracked` is a mask of joints. `row_of` has a point read, and gives its row."""
        anatomy, known = anatomy_of(model), names(model, mujoco.mjtObj.mjOBJ_BODY)
        if anatomy is None:
            raise MotorloopError("task.name=walking needs an OpenSim model (.osim).")
        if prescribed_joints(model).any():
            raise MotorloopError("task.name=walking moves freely, so it takes no model.prescribe.")
        if (root := floating_root(model)) is None or not np.allclose(root.up, UP):
            raise MotorloopError(
                "task.name=walking needs a body that is free to fall along −Y: no lock, spring or "
                "actuator may hold its pelvis up."
            )
        for foot in feet:
            if foot not in known[1:]:
                raise MotorloopError(f"task.feet: {unknown_name('body', foot, known[1:])}")
        self.feet, self.bodies = tuple(feet), [known.index(foot) for foot in feet]
        self.root, self.weight = root, root.weight
        self.mass = root.weight / float(np.linalg.norm(model.opt.gravity))

        data = mujoco.MjData(model)
        data.qpos = Linkage(model, []).posture
        mujoco.mj_kinematics(model, data)
        axes = data.xaxis[root.slides]
        is_level = np.abs(axes @ UP) < 1e-6
        if not is_level.any() or (~is_level).sum() != 1:
            raise MotorloopError("task.name=walking needs a pelvis that slides along the floor.")
        self.slides, self.axes = root.slides[is_level], axes[is_level]
        (self.lift,), body = root.slides[~is_level], model.jnt_bodyid[root.slides[0]]
        self._rise = float(data.xaxis[self.lift] @ UP)
        self._base = float(data.xpos[body] @ UP - self._rise * data.qpos[self.lift])
        self.turns = np.setdiff1d(np.flatnonzero(root.dofs), root.slides)
        self.free_axes = np.abs(axes).max(0) > 1e-6
        self.timed = np.union1d(np.flatnonzero(tracked), self.slides)  # whose speeds count

        self.spheres = [
            [s for s in anatomy.spheres if foot in lineage(model, known.index(s.body))]
            for foot in self.bodies
        ]
        self._rows = [
            [row_of(Point(known.index(name))) for name in dict.fromkeys(s.body for s in own)]
            for own in self.spheres
        ]

    def along_floor(self, joints: Array) -> Array:
        """The pelvis's place or velocity, [..., 3], from [..., nq] or [..., nv]."""
        return (joints[..., self.slides, None] * self.axes).sum(-2)

    def height(self, qpos: Array) -> Array:
        return self._base + self._rise * qpos[..., self.lift]

    def raised(self, qpos: np.ndarray, metres: float) -> np.ndarray:
        return qpos + metres / self._rise * (np.arange(qpos.shape[-1]) == self.lift)

    def ground_force(self, moment: Any) -> Array:
        """[..., feet, 3], in newtons."""
        force = moment.contact_force
        each = [sum(force[..., row, :] for row in rows) for rows in self._rows]
        return force.__array_namespace__().stack(each, axis=-2)
