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


def _units_in(network: Any, state: Any, units: int) -> list[slice | None]:
    """For each array of the state, the units that lie along its last axis. It never guesses."""
    paths = jax.tree.leaves_with_path(state)
    widths = [leaf.shape[-1] if leaf.ndim else 0 for _, leaf in paths]
    regions = regions_of(network, units)
    if isinstance(state, Mapping) and regions and regions.keys() <= state.keys():
        spans = [regions.get(path[0].key) for path, _ in paths]
        pairs = zip(spans, widths, strict=True)
        if all(span is None or span.stop - span.start == width for span, width in pairs):
            return spans
    elif set(widths) <= {0, units}:
        return [slice(0, units) if width else None for width in widths]
    where = f"where its {units} units lie in the state {shapes(state):.300}"
    raise fault(network, "alter", f"must be defined, because it is not clear {where}")


def altered(network: Any, state: Any, gain: jax.Array, added: jax.Array | None) -> Any:
    """What an experiment does to the state of a network that defines no `alter`."""
    leaves, structure = jax.tree.flatten(state)
    spans = _units_in(network, state, len(gain))
    starts = [span.start for span in spans if span]
    if added is not None and len(set(starts)) < len(starts):
        raise fault(network, "alter", f"must say which of {shapes(state):.300} is added to")
    shift = jnp.zeros_like(gain) if added is None else added
    pairs = zip(leaves, spans, strict=True)
    return jax.tree.unflatten(
        structure, [(leaf + shift[span]) * gain[span] if span else leaf for leaf, span in pairs]
    )
