"""One recurrent layer: µSim's tanh RNN or GRU after an input layer, or leaky rectified units."""

from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat

from agents.networks.network import Network, Unrolled, Width
from mjx_envs.core.settings import is_off, listed

TimeConstants = Annotated[
    tuple[Annotated[float, Field(gt=0, le=5)], ...],
    BeforeValidator(listed),
    Field(min_length=1, max_length=2),
]


def _affine(layer: Any, inputs: Any) -> Any:
    return inputs @ layer["kernel"] + layer["bias"]


class Recurrent(Network):
    """One layer of units that are all connected to each other."""

    traced = ("recurrent_gain", "input_gain", "noise")

    cell: Literal["rnn", "gru", "leaky"] = "rnn"
    """`rnn` is µSim's tanh units and `gru` is gated ones, each after an input layer. `leaky` units
    have a time constant, rates from 0 to 1, and no input layer."""
    units: Width = 256
    """The layer has this many units."""
    recurrent_gain: NonNegativeFloat = 0.5
    """The first weights among the units have this spectral radius. Near 1, activity lingers for
    longer."""
    input_gain: NonNegativeFloat = 1.0
    """The first weights from the senses are multiplied by this."""
    time_constant: TimeConstants = (0.05,)
    """Leaky units follow their input with this time constant, in seconds. Given
    `[shortest, longest]`, the units' are spread evenly between those on a log scale."""
    noise: NonNegativeFloat = 0.0
    """In training, noise is added to each unit's input, with this standard deviation for one draw
    every 10 ms."""

    def init(self, key: Any, inputs: int) -> Any:
        from agents.networks.recurrence import Weights

        gates = 3 if self.cell == "gru" else 1
        weights = Weights(self.units, gates, self.recurrent_gain, self.cell != "leaky")
        params = weights.init(key, inputs)["params"]
        params["sense" if "sense" in params else "drive"]["kernel"] *= self.input_gain
        return params

    def step(self, params: Any, state: Any, obs: Any, key: Any) -> tuple[Any, Any]:
        drive, _ = self._drive(params, obs, key)
        state = self._cell(drive, state @ params["recurrent"], state)
        return state, state

    def unroll(self, params: Any, state: Any, obs: Any, first: Any, keys: Any) -> Unrolled:
        import jax.numpy as jnp

        from agents.networks.recurrence import recur

        # Only the recurrence is sequential: the other layers take all steps in one product.
        drive, inputs = self._drive(params, obs, keys[0, 0])
        if len(obs) == 1:
            previous = jnp.where(first[..., None], 0, state)
            states = self._cell(drive[0], previous[0] @ params["recurrent"], previous[0])[None]
        else:
            previous, states = recur(self._cell, params["recurrent"], first, drive, state)
        return Unrolled(previous, states, states, inputs)

    def without_noise(self) -> Self:
        return self.model_copy(update={"noise": 0.0})

    def weight_size(self, params: Any) -> Any:
        """The recurrent weights are left to `penalties.dynamics`."""
        layers = (params[layer] for layer in ("sense", "drive") if layer in params)
        return sum((layer["kernel"] ** 2).sum() for layer in layers)

    def sensitivity(self, params: Any, activity: Any) -> Any:
        if self.cell != "rnn":
            return None
        return ((1 - activity**2) ** 2 * (params["recurrent"] ** 2).sum(0)).sum(-1)

    @property
    def _cell(self) -> Any:
        import numpy as np

        from agents.networks.recurrence import CELLS, leaky

        if self.cell != "leaky":
            return CELLS[self.cell]
        seconds = np.geomspace(self.time_constant[0], self.time_constant[-1], self.units)
        return partial(leaky, np.exp(-self.spec.period / seconds).astype(np.float32))

    def _drive(self, params: Any, obs: Any, key: Any) -> tuple[Any, Any]:
        """What the units are given from outside, and the rates of any input layer."""
        import jax

        inputs = jax.numpy.tanh(_affine(params["sense"], obs)) if "sense" in params else None
        drive = _affine(params["drive"], obs if inputs is None else inputs)
        if not is_off(self.noise):
            deviation = self.noise * self.spec.noise_scale
            drive += deviation * jax.random.normal(key, drive.shape)
        return drive, inputs
