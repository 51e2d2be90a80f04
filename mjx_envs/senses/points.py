"""Senses of where points of the body and their targets are, and of the error between them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.moment import Moment
from mjx_envs.senses.sense import Reading

if TYPE_CHECKING:
    from mjx_envs.senses.body_index import BodyIndex

TARGET_PREFIX = "target:"
ERROR_EMPHASIS = 2.0


def with_axes(labels: Sequence[str]) -> list[str]:
    return [f"{label}.{axis}" for label in labels for axis in "xyz"]


def squashed_error(body: "BodyIndex", moment: Moment, width: float) -> Any:
    import jax.numpy as jnp

    return jnp.tanh(moment.error / width).ravel()[body.tracked]


class Position(Reading):
    modality = "vision"

    of: tuple[str, ...] = ()

    def names(self, body: "BodyIndex") -> list[str]:
        return with_axes(self.of or body.markers)

    def read(self, moment: Moment) -> Any:
        return self.body.locate(self.of or self.body.markers, moment)[0]


class Velocity(Reading):
    modality = "vision"

    of: tuple[str, ...] = ()

    def names(self, body: "BodyIndex") -> list[str]:
        return with_axes(self.of or body.markers)

    def read(self, moment: Moment) -> Any:
        return self.body.locate(self.of or self.body.markers, moment)[1]


class Difference(Reading):
    """tanh((a − b) / width) for pairs of points; by default each marker and its target."""

    modality = "vision"
    standardise = False
    emphasis = ERROR_EMPHASIS

    of: tuple[str, ...] = ()
    minus: tuple[str, ...] = ()

    def _sides(self, body: "BodyIndex") -> tuple[Sequence[str], Sequence[str]]:
        firsts = self.of or body.markers
        seconds = self.minus or [TARGET_PREFIX + name for name in firsts]
        if len(firsts) != len(seconds):
            raise MotorloopError(
                f"sense 'difference' pairs `of` with `minus`, but they list "
                f"{len(firsts)} and {len(seconds)} points"
            )
        return firsts, seconds

    def names(self, body: "BodyIndex") -> list[str]:
        return with_axes([f"{a}-{b}" for a, b in zip(*self._sides(body), strict=True)])

    def read(self, moment: Moment) -> Any:
        import jax.numpy as jnp

        first, second = (self.body.locate(side, moment)[0] for side in self._sides(self.body))
        return jnp.tanh(1 / self.body.task.difference_width * (first - second))


class AngleError(Reading):
    standardise = False
    emphasis = ERROR_EMPHASIS

    def names(self, body: "BodyIndex") -> list[str]:
        if not body.tracks_angles:
            raise MotorloopError("sense 'angle_error' needs data.source=angles; use 'difference'")
        return [body.error_names[index] for index in body.tracked]

    def read(self, moment: Moment) -> Any:
        return squashed_error(self.body, moment, self.body.task.difference_width)
