"""Turns columns of position and rotation, such as OpenSim's pelvis, into a free joint's poses."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from mjx_envs.bodies.points import names
from mjx_envs.bodies.registration import Alignment
from mjx_envs.core.errors import MotorloopError, unknown_name
from motorloop.config.data import FreeBody
from motorloop.data.preparation.alignment import axes_from_words

KEY = "data.free_body"
TIPPED = 45  # degrees


def free_joint_of(model: mujoco.MjModel, body: int) -> int | None:
    """The free joint that carries the body, with no other joint between them."""
    joint = int(model.body_jntadr[model.body_weldid[body]])
    return joint if joint >= 0 and model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_FREE else None


class FreeJoint:
    def __init__(self, model: mujoco.MjModel, settings: FreeBody):
        bodies = names(model, mujoco.mjtObj.mjOBJ_BODY)
        if settings.body not in bodies:
            raise MotorloopError(f"{KEY}: {unknown_name('body', settings.body, bodies)}")
        self.settings, self.body = settings, bodies.index(settings.body)
        if (joint := free_joint_of(model, self.body)) is None:
            raise MotorloopError(
                f"{KEY}: '{settings.body}' is not fixed to a body with a free joint. Pair columns "
                "with hinges and slides in data.joints."
            )
        self.joint, self.addresses = joint, model.jnt_qposadr[joint] + np.arange(7)
        self._slots = (*settings.position, *settings.rotation)
        self.columns = [column for column in self._slots if column is not None]
        self.are_angles = [slot >= 3 for slot, name in enumerate(self._slots) if name is not None]
        if not self.columns or len(set(self.columns)) < len(self.columns):
            raise MotorloopError(f"{KEY} needs columns, each for one position or rotation.")
        self._axes = _turn("axes", settings.axes)
        self._body_axes = _turn("body_axes", settings.body_axes)

        data, root = mujoco.MjData(model), model.jnt_bodyid[joint]
        mujoco.mj_kinematics(model, data)
        self._own, of_root = Rotation.from_quat(data.xquat[[self.body, root]], scalar_first=True)
        self._to_root = self._own.inv() * of_root
        self._root_place = self._own.inv().apply(data.xpos[root] - data.xpos[self.body])

    def poses(self, values: np.ndarray) -> np.ndarray:
        """[frames, 7] from the `columns` in metres and radians. A gap in one is a gap in all."""
        whole = ~np.isnan(values).any(1)
        six, poses = np.zeros((whole.sum(), 6)), np.full((len(values), 7), np.nan)
        six[:, [name is not None for name in self._slots]] = values[whole]
        if not len(six):
            return poses
        turns = self._oriented(Rotation.from_euler(self.settings.order.upper(), six[:, 3:]))
        places = self.settings.origin + self._axes.apply(six[:, :3]) + turns.apply(self._root_place)
        quaternions = (turns * self._to_root).as_quat(canonical=True, scalar_first=True)
        # A quaternion and its negative are one rotation, but differences are taken between them.
        flips = np.sum(quaternions[1:] * quaternions[:-1], 1) < 0
        quaternions[1:] *= np.cumprod(np.where(flips, -1, 1))[:, None]
        poses[whole] = np.hstack([places, quaternions])
        return poses

    @property
    def ground(self) -> Alignment:
        """The frame of the columns of position, in the model's world."""
        return Alignment(axes_from_words(self.settings.axes), 1.0, np.array(self.settings.origin))

    def doubts(self) -> list[str]:
        change = self._oriented(Rotation.identity()) * self._own.inv()
        tipped = np.degrees(np.arccos(np.clip(change.as_matrix()[2, 2], -1, 1)))
        if tipped < TIPPED:
            return []
        return [
            f"With all its angles at zero, '{self.settings.body}' is tipped {tipped:.0f}° from the "
            f"model's own pose. Check {KEY}.axes and {KEY}.body_axes; if the body's axes are the "
            "world's, the two are the same."
        ]

    def _oriented(self, recorded: Rotation) -> Rotation:
        return self._axes * recorded * self._body_axes.inv()


def _turn(key: str, words: tuple[str, str, str]) -> Rotation:
    axes = axes_from_words(words)
    if round(np.linalg.det(axes)) != 1:
        raise MotorloopError(
            f"{KEY}.{key} should use each axis once, with no mirroring, as [x, -z, y] does."
        )
    return Rotation.from_matrix(axes)
