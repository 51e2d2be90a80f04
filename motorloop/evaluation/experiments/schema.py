"""What an experiment file may say. Imports no JAX, so that mistakes are reported at once."""

from abc import ABC
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, Strict

from mjx_envs.core.settings import Latency, Names, Settings, Vector, listed

EACH = "each"


def _lowered(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


# Units are numbered; areas, muscles and a sense's channels are named.
Members = Annotated[tuple[Annotated[NonNegativeInt, Strict()] | str, ...], BeforeValidator(listed)]


class Intervention(Settings, ABC):
    """Each kind is told by the key that has its name."""

    onset: NonNegativeFloat = 0.0
    """It begins this many seconds into the rollout. A push acts from the nearest step of the
    physics, and the others from the next command."""
    duration: PositiveFloat | None = None
    """It lasts this many seconds. Left unset, it lasts to the end."""


class Eliminate(Intervention):
    """Removes senses, the network's memory, the stretch reflex or an area."""

    eliminate: Names = Field(min_length=1)
    """These senses, or the groups `vision`, `cues` and `proprioception`, are held at zero at the
    network's input, after their delay and scaling. `recurrent` starts every step from the network's
    first state, `reflex` cuts the stretch reflex, and an area's name silences it."""


class Perturb(Intervention):
    """Adds a signal to one sense, or to the network's units."""

    perturb: Annotated[str, BeforeValidator(_lowered)]
    """This is the name of the sense, or else `units`."""
    add: float | tuple[float, ...] | str
    """This is added, in the sense's own units. It is a number, a list with one for each channel, or
    a `.npy` file of [control steps, channels] that repeats from the onset."""
    of: Members = ()
    """Only these channels of the sense, or these units (by number from 0, or by area), are
    perturbed. By default all are."""
    feedback: bool = False
    """For `units`, if this is true, the signal is added to the network's state, so that it spreads.
    Otherwise only the read-out sees it."""
    direct: bool = False
    """For a sense, if this is true, the signal reaches the network at once. Otherwise it arrives
    after the sense's delay."""


class Silence(Intervention):
    """Holds some units, or the commands to some muscles, at zero."""

    silence: Literal["units", "muscles"]
    """This says whether `units` or `muscles` are silenced."""
    of: Members = Field(min_length=1)
    """These muscles, areas, or units (by number from 0) are silenced. `each` tries every one in
    turn."""

    @property
    def is_sweep(self) -> bool:
        return [_lowered(member) for member in self.of] == [EACH]


class Scale(Intervention):
    """Makes the body stronger, heavier or more damped, or less so."""

    scale: Literal["strength", "mass", "damping"]
    """This chooses the muscles' active force, the bodies' mass with their inertia, or the joints'
    damping."""
    by: NonNegativeFloat
    """It is multiplied by this."""
    of: Names = ()
    """Only these muscles, bodies or joints are changed. By default all are."""


class Model(Intervention):
    """Swaps the body for another."""

    model: str
    """This MJCF file, found from the experiment's folder, must have the same joints, muscles and
    timestep. The run's `model.lock`, `strength`, `mass` and `damping` apply to it too."""


class Push(Intervention):
    """Applies a force, or a field, to a point of the body."""

    push: str
    """The force acts at this site, or at this body's centre of mass."""
    force: Vector = (0.0, 0.0, 0.0)
    """This is the force, in newtons along the world's axes."""
    curl: Vector = (0.0, 0.0, 0.0)
    """The cross product of this vector, in N·s/m, and the point's velocity is added to the
    force."""


class Delayed(Intervention):
    """Changes how late the senses arrive."""

    delay: Latency
    """The senses arrive this many seconds late, in place of their usual delay."""
    of: Names = ()
    """Only these senses, or groups of senses, are changed. By default all are."""


KINDS: dict[str, type[Intervention]] = {
    "eliminate": Eliminate,
    "perturb": Perturb,
    "silence": Silence,
    "scale": Scale,
    "model": Model,
    "push": Push,
    "delay": Delayed,
}

Experiments = dict[str, list[Intervention]]


def can_film(items: Sequence[Intervention]) -> bool:
    """A lesion sweep saves no rollouts, and the camera knows only the run's own geometry."""
    return not any(isinstance(i, Model) or (isinstance(i, Silence) and i.is_sweep) for i in items)
