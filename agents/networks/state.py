"""A network's state as one vector, and where its units and areas lie."""

import itertools
import re
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from agents.networks.network import AREA_NAME
from mjx_envs.core.part import calling, fault, shapes


class Layout:
    """Replay, checkpoints and `Policy` hold a state as floats, whatever its structure."""

    def __init__(self, example: Any):
        self.leaves, self.structure = jax.tree.flatten(example)
        self.ends = list(itertools.accumulate((leaf.size for leaf in self.leaves), initial=0))
        self.size = self.ends[-1]

    def flat(self, state: Any, batch: tuple[int, ...]) -> jax.Array:
        pairs = zip(jax.tree.leaves(state), self.leaves, strict=True)
        parts = [leaf.reshape(*batch, like.size).astype(float) for leaf, like in pairs]
        return jnp.concatenate(parts or [jnp.zeros((*batch, 0))], -1)

    def tree(self, flat: jax.Array) -> Any:
        """Any entries past `size` are left out."""
        leaves = (
            flat[..., start:end].reshape(flat.shape[:-1] + like.shape).astype(like.dtype)
            for like, (start, end) in zip(self.leaves, itertools.pairwise(self.ends), strict=True)
        )
        return jax.tree.unflatten(self.structure, leaves)


def regions_of(network: Any, units: int) -> dict[str, slice]:
    with calling(network, "regions"):
        given = getattr(network, "regions", {})
        given = dict(given() if callable(given) else given)
    regions = {}
    for name, span in given.items():
        if not re.fullmatch(AREA_NAME, str(name)):
            raise fault(network, "regions", f"has {name!r}; use letters, digits, _ and -")
        is_sound = isinstance(span, slice) and span.step in (None, 1) and (span.stop or 0) <= units
        if not (is_sound and (members := range(units)[span])):
            raise fault(network, "regions", f"must slice its {units} units, but {name} is {span}")
        regions[name] = slice(members.start, members.stop)
    return regions


def units_in(network: Any, state: Any, units: int) -> list[slice | None]:
    """For each array of the state, the units that lie along its last axis."""
    leaves = jax.tree.leaves(state)
    widths = [leaf.shape[-1] if leaf.ndim else 0 for leaf in leaves]
    if units in widths or not leaves:
        return [slice(None) if width == units else None for width in widths]
    regions = regions_of(network, units)
    if isinstance(state, Mapping) and regions:
        spans = [regions.get(getattr(p[0], "key", "")) for p, _ in jax.tree.leaves_with_path(state)]
        sizes = [span and span.stop - span.start for span in spans]
        found = [s if n == w else None for s, n, w in zip(spans, sizes, widths, strict=True)]
        if all(span in found for span in regions.values()):
            return found
    if isinstance(state, tuple | list) and sum(widths) == units:
        ends = itertools.accumulate(widths, initial=0)
        return [slice(start, end) for start, end in itertools.pairwise(ends)]
    raise fault(
        network,
        "alter",
        f"must be defined: it is not clear where {units} units lie in {shapes(state):.300}",
    )
