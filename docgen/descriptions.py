"""Reads docstrings, those under a class's fields among them, which Python itself discards."""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise
from typing import Any


class UndescribedError(Exception):
    """Something that users see has no description."""


def described(text: str | None, what: str) -> str:
    """On one line."""
    if not (text and text.strip()):
        raise UndescribedError(f"{what} has no description")
    return " ".join(text.split())


@cache
def _under_fields(module: str) -> dict[tuple[str, str], str]:
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    return {
        (kind.name, ast.unparse(field.target)): str(after.value.value)
        for kind in ast.walk(tree)
        if isinstance(kind, ast.ClassDef)
        for field, after in pairwise(kind.body)
        if isinstance(field, ast.AnnAssign)
        and isinstance(after, ast.Expr)
        and isinstance(after.value, ast.Constant)
    }


def of_field(kind: Any, name: str) -> str:
    """A class that only changes a field's default or range keeps its base's description."""
    owners = (base for base in kind.__mro__ if name in inspect.get_annotations(base))
    texts = (_under_fields(base.__module__).get((base.__name__, name)) for base in owners)
    return described(next(filter(None, texts), None), f"the key {kind.__name__}.{name}")


def of_class(kind: Any) -> str:
    """The first paragraph of its own docstring."""
    return described((kind.__doc__ or "").partition("\n\n")[0], f"the class {kind.__name__}")
