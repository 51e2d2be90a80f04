"""The joints that users see, in the order of their own model.

An OpenSim joint may move along six curves of one coordinate. MJCF needs a joint for each, and those
stay out of sight.
"""

from collections.abc import Sequence

import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.bodies.couplings import levels_of
from mjx_envs.bodies.curves import Array
from mjx_envs.bodies.points import names


class Shown:
    def __init__(self, model: mujoco.MjModel) -> None:
        anatomy, every = anatomy_of(model), names(model, mujoco.mjtObj.mjOBJ_JOINT)
        self._model, self._is_all = model, anatomy is None
        self._levels = [] if anatomy is None else levels_of(model)
        self.joints = np.arange(model.njnt) if anatomy is None else anatomy.coordinates
        self.names = [every[joint] for joint in self.joints]
        self.by_address = _entries(every, model.jnt_qposadr, model.nq)  # for all of `qpos`
        self.qpos_names: list[str] = self.of(np.array(self.by_address)).tolist()
        self.qvel_names: list[str] = self.of(
            np.array(_entries(every, model.jnt_dofadr, model.nv))
        ).tolist()

    def of(self, values: Array) -> Array:
        """From [..., nq] or [..., nv]."""
        return values if self._is_all else values[..., self.joints]

    def whole_pose(self, qpos: Sequence[float] | np.ndarray) -> np.ndarray:
        """[..., nq], from the values that are shown."""
        return self.whole(np.asarray(qpos), np.zeros(np.shape(qpos)))[0]

    def whole(self, qpos: np.ndarray, qvel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[..., nq] and [..., nv], from the values that are shown."""
        if self._is_all:
            return qpos, qvel
        places, speeds = np.zeros((2, *qpos.shape[:-1], self._model.nq))
        places[..., self.joints], speeds[..., self.joints] = qpos, qvel
        for followers, leaders, _, _, curves in self._levels:
            places[..., followers], slopes, _ = curves.at(places[..., leaders])
            speeds[..., followers] = slopes * speeds[..., leaders]
        return places, speeds


def _entries(joints: list[str], addresses: np.ndarray, total: int) -> list[str]:
    """One name for each entry of `qpos` or `qvel`; ball and free joints have several."""
    return [
        joint if count == 1 else f"{joint}.{index}"
        for joint, count in zip(joints, np.diff(addresses, append=total), strict=True)
        for index in range(count)
    ]
