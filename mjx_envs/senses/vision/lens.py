"""The rays of an image, in MuJoCo's camera frame: x to the right, y up, looking along -z."""

import math
from dataclasses import dataclass

import numpy as np

from mjx_envs.core.errors import MotorloopError


@dataclass(frozen=True)
class Lens:
    height: int
    width: int
    fovy: float  # degrees from top to bottom; metres if orthographic
    orthographic: bool = False
    samples: int = 1  # rays per pixel; more of them smooth edges
    far: float = math.inf  # nothing deeper is seen, and an empty pixel has this depth

    def __post_init__(self) -> None:
        if min(self.height, self.width, self.samples) < 1:
            raise MotorloopError(
                "an image needs at least one pixel and one sample per pixel, not "
                f"{self.height}×{self.width} with {self.samples}."
            )
        if not 0 < self.fovy < (math.inf if self.orthographic else 180):
            allowed = "positive" if self.orthographic else "between 0 and 180 degrees"
            raise MotorloopError(f"a camera's fovy must be {allowed}, not {self.fovy}.")

    def rays(self) -> tuple[np.ndarray, np.ndarray]:
        """Origins and unit directions, [3, samples * height * width], or [3] where all agree."""
        span = self.fovy if self.orthographic else 2 * math.tan(math.radians(self.fovy) / 2)
        down, right = _sample_points(self.samples)[:, :, None, None]
        rows, columns = np.indices((self.height, self.width))
        x = (columns + right - self.width / 2).ravel() * span / self.height
        y = (self.height / 2 - rows - down).ravel() * span / self.height
        if self.orthographic:
            return np.stack([x, y, np.zeros_like(x)]), np.array([0.0, 0.0, -1.0])
        directions = np.stack([x, y, -np.ones_like(x)])
        return np.zeros(3), directions / np.linalg.norm(directions, axis=0)


def _sample_points(count: int) -> np.ndarray:
    """[2, count], in a unit pixel, no two in one row or column.

    So `count` rays place an upright or level edge to 1/`count` of a pixel, where a square grid
    would need the square of that many.
    """
    index = np.arange(count)
    golden_order = np.argsort(np.argsort((index + 1) * (math.sqrt(5) - 1) / 2 % 1))
    return (np.stack([index, golden_order]) + 0.5) / count
