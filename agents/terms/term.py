"""The loss seam, and the `penalties` section of a config. Imports no JAX."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, NonNegativeFloat, field_validator

from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.part import FunctionPart, by_name
from mjx_envs.core.registry import is_built_in
from mjx_envs.core.settings import Settings

PENALTIES = ("dynamics", "rates", "weights", "neural", "command_change", "unit_change")


class Term(FunctionPart):
    """A loss of your own, to list in `penalties.terms`.

    Its value is logged as `penalty/NAME`. A config can give it as `{name: NAME, weight: 0.1}`,
    once the function is loaded with `--plugin` or has been made a `Term` in the same program.

    Args:
        function: Takes a `Window`, which is one environment's stretch of steps, and gives one
            number. It is written in JAX, and averaged over the environments.
        weight: What that number is multiplied by.
        name: What it is logged as; by default the function's own name.
        arguments: Plain values that the function is given by keyword, after the window. They are
            stored with the run. Those of a `functools.partial` count as these.
    """

    part_kind: ClassVar[str] = "term"

    def __init__(
        self, function: Callable[..., Any] | str | None = None, weight: float = 1.0, **fields: Any
    ):
        if isinstance(function, partial) and not function.args:
            fields["arguments"] = function.keywords | fields.get("arguments", {})
            function = function.func
        if isinstance(function, str | None):  # as a config gives it
            super().__init__(function=function, weight=weight, **fields)
            return
        own = str(getattr(function, "__name__", ""))
        name = fields.pop("name", own)
        if not (callable(function) and str(name).isidentifier()):
            raise MotorloopError(
                f"a Term takes a function with a name, not {function!r:.80}; "
                "write it with `def`, or give the Term a name="
            )
        defined_as = own if own.isidentifier() and own != name else None
        super().__init__(name=name, function=defined_as, weight=weight, **fields)
        self._function = function
        if not is_built_in(function):
            self._register()


def _one_or_many(terms: Any) -> Any:
    return [terms] if isinstance(terms, str | dict) else terms


class PenaltySettings(Settings):
    """Costs on the controller. Each is a mean over steps, logged unweighted as `penalty/NAME`."""

    traced = ("tracking", *PENALTIES)

    tracking: NonNegativeFloat = 1.0
    """Under `bptt`, the distance to the target is multiplied by this in the loss. Other learners
    take no other value."""
    dynamics: NonNegativeFloat = 0.0
    """This weighs how strongly the state depends on the one before, ‖∂hₜ/∂hₜ₋₁‖², which favours
    simple dynamics. For any cell but `rnn`, it is estimated with one random probe."""
    rates: NonNegativeFloat = 0.0
    """This weighs the summed squares of the units' activity, and of any input layer's. A little of
    it also makes learning faster and steadier."""
    weights: NonNegativeFloat = 0.0
    """This weighs the summed squares of the weights. The `recurrent` network leaves its recurrent
    weights out, and other networks count every matrix."""
    neural: NonNegativeFloat = 0.0
    """This weighs the mean squared error between the first N units and the N recorded neurons,
    after the hold. Neural scores are then no longer held out on the training conditions."""
    command_change: NonNegativeFloat = 0.0
    """This weighs the mean squared change of the commands in 10 ms, against the size of those that
    the movements need. It makes the commands smoother."""
    unit_change: NonNegativeFloat = 0.0
    """This weighs the summed squares of the units' change in 10 ms. It makes their activity
    smoother."""
    terms: Annotated[tuple[Annotated[Term, by_name(Term)], ...], BeforeValidator(_one_or_many)] = (
        Field(default=(), max_length=64)
    )
    """These losses of your own are added. Each is the name of a function that a plugin defines, or
    a mapping with that `name` and a `weight`."""

    @field_validator("terms")
    @classmethod
    def _have_their_own_names(cls, terms: tuple[Term, ...]) -> tuple[Term, ...]:
        names = [*PENALTIES, *(term.name for term in terms)]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"the name '{repeated[0]}' is taken; give the Term another name=")
        return terms
