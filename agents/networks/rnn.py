"""µSim's network: x = tanh(W_in o + b), then a tanh RNN or a GRU."""

from typing import Any, Literal

from pydantic import NonNegativeFloat

from agents.networks.network import Network, Unrolled, Width


def _affine(layer: Any, inputs: Any) -> Any:
    return inputs @ layer["kernel"] + layer["bias"]


class Recurrent(Network):
    cell: Literal["rnn", "gru"] = "rnn"
    units: Width = 256
    recurrent_gain: NonNegativeFloat = 0.5

    def init(self, key: Any, inputs: int) -> Any:
        from agents.networks.recurrence import Weights

        gates = 3 if self.cell == "gru" else 1
        return Weights(self.units, gates, self.recurrent_gain).init(key, inputs)["params"]

    def step(self, params: Any, state: Any, obs: Any, key: Any) -> tuple[Any, Any]:
        state = self._advance(params, state, self._input_layer(params, obs))
        return state, state

    def unroll(self, params: Any, state: Any, obs: Any, first: Any, keys: Any) -> Unrolled:
        import jax.numpy as jnp

        from agents.networks.recurrence import CELLS, recur

        inputs = self._input_layer(params, obs)
        if len(obs) == 1:
            previous = jnp.where(first[..., None], 0, state)
            states = self._advance(params, previous[0], inputs[0])[None]
        else:
            # Only the recurrence is sequential: the other layers take all steps in one product.
            drive = _affine(params["drive"], inputs)
            previous, states = recur(CELLS[self.cell], params["recurrent"], first, drive, state)
        return Unrolled(previous, states, states, inputs)

    def weight_size(self, params: Any) -> Any:
        """The recurrent weights are left to `penalties.dynamics`."""
        return sum((params[layer]["kernel"] ** 2).sum() for layer in ("sense", "drive"))

    def sensitivity(self, params: Any, activity: Any) -> Any:
        if self.cell == "gru":
            return None
        return ((1 - activity**2) ** 2 * (params["recurrent"] ** 2).sum(0)).sum(-1)

    def _input_layer(self, params: Any, obs: Any) -> Any:
        import jax.numpy as jnp

        return jnp.tanh(_affine(params["sense"], obs))

    def _advance(self, params: Any, previous: Any, inputs: Any) -> Any:
        from agents.networks.recurrence import CELLS

        drive = _affine(params["drive"], inputs)
        return CELLS[self.cell](drive, previous @ params["recurrent"], previous)
