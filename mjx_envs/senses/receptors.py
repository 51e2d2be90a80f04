"""Muscle spindles and tendon organs, in spikes a second.

The spindles' forms are Prochazka and Gorassini's (1998), with the cat's constants. Stretch is
taken relative to each muscle's own length, and force to its own strength, so they fit any body.
"""

import math
from abc import ABC
from typing import TYPE_CHECKING, Any

from mjx_envs.core.moment import Moment
from mjx_envs.senses.sense import Reading, Sense

if TYPE_CHECKING:
    from mjx_envs.senses.body_index import BodyIndex

FIBRE_MM = 40.0  # of the cat's muscle that the constants are for
IA_REST, II_REST = 82.0, 80.0
IB_THRESHOLD = 0.04  # of a muscle's greatest force
IB_ADAPTATION = ((0.133, 5.0), (0.567, 0.5))  # weights, and time constants in seconds


def stretch_mm(body: "BodyIndex", moment: Moment) -> tuple[Any, Any]:
    """Each muscle's stretch from its usual length, and the rate of that, as if it were a cat's.

    Where the body has fibres of their own length, as OpenSim's do, a spindle lies along those.
    """
    usual, lengths = moment.reference.usual_length, body.fibres.lengths
    if getattr(moment, "fibre_length", None) is None:
        stretch, speed = moment.muscle_length - usual, moment.muscle_velocity
    else:
        stretch, speed = moment.fibre_length - body.fibres.within(usual), moment.fibre_velocity
    return FIBRE_MM * stretch / lengths, FIBRE_MM * speed / lengths


def ia_response(body: "BodyIndex", moment: Moment) -> Any:
    """What stretch adds to the Ia rate."""
    stretch, speed = stretch_mm(body, moment)
    # Stands for sign(v) |v|^0.6, whose infinite slope at rest would ruin gradients.
    return 2 * stretch + 4.3 * speed * (speed**2 + 1) ** -0.2


class Receptor(Sense, ABC):
    modality = "proprioception"
    emphasis = 0.5

    def names(self, body: "BodyIndex") -> list[str]:
        return body.muscles


class Spindle(Receptor, Reading, ABC):
    def _rate(self, rest: float, response: Any, fusimotor: float, moment: Moment) -> Any:
        import jax

        return jax.nn.softplus(rest + response + fusimotor * self.body.activations(moment))


class SpindleIa(Spindle):
    """Each muscle spindle's primary ending, which mostly signals the speed of stretch."""

    def read(self, moment: Moment) -> Any:
        return self._rate(IA_REST, ia_response(self.body, moment), 50, moment)


class SpindleIi(Spindle):
    """Each muscle spindle's secondary ending, which signals length."""

    def read(self, moment: Moment) -> Any:
        return self._rate(II_REST, 13.5 * stretch_mm(self.body, moment)[0], 20, moment)


class TendonOrgan(Receptor):
    """Each tendon's Ib ending, which signals the logarithm of force and adapts to it."""

    def init(self, moment: Moment) -> Any:
        return (self._static(moment),) * len(IB_ADAPTATION)

    def step(self, state: Any, moment: Moment, key: Any) -> tuple[Any, Any]:
        static, rate, after = self._static(moment), 0, []
        for adapted, (weight, seconds) in zip(state, IB_ADAPTATION, strict=True):
            rate += weight * (static - adapted)
            after.append(static + math.exp(-self.body.period / seconds) * (adapted - static))
        return tuple(after), (static + rate).clip(0)

    def _static(self, moment: Moment) -> Any:
        import jax.numpy as jnp

        return 60 * jnp.log1p(
            abs(moment.muscle_force) / (IB_THRESHOLD * self.body.fibres.strengths)
        )
