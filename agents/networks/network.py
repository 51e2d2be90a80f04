"""The network seam. Imports no JAX."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple

from pydantic import Field

from mjx_envs.core.part import Part, calling, expect_alike, expect_pair, fault, shapes

if TYPE_CHECKING:
    from mjx_envs.core.env import EnvSpec

Width = Annotated[int, Field(ge=1, le=8192)]
AREA_NAME = r"[A-Za-z][\w-]{0,39}"  # it also names a folder


class Unrolled(NamedTuple):
    """A network over a stretch of time; each array is [time, batch, ...]."""

    previous: Any  # the state that each step started from
    state: Any
    activity: Any
    inner: Any = None  # the rates of any further layer, which `penalties.rates` also counts


class Network(Part, ABC):
    """The recurrent network of a controller, written in JAX for one environment.

    Subclass it, define `init` and `step`, and pass an instance as a config's "controller". Its
    fields become keys under `controller`. Motorloop batches it, restarts it with each episode, and
    adds a linear read-out from its activity to the muscles.

    Attributes:
        units: Optional, as a field or a property. It sizes the default `initial_state`.
        regions: Optional, as a class variable or a property: `{name: slice}` of the activity.
            Experiments and analyses then take these areas by name.
        activity_bound: Optional, as a field. The report card counts activity near plus or minus
            this as saturated; by default it is 1.
    """

    part_kind: ClassVar[str] = "network"
    if not TYPE_CHECKING:  # so that a subclass may make either a field, a property or a constant
        units: ClassVar[int]
        regions: ClassVar[Any]

    start_from: str | None = None
    """Training starts from the best weights of this run folder, and keeps its scaling of the
    senses. That run must have the same senses, muscles and network."""
    initial_command: float = Field(default=0.2, gt=0, lt=1)
    """The untrained controller gives each muscle about this share of its range of commands."""

    @abstractmethod
    def init(self, key: Any, inputs: int) -> Any:
        """The first parameters: any pytree of float arrays. `inputs` is the size of `obs`."""

    @abstractmethod
    def step(self, params: Any, state: Any, obs: Any, key: Any) -> tuple[Any, Any]:
        """The next state, and the activity of the units as a vector. `key` is for any noise."""

    def initial_state(self) -> Any:
        """The state at the start of an episode: any pytree of arrays. By default, zeros."""
        import jax.numpy as jnp

        if not hasattr(self, "units"):
            raise fault(self, "", "needs a `units` field, or an `initial_state` of its own")
        return jnp.zeros(self.units)

    @property
    def spec(self) -> "EnvSpec":
        """The task: its `period` in seconds, `obs_size`, `obs_names` and `action_size`."""
        return self._context

    def without_noise(self) -> "Network":
        """The network that evaluations run. By default it is this one, on a fixed draw of keys."""
        return self

    def constrain_read_out(self, kernel: Any, bias: Any) -> tuple[Any, Any]:
        """The read-out's weights [units, muscles] and biases as they act, such as with a mask."""
        return kernel, bias

    def learnable(self, params: Any) -> Any:
        """The parameters, with `jax.lax.stop_gradient` on any that training must leave alone."""
        return params

    def alter(self, state: Any, gain: Any, added: Any) -> Any:
        """The state after an experiment adds `added` to each unit and multiplies it by `gain`.

        By default it gives None, and this is done to the state's own values. That is right where
        a state of zero makes a unit silent. The state must then be a dict by the names in
        `regions`, or have one entry for each unit in all of its arrays.
        """
        return None

    def weight_size(self, params: Any) -> Any:
        """What `penalties.weights` counts, besides the read-out: by default each matrix squared."""
        import jax

        return sum((leaf**2).sum() for leaf in jax.tree.leaves(params) if leaf.ndim > 1)

    def sensitivity(self, params: Any, activity: Any) -> Any:
        """‖∂state/∂previous state‖² at each step, if it has a closed form; by default, None."""
        return None

    def unroll(self, params: Any, state: Any, obs: Any, first: Any, keys: Any) -> Unrolled:
        """`step` over [time, batch], restarted where `first`. Override it only for speed."""
        import jax

        from mjx_envs.core.env import select

        def advance(state: Any, now: Any) -> tuple[Any, Unrolled]:
            obs, first, keys = now
            fresh = jax.vmap(lambda _: checked_state(self))(first)
            previous = select(first, fresh, state)
            step = jax.vmap(lambda *given: checked_step(self, params, *given))
            state, activity = step(previous, obs, keys)
            return state, Unrolled(previous, state, activity)

        if len(obs) == 1:
            return jax.tree.map(lambda x: x[None], advance(state, (obs[0], first[0], keys[0]))[1])
        return jax.lax.scan(advance, state, (obs, first, keys))[1]


def checked_state(network: Network) -> Any:
    import jax

    with calling(network, "initial_state"):
        state = jax.tree.map(jax.numpy.asarray, network.initial_state())
    if any(
        str(leaf.dtype).startswith(("uint32", "key", "complex")) for leaf in jax.tree.leaves(state)
    ):
        raise fault(
            network,
            "initial_state",
            f"holds a key or complex numbers, {shapes(state):.300}, but a state is kept as real "
            "floats; for noise, use the key that `step` is given",
        )
    return state


def checked_step(network: Network, params: Any, state: Any, obs: Any, key: Any) -> tuple[Any, Any]:
    with calling(network, "step"):
        result = network.step(params, state, obs, key)
    after, activity = expect_pair(network, "step", result, "its state and its activity")
    expect_alike(network, "step", state, after)
    if getattr(activity, "ndim", None) != 1 or not activity.size:
        raise fault(network, "step", f"must give its activity as a vector, not {shapes(activity)}")
    return after, activity
