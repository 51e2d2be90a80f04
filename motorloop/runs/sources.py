"""Hashes of the code behind a user's parts, which tell when it has changed since training."""

import hashlib
import inspect
import warnings
from contextlib import suppress
from pathlib import Path

from mjx_envs.core.part import code_of, label, parts_in
from mjx_envs.core.registry import is_built_in
from motorloop.config.schema import Config


class ChangedPartWarning(UserWarning):
    """A part's code differs from that which a run was trained with."""


def _is_users(code: object) -> bool:
    package = str(getattr(code, "__module__", "")).partition(".")[0]
    return not is_built_in(code) and package not in (
        "abc",
        "builtins",
        "flax",
        "pydantic",
        "typing",
    )


def source_hashes(config: Config) -> dict[str, str]:
    """A part that is not loaded, or was typed at a prompt, has none."""
    hashes = {}
    for part in parts_in(config):
        if (code := code_of(part)) is not None and _is_users(code):
            with suppress(OSError, TypeError):
                # What a class inherits from the user's other classes counts too.
                own = (one for one in getattr(code, "__mro__", [code]) if _is_users(one))
                digest = hashlib.sha256("".join(map(inspect.getsource, own)).encode()).hexdigest()
                hashes[f"{part.part_kind} {label(part)}"] = digest
    return hashes


def warn_of_changes(config: Config, stored: dict[str, str], run: Path) -> None:
    for name, digest in source_hashes(config).items():
        if stored.get(name, digest) != digest:
            message = f"the code of {name} has changed since {run} was trained with it"
            warnings.warn(message, ChangedPartWarning, stacklevel=1)
