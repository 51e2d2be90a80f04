"""A task's camera, as observations: a flat image of the body and its targets."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.bodies.points import names
from mjx_envs.core.errors import MotorloopError
from mjx_envs.senses.camera import CameraSettings
from mjx_envs.senses.vision.camera import Camera, Sphere
from mjx_envs.senses.vision.raycast import Image
from mjx_envs.senses.vision.viewpoint import View

TARGET_COLOUR = (1.0, 0.1, 0.1)


def view_of(model: mujoco.MjModel, settings: CameraSettings) -> str | View:
    if settings.position is not None:
        return View(settings.position, settings.look_at, settings.up, settings.fovy)
    if settings.name is not None:
        return settings.name
    if not model.ncam:
        raise MotorloopError(
            "the model has no camera; place one with task.camera.position and task.camera.look_at"
        )
    return names(model, mujoco.mjtObj.mjOBJ_CAMERA)[0]


def with_depth(image: Image, far: float) -> jax.Array:
    """Colour, then a channel that is 255 at the eye and 0 from `far` on."""
    nearness = jnp.round(255 * jnp.clip(1 - image.depth / far, 0, 1))
    return jnp.concatenate([image.rgb, nearness[..., None]], -1)


class Sight:
    def __init__(self, model: mujoco.MjModel, settings: CameraSettings, targets: int):
        self.settings = settings
        spheres = [Sphere(settings.target_radius, TARGET_COLOUR)] * targets
        try:
            view = view_of(model, settings)
            self.camera = Camera(model, view, settings.size, spheres, samples=settings.samples)
        except MotorloopError as error:
            raise MotorloopError(f"task.camera: {error}") from error

    @property
    def names(self) -> list[str]:
        places = np.ndindex(*self.settings.shape)
        return [f"{row}.{column}.{'rgbd'[channel]}" for row, column, channel in places]

    def __call__(self, qpos: jax.Array, targets: jax.Array) -> jax.Array:
        """[envs, values], each a whole number of 255ths."""
        image, far = self.camera.render(qpos, targets), self.settings.depth
        levels = image.rgb if far is None else with_depth(image, far)
        return levels.reshape(len(qpos), -1) / 255
