"""The sense of sight, and the `task.camera` section that places it."""

from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, PositiveFloat, model_validator

from mjx_envs.core.moment import Moment
from mjx_envs.core.settings import Settings, Vector
from mjx_envs.senses.sense import Reading

if TYPE_CHECKING:
    from mjx_envs.senses.body_index import BodyIndex


class CameraSettings(Settings):
    """One of the model's cameras, by default its first, or one placed at `position`."""

    name: str | None = None
    """This camera of the model is used, and it may ride on a body. By default it is the model's
    first."""
    position: Vector | None = None
    """In place of one of the model's, a camera is put at this point of the world, in metres."""
    look_at: Vector = (0.0, 0.0, 0.0)
    """A camera that has a `position` looks at this point of the world, in metres."""
    up: Vector = (0.0, 0.0, 1.0)
    """For a camera that has a `position`, this direction of the world is up in the image."""
    fovy: float = Field(default=45.0, gt=0, lt=180)
    """A camera that has a `position` sees this many degrees from the bottom of the image to its
    top."""
    size: int = Field(default=32, ge=4, le=256)
    """The square image is this many pixels wide."""
    samples: int = Field(default=4, ge=1, le=64)
    """Each pixel is the mean of this many rays. More let a small image show finer positions."""
    depth: PositiveFloat | None = None
    """With this, the image gains a fourth channel, which falls from 1 at the eye to 0 at this many
    metres."""
    target_radius: PositiveFloat = 0.015
    """Each target is drawn as a red sphere with this radius, in metres. In the `reacher` task, the
    default is 0.05."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size, self.size, 3 + (self.depth is not None)

    @model_validator(mode="after")
    def _is_one_camera(self) -> Self:
        if self.name is not None and self.position is not None:
            raise ValueError("give the camera a `name` or a `position`, not both")
        return self


class CameraSense(Reading):
    """An image of the body and its targets, from 0 to 1, as `task.camera` sees them."""

    modality = "vision"
    standardise = False
    has_usual_noise = False

    name: str = "camera"

    def names(self, body: "BodyIndex") -> list[str]:
        return body.sight.names

    def read(self, moment: Moment) -> Any:
        return self.body.sight(moment.qpos[None], moment.target[None])
