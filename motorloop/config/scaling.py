"""The `model.scale` keys: how an OpenSim model is fitted to a subject."""

from typing import Self

from pydantic import PositiveFloat, model_validator

from mjx_envs.core.settings import Name, Settings
from motorloop.config.data import Length
from motorloop.config.loads import SignedAxis


class Subject(Settings):
    """What OpenSim's Scale tool is given. A key here overrules the setup file."""

    setup: Name | None = None
    """This is a setup file of OpenSim's Scale tool. Without one, each body is measured between the
    markers at its ends."""
    static: Name | None = None
    """This file holds the markers of the subject standing still, in any format of markers."""
    markers: Name | None = None
    """This is OpenSim's file of a `MarkerSet`, which says where the markers sit on the generic
    model. It is needed if the model does not have them."""
    mass: PositiveFloat | None = None
    """The subject weighs this many kilograms. It is needed if there is no setup file."""
    time: tuple[float, float] | None = None
    """The static trial is averaged over this `[start, end]`, in seconds on its own clock. With no
    setup file, the default is all of it."""
    unit: Length = None
    """The static trial is in `m`, `cm` or `mm`, or else one unit is this many metres. Left unset,
    its file must state the unit."""
    axes: tuple[SignedAxis, SignedAxis, SignedAxis] = ("x", "y", "z")
    """This gives the static trial's axis along each of the model's x, y and z, as `data.axes` does
    for movements. A lab with Z up needs `[x, z, -y]`."""

    @model_validator(mode="after")
    def _is_enough(self) -> Self:
        if self.setup is None and None in (self.static, self.mass):
            raise ValueError("it needs a `setup` file, or else the `static` trial and the `mass`")
        if len({word[-1] for word in self.axes}) < 3:
            raise ValueError("`axes` should name each of x, y and z once")
        if self.time and self.time[0] >= self.time[1]:
            raise ValueError("`time` is [start, end] in seconds, with start before end")
        return self
