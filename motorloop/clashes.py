"""Importing this refuses to go on if a user's own package hides one that Motorloop installs."""

from importlib.util import find_spec
from pathlib import Path

for _name in ("agents", "mjx_envs"):
    _ours, _spec = Path(__file__).resolve().parent.parent / _name, find_spec(_name)
    if _spec and _spec.origin and (_found := Path(_spec.origin).resolve()).parent != _ours:
        raise ImportError(
            f"{_found.parent if _spec.submodule_search_locations else _found} hides Motorloop's "
            f"own package `{_name}`, in {_ours}. Rename yours, or move it away from the script "
            "and the working folder."
        )
