"""A network of brain areas with leaky, rectified units. Imports no JAX."""

import math
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, model_validator

from agents.networks.network import AREA_NAME, Network, Width
from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.settings import Latency, Names, Settings

ALL, SENSES, READ_OUT = "all", "senses", "read_out"


class Area(Settings):
    """One area of an `Areas` network."""

    name: str = Field(pattern=f"^{AREA_NAME}$")
    """Connections, experiments and analyses call the area this. It starts with a letter, and has up
    to 40 letters, digits, `_` and `-`."""
    units: Width = 64
    """The area has this many units."""
    time_constant: float = Field(default=0.05, gt=0, le=60)
    """Its units follow their input with this time constant, in seconds."""
    inputs: Names = ()
    """The area receives the senses of these names, or `all` of them."""
    output: bool = False
    """If this is true, the commands to the muscles are read out from the area."""
    recurrent_gain: NonNegativeFloat = 0.5
    """Its first weights onto itself have this size, and at 0 it has none. A connection from the
    area to itself replaces them."""
    inhibitory: float = Field(default=0.25, ge=0, le=1)
    """Under Dale's law, this share of its units inhibits. They are its last ones."""
    noise: NonNegativeFloat = 0.0
    """In training, noise gives each unit's potential this standard deviation."""


class Connection(Settings):
    """The weights from one area of an `Areas` network to another."""

    source: str
    """The area of this name sends."""
    target: str
    """The area of this name receives."""
    delay: Latency = 0.0
    """Signals arrive this many seconds late, rounded to whole commands. That is on top of the one
    command that any signal between units takes."""
    gain: NonNegativeFloat = 1.0
    """The first weights have this size."""
    density: float = Field(default=1.0, gt=0, le=1)
    """This share of the pairs of units is connected, drawn at random."""
    mask: tuple[tuple[Literal[0, 1], ...], ...] | None = None
    """These rows of 0 and 1, [source units, target units], forbid or allow each pair. By default
    all are allowed."""

    @property
    def name(self) -> str:
        return f"{self.source}->{self.target}"


class Areas(Network):
    """Areas of leaky units with rectified rates, joined by masked and delayed connections.

    Each unit's potential x follows τ dx/dt = −x + Σ W r + U o + b + noise, for rates r of other
    units and senses o. Its rate is r = tanh(softplus(4x) / 4), which lies between 0 and 1.
    """

    areas: tuple[Area, ...] = Field(min_length=1, max_length=32)
    """These are the areas, whose units lie in this order in the activity."""
    connections: tuple[Connection, ...] = ()
    """These connections join the areas."""
    dale: bool = False
    """If this is true, Dale's law holds: all the weights that leave a unit, to other units or to
    the muscles, keep one sign. The weights from the senses stay free."""
    plastic: Names = (ALL,)
    """These weights learn: `all`, or any of `A->B` for a connection, `senses->A` for an area's
    input weights and biases, and `read_out`."""
    mask_seed: int = Field(default=0, ge=0, lt=2**32)
    """This seed chooses the pairs of units where a connection has a `density`."""

    @property
    def units(self) -> int:
        """Of all areas together."""
        return sum(area.units for area in self.areas)

    @property
    def regions(self) -> dict[str, slice]:
        """Where each area lies in the activity."""
        regions, start = {}, 0
        for area in self.areas:
            regions[area.name], start = slice(start, start + area.units), start + area.units
        return regions

    def signs(self, area: str) -> Any:
        """Under Dale's law, 1 for each excitatory unit of an area and −1 for each other."""
        import numpy as np

        own = self._area(area)
        inhibitory = round(own.inhibitory * own.units)
        return np.repeat(np.array([1, -1], np.float32), [own.units - inhibitory, inhibitory])

    def weights(self, params: Any) -> dict[str, Any]:
        """Each connection's weights as they act, [source units, target units], by "A->B"."""
        return {
            link.name: self._constrained(link.source, params[link.name]) * self._mask(link)
            for link in self._links
        }

    def init(self, key: Any, inputs: int) -> Any:
        import jax
        import jax.numpy as jnp

        params: dict[str, Any] = {}
        keys = iter(jax.random.split(key, len(self._links) + len(self.areas)))
        for link in self._links:
            senders = self._area(link.source).units
            shape = (senders, self._area(link.target).units)
            fan_in = max(1, senders * float(self._mask(link).mean()))
            # Without units of the other sign to cancel them, inputs add up in full.
            is_one_sided = self.dale and len(set(self.signs(link.source))) == 1
            deviation = link.gain / (fan_in if is_one_sided else math.sqrt(fan_in))
            params[link.name] = deviation * jax.random.normal(next(keys), shape)
        for area in self.areas:
            count = len(self._columns(area))
            kernel = jax.random.normal(next(keys), (count, area.units)) / math.sqrt(max(1, count))
            params[f"{SENSES}->{area.name}"] = {"kernel": kernel, "bias": jnp.zeros(area.units)}
        return params

    def initial_state(self) -> Any:
        """Each area's potentials, and its latest rates, newest first, as far back as any delay."""
        import jax.numpy as jnp

        state = {}
        for area in self.areas:
            delays = [self._delay(link) for link in self._links if link.source == area.name]
            rates = jnp.zeros((1 + max(delays, default=0), area.units))
            state[area.name] = {"potential": jnp.zeros(area.units), "rates": rates}
        return state

    def step(self, params: Any, state: Any, obs: Any, key: Any) -> tuple[Any, Any]:
        import jax
        import jax.numpy as jnp

        from agents.networks.recurrence import rectified

        weights, after = self.weights(params), {}
        is_noisy = any(area.noise for area in self.areas)
        noise = jax.random.normal(key, (self.units,)) if is_noisy else jnp.zeros(self.units)
        for area in self.areas:
            senses, own = params[f"{SENSES}->{area.name}"], state[area.name]
            drive = obs[self._columns(area)] @ senses["kernel"] + senses["bias"]
            for link in self._links:
                if link.target == area.name:
                    drive += state[link.source]["rates"][self._delay(link)] @ weights[link.name]
            # Exact for a steady drive, so any time constant is stable.
            kept = math.exp(-self.spec.period / area.time_constant)
            potential = kept * own["potential"] + (1 - kept) * drive
            potential += area.noise * math.sqrt(1 - kept**2) * noise[self.regions[area.name]]
            rate = rectified(potential)
            rates = jnp.concatenate([rate[None], own["rates"][:-1]])
            after[area.name] = {"potential": potential, "rates": rates}
        return after, jnp.concatenate([own["rates"][0] for own in after.values()])

    def learnable(self, params: Any) -> Any:
        import jax

        return {
            name: own if {ALL, name} & {*self.plastic} else jax.lax.stop_gradient(own)
            for name, own in params.items()
        }

    def without_noise(self) -> Self:
        quiet = tuple(area.model_copy(update={"noise": 0.0}) for area in self.areas)
        return self.model_copy(update={"areas": quiet})

    def constrain_read_out(self, kernel: Any, bias: Any) -> tuple[Any, Any]:
        import jax.numpy as jnp

        kernel, bias = self.learnable({READ_OUT: (kernel, bias)})[READ_OUT]
        rows = [
            self._constrained(area.name, kernel[self.regions[area.name]]) * area.output
            for area in self.areas
        ]
        return jnp.concatenate(rows), bias

    def alter(self, state: Any, gain: Any, added: Any) -> Any:
        """Rates that are already on their way to another area still arrive."""
        after = {}
        for name, units in self.regions.items():
            potential, rates = state[name]["potential"], state[name]["rates"]
            after[name] = {
                "potential": (potential + added[units]) * gain[units],
                "rates": rates.at[0].set((rates[0] + added[units]) * gain[units]),
            }
        return after

    @property
    def _links(self) -> list[Connection]:
        """The connections, with each area's onto itself."""
        own = [
            Connection(source=area.name, target=area.name, gain=area.recurrent_gain)
            for area in self.areas
            if area.recurrent_gain
        ]
        return list({link.name: link for link in (*own, *self.connections)}.values())

    def _area(self, name: str) -> Area:
        areas = {area.name: area for area in self.areas}
        if name not in areas:
            raise MotorloopError(unknown_name("area", name, areas))
        return areas[name]

    def _delay(self, link: Connection) -> int:
        return round(link.delay / self.spec.period)

    def _mask(self, link: Connection) -> Any:
        import numpy as np

        mask = np.float32(1) if link.mask is None else np.array(link.mask, np.float32)
        if link.density == 1:
            return mask
        # NumPy promises that this generator's stream never changes, and runs rely on that.
        random = np.random.RandomState([self.mask_seed, *link.name.encode()])
        shape = (self._area(link.source).units, self._area(link.target).units)
        return mask * (random.random_sample(shape) < link.density)

    def _constrained(self, source: str, weights: Any) -> Any:
        """The fewer kind of unit weighs more, so that excitation and inhibition start balanced."""
        if not self.dale:
            return weights
        signs = self.signs(source)
        excitatory, inhibitory = (max(1, (signs == sign).sum()) for sign in (1, -1))
        balance = excitatory / inhibitory if len(set(signs)) == 2 else 1
        return abs(weights) * (signs * balance ** (signs < 0)).astype("float32")[:, None]

    def _columns(self, area: Area) -> Any:
        import numpy as np

        if ALL in area.inputs:
            return np.arange(self.spec.obs_size)
        senses = [name.partition("/")[0] for name in self.spec.obs_names]
        for name in area.inputs:
            if name not in senses:
                known = [*dict.fromkeys(senses), ALL]
                raise MotorloopError(f"area {area.name}: {unknown_name('input', name, known)}")
        return np.flatnonzero([name in area.inputs for name in senses])

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        names = [area.name for area in self.areas]
        pairs = [link.name for link in self.connections]
        for what, given in (("area", [n.lower() for n in (*names, SENSES)]), ("connection", pairs)):
            if repeated := [name for name in given if given.count(name) > 1]:
                raise ValueError(f"the name '{repeated[0]}' is taken by another {what}")
        for link in self.connections:
            shape = [self._area(end).units for end in (link.source, link.target)]
            if link.mask is not None and list(map(len, link.mask)) != shape[1:] * shape[0]:
                raise ValueError(f"the mask of {link.name} needs {shape[0]} rows of {shape[1]}")
        groups = [ALL, READ_OUT, *(link.name for link in self._links)]
        groups += [f"{SENSES}->{name}" for name in names]
        if unknown := [name for name in self.plastic if name not in groups]:
            raise ValueError(f"controller.plastic: {unknown_name('weights', unknown[0], groups)}")
        reached = {area.name for area in self.areas if area.inputs}
        for _ in names:
            reached |= {link.target for link in self.connections if link.source in reached}
        if not any(area.output and area.name in reached for area in self.areas):
            raise ValueError(
                "no path leads from the senses to the muscles; give an area `inputs`, give an "
                "area `output: true`, and connect the two"
            )
        return self
