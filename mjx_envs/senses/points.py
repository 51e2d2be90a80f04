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
    """Where some points of the body, or their targets, are."""

    modality = "vision"

    of: tuple[str, ...] = ()
    """These points are sensed: sites, bodies, or `target:MARKER` for a marker's target. By default
    they are the markers."""

    def names(self, body: "BodyIndex") -> list[str]:
        return with_axes(self.of or body.markers)

    def read(self, moment: Moment) -> Any:
        return self.body.locate(self.of or self.body.markers, moment)[0]


class Velocity(Reading):
    """How fast some points of the body, or their targets, move."""

    modality = "vision"

    of: tuple[str, ...] = ()
    """These points are sensed: sites, bodies, or `target:MARKER` for a marker's target. By default
    they are the markers."""

    def names(self, body: "BodyIndex") -> list[str]:
        return with_axes(self.of or body.markers)

    def read(self, moment: Moment) -> Any:
        return self.body.locate(self.of or self.body.markers, moment)[1]


class Difference(Reading):
    """The error between pairs of points, as tanh((`of` − `minus`) / `task.difference_width`)."""

    modality = "vision"
    standardise = False
    emphasis = ERROR_EMPHASIS

    of: tuple[str, ...] = ()
    """Each pair starts with one of these sites or bodies, or `target:MARKER`. By default they are
    the markers."""
    minus: tuple[str, ...] = ()
    """These points are subtracted, one from each point in `of`. By default they are those markers'
    targets."""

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
    """As `difference`, but for each tracked joint. It needs `data.source: angles`."""

    standardise = False
    emphasis = ERROR_EMPHASIS

    def names(self, body: "BodyIndex") -> list[str]:
        if not body.tracks_angles:
            raise MotorloopError("sense 'angle_error' needs data.source=angles; use 'difference'")
        return [body.error_names[index] for index in body.tracked]

    def read(self, moment: Moment) -> Any:
        return squashed_error(self.body, moment, self.body.task.difference_width)
