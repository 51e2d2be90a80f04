"""Where a camera is and how wide it sees: from one of the model's, or from a stated pose."""

from typing import NamedTuple

import mujoco
import numpy as np

from mjx_envs.bodies.points import names
from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.senses.vision.mounts import Mount, rotation_of
from mjx_envs.senses.vision.raycast import Frame, Triple


class View(NamedTuple):
    """A camera fixed in the world."""

    position: Triple
    look_at: Triple
    up: Triple = (0.0, 0.0, 1.0)
    fovy: float = 45.0

    def frame(self) -> Frame:
        back = np.subtract(self.position, self.look_at, dtype=float)
        right = np.cross(self.up, back)
        if not np.linalg.norm(right) > 1e-6 * np.linalg.norm(self.up) * np.linalg.norm(back):
            raise MotorloopError(
                f"a camera at {self.position} cannot look at {self.look_at} with {self.up} as up: "
                "the two points must differ, and up must not lie along the line between them."
            )
        axes = np.stack([right, np.cross(back, right), back], 1)
        return Frame(np.array(self.position, float), axes / np.linalg.norm(axes, axis=0))


class Viewpoint(NamedTuple):
    mount: Mount
    fovy: float
    orthographic: bool = False


def find_viewpoint(model: mujoco.MjModel, view: str | View) -> Viewpoint:
    if isinstance(view, View):
        return Viewpoint(Mount(0, *map(np.asarray, view.frame())), view.fovy)
    cameras = names(model, mujoco.mjtObj.mjOBJ_CAMERA)
    if view not in cameras:
        raise MotorloopError(unknown_name("camera", view, cameras))
    index = cameras.index(view)
    mode = mujoco.mjtCamLight(model.cam_mode[index]).name.removeprefix("mjCAMLIGHT_").lower()
    if mode != "fixed":
        raise MotorloopError(
            f"the camera '{view}' has mode=\"{mode}\", but only one that is fixed to the world or "
            "to a body can be used."
        )
    rotation = rotation_of(model.cam_quat[index])
    return Viewpoint(
        Mount(int(model.cam_bodyid[index]), model.cam_pos[index], rotation),
        float(model.cam_fovy[index]),
        bool(model.cam_projection[index] == int(mujoco.mjtProjection.mjPROJ_ORTHOGRAPHIC)),
    )
