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
    position: Vector | None = None
    look_at: Vector = (0.0, 0.0, 0.0)
    up: Vector = (0.0, 0.0, 1.0)
    fovy: float = Field(default=45.0, gt=0, lt=180)
    size: int = Field(default=32, ge=4, le=256)
    samples: int = Field(default=4, ge=1, le=64)
    depth: PositiveFloat | None = None
    target_radius: PositiveFloat = 0.015

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size, self.size, 3 + (self.depth is not None)

    @model_validator(mode="after")
    def _is_one_camera(self) -> Self:
        if self.name is not None and self.position is not None:
            raise ValueError("give the camera a `name` or a `position`, not both")
        return self


class CameraSense(Reading):
    modality = "vision"
    standardise = False
    has_usual_noise = False

    name: str = "camera"

    def names(self, body: "BodyIndex") -> list[str]:
        return body.sight.names

    def read(self, moment: Moment) -> Any:
        return self.body.sight(moment.qpos[None], moment.target[None])
