"""The loss seam, and the `penalties` section of a config. Imports no JAX."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, NonNegativeFloat, field_validator

from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.part import FunctionPart, by_name
from mjx_envs.core.settings import Settings

PENALTIES = ("dynamics", "rates", "weights", "neural")


class Term(FunctionPart):
    """A loss of your own, to list in `penalties.terms`.

    Its value is logged as `penalty/NAME`. A config can give it as `{name: NAME, weight: 0.1}`,
    once the function is loaded with `--plugin` or has been made a `Term` in the same program.

    Args:
        function: Takes a `Window`, which is one environment's stretch of steps, and gives one
            number. It is written in JAX, and averaged over the environments.
        weight: What that number is multiplied by.
        name: By default the function's own. A plugin's function is found by this name.
    """

    part_kind: ClassVar[str] = "term"

    def __init__(
        self, function: Callable[[Any], Any] | None = None, weight: float = 1.0, **fields: Any
    ):
        if function is not None:
            fields.setdefault("name", getattr(function, "__name__", ""))
            if not (callable(function) and str(fields["name"]).isidentifier()):
                raise MotorloopError(
                    f"a Term takes a function with a name, not {function!r:.80}; "
                    "write it with `def`, or give the Term a name="
                )
        super().__init__(weight=weight, **fields)
        if function is not None:
            self._function = function
            self._register()


def _one_or_many(terms: Any) -> Any:
    return [terms] if isinstance(terms, str | dict) else terms


class PenaltySettings(Settings):
    traced = PENALTIES

    tracking: NonNegativeFloat = 1.0
    dynamics: NonNegativeFloat = 0.0
    rates: NonNegativeFloat = 0.0
    weights: NonNegativeFloat = 0.0
    neural: NonNegativeFloat = 0.0
    terms: Annotated[tuple[Annotated[Term, by_name(Term)], ...], BeforeValidator(_one_or_many)] = (
        Field(default=(), max_length=64)
    )

    @field_validator("terms")
    @classmethod
    def _have_their_own_names(cls, terms: tuple[Term, ...]) -> tuple[Term, ...]:
        names = [*PENALTIES, *(term.name for term in terms)]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the name '{repeated[0]}' is taken; give the Term another name=")
        return terms
