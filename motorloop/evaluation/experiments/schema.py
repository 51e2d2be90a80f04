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
    duration: PositiveFloat | None = None


class Eliminate(Intervention):
    eliminate: Names = Field(min_length=1)


class Perturb(Intervention):
    perturb: Annotated[str, BeforeValidator(_lowered)]
    add: float | tuple[float, ...] | str
    of: Members = ()
    feedback: bool = False
    direct: bool = False  # at the network's input, past the sense's delay


class Silence(Intervention):
    silence: Literal["units", "muscles"]
    of: Members = Field(min_length=1)

    @property
    def is_sweep(self) -> bool:
        return [_lowered(member) for member in self.of] == [EACH]


class Scale(Intervention):
    scale: Literal["strength", "mass", "damping"]
    by: NonNegativeFloat
    of: Names = ()


class Model(Intervention):
    model: str


class Push(Intervention):
    push: str
    force: Vector = (0.0, 0.0, 0.0)
    curl: Vector = (0.0, 0.0, 0.0)


class Delayed(Intervention):
    delay: Latency
    of: Names = ()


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
