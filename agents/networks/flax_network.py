"""A Flax module as a network."""

import dataclasses
import json
from typing import Any

from pydantic import JsonValue

from agents.networks.network import Network
from mjx_envs.core import registry
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.part import fault

KIND = "Flax module"


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


class FlaxNetwork(Network):
    """A `flax.linen` module whose call takes (carry, obs) and gives (carry, activity).

    Its first carry comes from `initialize_carry`, as in Flax's own cells, or else is zeros of its
    `features` or `units`.
    """

    name: str = "flax"
    module: str
    """This is the name of the module's class: one of `flax.linen`, such as `LSTMCell`, or one that
    a plugin defines."""
    arguments: dict[str, JsonValue] = {}  # noqa: RUF012
    """The module is made with these plain values, as in `{features: 64}`."""

    @classmethod
    def of(cls, module: Any) -> "FlaxNetwork":
        name, arguments = type(module).__name__, {}
        for field in dataclasses.fields(module):
            value = getattr(module, field.name)
            if field.name in ("parent", "name") or value is field.default:
                continue
            try:
                arguments[field.name] = json.loads(json.dumps(value))
            except TypeError as error:
                raise MotorloopError(
                    f"{name}'s argument `{field.name}` cannot be stored in a config, which holds "
                    "only numbers, text, lists and dicts. Make it the default in a subclass."
                ) from error
        registry.register(KIND, name, type(module))
        return cls(module=name, arguments=arguments)

    def init(self, key: Any, inputs: int) -> Any:
        import jax.numpy as jnp

        variables = dict(self._built().init(key, self.initial_state(), jnp.zeros(inputs)))
        params = variables.pop("params", {})
        if variables:
            raise fault(self, "init", f"makes {', '.join(variables)}; keep all state in the carry")
        return params

    def initial_state(self) -> Any:
        import jax

        module = self._built()
        if hasattr(module, "initialize_carry"):
            return module.initialize_carry(jax.random.PRNGKey(0), (self.spec.obs_size,))
        size = getattr(module, "features", getattr(module, "units", None))
        if size is None:
            raise fault(self, "", "needs `initialize_carry`, or a `features` or `units` field")
        return jax.numpy.zeros(size)

    def step(self, params: Any, state: Any, obs: Any, key: Any) -> tuple[Any, Any]:
        # Flax draws any stream that it is not given from this one.
        return self._built().apply({"params": params}, state, obs, rngs={"params": key})

    @property
    def regions(self) -> Any:
        return getattr(self._built(), "regions", {})

    def _built(self) -> Any:
        return self._code()(**{key: _frozen(value) for key, value in self.arguments.items()})

    def _code(self) -> Any:
        import flax.linen as nn

        found = registry.find(KIND, self.module) or registry.find_in_plugins(self.module)
        found = found or getattr(nn, self.module, None)
        return found if isinstance(found, type) and issubclass(found, nn.Module) else None

    def _register(self) -> None:
        """Its own class is built in, and `of` registers the module."""

    def _code_name(self) -> str:
        return self.module
