"""The sense seam. Imports no JAX."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import NonNegativeFloat, model_validator

from mjx_envs.core.moment import Moment
from mjx_envs.core.part import Part
from mjx_envs.core.settings import Latency

if TYPE_CHECKING:
    from mjx_envs.senses.body_index import BodyIndex


class Sense(Part, ABC):
    """Something that the controller is told, written in JAX for one environment.

    Subclass it, and list an instance or its name in `task.senses`. It is then scaled, delayed,
    ablated and saved like any built-in sense.

    Attributes:
        standardise: A class variable. If true, the values are centred and divided by their spread
            over the training poses, each taken as the first moment of an episode. Make it false
            for values that are of order 1 already.
        emphasis: A class variable; the factor applied after that.
        modality: A class variable; "proprioception", "vision" or "cues" lets experiments remove
            this sense together with the others of that group.
    """

    part_kind: ClassVar[str] = "sense"
    standardise: ClassVar[bool] = True
    emphasis: ClassVar[float] = 1.0
    modality: ClassVar[str] = ""
    has_usual_noise: ClassVar[bool] = True  # whether `task.sensory_noise` applies to it

    alias: str | None = None
    """Observations and experiments call the sense this, in place of its name. It tells two senses
    of one kind apart."""
    delay: Latency | None = None
    """The sense arrives this many seconds late. Left unset, it is `task.delay` or, for muscles and
    joints, any `task.proprioceptive_delay`."""
    noise: NonNegativeFloat | None = None
    """Noise with this standard deviation is added to the scaled values in training. Left unset, it
    is `task.sensory_noise`, or none for the camera."""

    @abstractmethod
    def names(self, body: "BodyIndex") -> Sequence[str]:
        """One name for each value. `body` has `muscles`, `joints`, `markers` and `period`."""

    def init(self, moment: Moment) -> Any:
        """The state at the start of an episode: any pytree of arrays. By default there is none."""
        return None

    @abstractmethod
    def step(self, state: Any, moment: Moment, key: Any) -> tuple[Any, Any]:
        """The next state and the values. It is called once for each command, the first included."""

    @property
    def body(self) -> "BodyIndex":
        """The body that `names` is given, for use in `init` and `step`."""
        return self._context

    @model_validator(mode="before")
    @classmethod
    def _takes_its_points(cls, given: Any) -> Any:
        """Configs of format 1 give every sense an empty `of` and `minus`."""
        if not isinstance(given, dict) or cls._is_absent:
            return given
        foreign = [key for key in ("of", "minus") if key not in cls.model_fields]
        if named := [key for key in foreign if given.get(key)]:
            raise ValueError(f"sense '{given.get('name')}' takes no `{named[0]}`")
        return {key: value for key, value in given.items() if key not in foreign}


class Reading(Sense, ABC):
    """A sense with no state."""

    @abstractmethod
    def read(self, moment: Moment) -> Any: ...

    def step(self, state: None, moment: Moment, key: Any) -> tuple[None, Any]:
        return None, self.read(moment)
