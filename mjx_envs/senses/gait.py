"""Senses for walking."""

from abc import ABC
from typing import TYPE_CHECKING, Any

from pydantic import Field

from mjx_envs.core.moment import Moment
from mjx_envs.core.settings import Latency
from mjx_envs.senses.points import with_axes
from mjx_envs.senses.sense import Reading

if TYPE_CHECKING:
    from mjx_envs.senses.body_index import BodyIndex

# Errors of these sizes read as 1, in rad/s and m/s.
TURNING, SLIDING = 2.0, 0.3


class OfWalking(Reading, ABC):
    standardise = False


class GaitPhase(OfWalking):
    """The rhythm of a walk: sines and cosines of the share of its cycle that has passed."""

    modality = "cues"

    delay: Latency | None = 0.0
    """The rhythm is the controller's own, so `task.delay` does not apply unless this is `null`."""
    harmonics: int = Field(default=4, ge=1, le=32)
    """They turn once in a cycle, twice, and so on up to this many times."""

    def names(self, body: "BodyIndex") -> list[str]:
        _ = body.walker
        return [f"{kind}{n + 1}" for kind in ("sin", "cos") for n in range(self.harmonics)]

    def read(self, moment: Moment) -> Any:
        import jax.numpy as jnp

        angles = 2 * jnp.pi * moment.reference.phase * jnp.arange(1, self.harmonics + 1)
        return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)])


class SpeedError(OfWalking):
    """How much faster each joint of a walker moves than the recorded one did, over the ground."""

    modality = "proprioception"

    def names(self, body: "BodyIndex") -> list[str]:
        return [body.joints[joint] for joint in body.walker.timed]

    def read(self, moment: Moment) -> Any:
        import numpy as np

        walker = self.body.walker
        usual = np.where(np.isin(walker.timed, walker.root.slides), SLIDING, TURNING)
        return (moment.qvel - moment.reference.speeds)[walker.timed] / usual


class GroundForce(OfWalking):
    """The force of the ground on each foot of a walker, in body weights."""

    modality = "proprioception"

    def names(self, body: "BodyIndex") -> list[str]:
        return with_axes(body.walker.feet)

    def read(self, moment: Moment) -> Any:
        return self.body.walker.ground_force(moment) / self.body.walker.weight
