"""A sense made from a plain function of the moment."""

from abc import ABC
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from mjx_envs.core.moment import Moment
from mjx_envs.senses.sense import Reading

if TYPE_CHECKING:
    from mjx_envs.senses.body_index import BodyIndex


class FunctionSense(Reading, ABC):
    """Its values are numbered."""

    function: ClassVar[Callable[[Moment], Any]]

    def names(self, body: "BodyIndex") -> list[str]:
        import jax

        values = jax.eval_shape(lambda moment: jax.numpy.asarray(self.read(moment)), body.example)
        return list(map(str, range(values.size)))

    def read(self, moment: Moment) -> Any:
        return self._code()(moment)

    def _code(self) -> Any:
        return type(self).function


def sense_from(name: str, read: Callable[[Moment], Any]) -> None:
    """Defining the class registers it."""
    members = {
        "__annotations__": {"name": str},
        "__module__": "added",
        "name": name,
        "function": staticmethod(read),
    }
    type(name, (FunctionSense,), members)
