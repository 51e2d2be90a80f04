"""A config given in Python, as the plain values that a YAML file would hold."""

import sys
from collections.abc import Mapping
from functools import partial
from os import PathLike, fspath
from typing import Any

from agents.networks.flax_network import FlaxNetwork
from agents.terms.term import Term
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.part import Part, as_entry, code_of
from mjx_envs.core.settings import Settings
from motorloop.config.parsing import Flat, bounded


def _plain(codes: dict[tuple[str, str], Any], value: Any) -> Any:
    # Whoever made a Flax module has imported Flax.
    linen = sys.modules.get("flax.linen")
    if linen and isinstance(value, linen.Module):
        value = FlaxNetwork.of(value)
    elif isinstance(value, type):
        raise MotorloopError(f"a config takes an instance, so write {value.__name__}()")
    elif isinstance(value, partial) or (callable(value) and hasattr(value, "__name__")):
        value = Term(value)

    if isinstance(value, Part):
        name, code = value._code_name(), code_of(value)
        if codes.setdefault((value.part_kind, name), code) is not code:
            raise MotorloopError(
                f"two different pieces of code are both the {value.part_kind} '{name}', and a run "
                "stores only names. Give them names of their own, or make one with fields or, for "
                "a Term, with arguments="
            )
        return as_entry(value)
    if isinstance(value, Settings):
        return value.model_dump(mode="json")
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple | range):
        return list(value)
    if isinstance(value, PathLike):
        return fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if not isinstance(value, str | int | float | list | None):
        raise MotorloopError(
            f"a config cannot hold a {type(value).__name__}. A network is a motorloop.Network or a "
            "flax.linen module, and other values are numbers, text, lists and dicts."
        )
    return value


def plain(mapping: Mapping[str, Any]) -> Flat:
    """Each part becomes its name and its fields, and is registered under that name."""
    return bounded(mapping, "the config", partial(_plain, {}))
