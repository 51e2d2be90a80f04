"""What the names in a config stand for. A name leads only to code that is already loaded."""

import importlib.util
import sys
from collections import defaultdict
from pathlib import Path
from types import ModuleType
from typing import Any

from mjx_envs.core.errors import MotorloopError, cause_of, unknown_name
from mjx_envs.core.settings import spelled

OUR_PACKAGES = ("agents", "mjx_envs", "motorloop")
HOW_TO_LOAD = (
    "For a part of your own, load the file that defines it: --plugin FILE.py, or "
    "motorloop.load_plugin(FILE) in Python."
)

_REGISTERED: dict[str, dict[str, Any]] = defaultdict(dict)
_PLUGINS: dict[Path, ModuleType] = {}


def is_built_in(code: Any) -> bool:
    return str(getattr(code, "__module__", "")).partition(".")[0] in OUR_PACKAGES


def registered(kind: str) -> dict[str, Any]:
    """The classes, or the functions, of one kind of part."""
    return _REGISTERED[kind]


def register(kind: str, name: str, code: Any) -> None:
    """A later definition replaces an earlier one, as it does when a notebook's cell runs again."""
    known = _REGISTERED[kind].get(name, code)
    if known is not code and is_built_in(known):
        raise MotorloopError(f"'{name}' is built in; choose another name")
    _REGISTERED[kind][name] = code


def not_loaded(kind: str, name: str) -> MotorloopError:
    return MotorloopError(f"{unknown_name(kind, name, _REGISTERED[kind])} {HOW_TO_LOAD}")


def find(kind: str, name: str) -> Any:
    """What is registered under that name, in any letter case, or else None."""
    return _REGISTERED[kind].get(spelled(name, _REGISTERED[kind]))


def find_in_plugins(name: str) -> Any:
    """Plain functions and Flax modules do not register themselves."""
    found = (vars(module).get(name) for module in reversed(_PLUGINS.values()))
    return next(filter(callable, found), None)


def load_plugin(path: str | Path) -> None:
    """Run a Python file, so that configs and run folders can name the parts that it defines.

    The file is imported, so code under `if __name__ == "__main__":` does not run. It can import
    the files beside it. Loading the same file again does nothing.

    Args:
        path: The `.py` file.

    Raises:
        MotorloopError: If there is no such file, or if it raises an error.
    """
    file = Path(path).expanduser().resolve()
    if file in _PLUGINS:
        return
    spec = importlib.util.spec_from_file_location(f"_plugin_{len(_PLUGINS)}", file)
    if not file.is_file() or spec is None or spec.loader is None:
        raise MotorloopError(f"the plugin {path} is not a Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(file.parent))
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        lost = str(error.name).partition(".")[0] if isinstance(error, ImportError) else ""
        clash = f". Motorloop has a package called `{lost}` too, so rename the one beside it."
        advice = clash * (lost in OUR_PACKAGES and any(file.parent.glob(f"{lost}*")))
        raise MotorloopError(
            f"the plugin {path} failed: {cause_of(error, file)}{advice}"
        ) from error
    _PLUGINS[file] = module
