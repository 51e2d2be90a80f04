"""YAML and `key=value` text, read as they were typed."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import yaml

from mjx_envs.core.errors import MotorloopError

Flat = dict[str, Any]

MAX_BYTES = 256_000
MAX_DEPTH = 12
MAX_VALUES = 50_000


class _Loader(yaml.SafeLoader):
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise yaml.YAMLError(f"it nests more than {MAX_DEPTH} levels deep")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            # Merge keys can multiply a small file without bound.
            if not isinstance(key, yaml.ScalarNode) or key.tag == "tag:yaml.org,2002:merge":
                raise yaml.MarkedYAMLError(None, None, "a key must be a plain name", key.start_mark)
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"'{key.value}' is set twice", key.start_mark
                )
            seen.add(key.value)
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    """Quotes any text that `_Loader` would take for a number."""


def _decimal(loader: _Loader, node: Any) -> int | str:
    """YAML 1.1 reads 045 as octal and 1:30 as base 60, which nobody means."""
    text = loader.construct_scalar(node)
    return int(text) if re.fullmatch(r"[-+]?\d[\d_]*", text) else text


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    """Outside double quotes, some of Unicode's line breaks are read back as spaces."""
    return dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, None if text.isprintable() else '"'
    )


# YAML 1.1 also takes 1e-3 and 3e5 for words.
for _kind in (_Loader, _Dumper):
    _kind.add_implicit_resolver(
        "tag:yaml.org,2002:float",
        re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"),
        "-+.0123456789",
    )
_Loader.add_constructor("tag:yaml.org,2002:int", _decimal)
_Dumper.add_representer(str, _text)


def bounded(tree: Any, source: str, leaf: Callable[[Any], Any] = lambda value: value) -> Any:
    """A copy with `leaf` applied to each value, refused if aliases expand it past the limits."""
    count = 0

    def visit(value: Any, depth: int) -> Any:
        nonlocal count
        count += 1
        if count > MAX_VALUES or depth > MAX_DEPTH:
            raise MotorloopError(
                f"{source} holds more than {MAX_VALUES:,} values or {MAX_DEPTH} levels"
            )
        value = leaf(value)
        if isinstance(value, dict):
            return {name: visit(item, depth + 1) for name, item in value.items()}
        return [visit(item, depth + 1) for item in value] if isinstance(value, list) else value

    return visit(tree, 0)


def _parse(text: str | bytes, source: str) -> Any:
    if len(text) > MAX_BYTES:
        raise MotorloopError(f"{source} is larger than {MAX_BYTES:,} bytes, so it is not a config")
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        cause = (
            str(error)
            .replace('in "<byte string>", ', "at ")
            .replace('in "<unicode string>", ', "at ")
        )
        hint = "\nPut a pattern that starts with * in quotes." * ("alias" in cause)
        if "\xa0" in (getattr(getattr(error, "problem_mark", None), "buffer", None) or ""):
            hint += "\nIt has a no-break space, as pasted text often does; type a plain one."
        raise MotorloopError(f"{source} is not valid YAML: {cause}{hint}") from error


def nest(flat: Flat) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        *sections, name = key.split(".")
        branch = tree
        for depth, section in enumerate(sections, 1):
            if (outer := ".".join(sections[:depth])) in flat:
                raise MotorloopError(f"'{outer}' is set to {flat[outer]!r}, yet holds '{key}'")
            branch = branch.setdefault(section, {})
        branch[name] = value
    return tree


def read_tree(path: Path) -> Any:
    with path.open("rb") as file:
        return bounded(_parse(file.read(MAX_BYTES + 1), str(path)), str(path))


def read_file(path: Path) -> dict[str, Any]:
    tree = read_tree(path)
    if not isinstance(tree, dict):
        raise MotorloopError(f"{path} must hold `key: value` lines, as a YAML config does")
    return tree


def write_tree(tree: dict[str, Any]) -> str:
    """YAML that `read_tree` takes back unchanged."""
    text = yaml.dump(tree, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
    if len(text.encode()) > MAX_BYTES:
        text = yaml.dump(tree, Dumper=_Dumper, sort_keys=False, default_flow_style=None)
    if len(text.encode()) > MAX_BYTES:
        raise MotorloopError(
            f"the config would take over {MAX_BYTES:,} bytes to store. A network can keep a large "
            "array among its parameters, and hold it fixed with `learnable`."
        )
    bounded(_parse(text.encode(), "the config"), "the config")
    return text


def write_value(value: Any) -> str:
    """On one line of YAML, to stand after a key."""
    options: Any = {"default_flow_style": True, "sort_keys": False, "allow_unicode": True}
    return yaml.dump([value], Dumper=_Dumper, width=MAX_BYTES, **options).strip()[1:-1]


def _split(argument: str) -> tuple[str, str]:
    key, equals, text = str(argument).partition("=")
    if not (key.strip() and equals):
        raise MotorloopError(f"'{argument}' is not of the form key=value")
    return key.strip(), text


def read_overrides(arguments: Iterable[str], paths: Iterable[str] = ()) -> Flat:
    """Values are YAML, except under the keys in `paths`, where all but a [list] is text."""
    flat: Flat = {}
    for key, text in map(_split, arguments):
        is_path, source = key.lower() in paths, f"the value of {key}"
        is_text = is_path and not re.fullmatch(r"null|\[.*\]", text)
        flat.pop(key, None)  # so that the last to be given is the last here
        flat[key] = text if is_text else bounded(_parse(text, source), source)
    return flat


def read_alternatives(argument: str, paths: Iterable[str] = ()) -> list[Flat]:
    """`key=a,b,…` as one override for each value; a value may itself be a [list]."""
    key, text = _split(argument)
    source = f"the values of {key}"
    values = text.split(",") if key.lower() in paths else _parse(f"[{text}]", source)
    if not values:
        raise MotorloopError(f"'{argument}' lists no values")
    return [{key: value} for value in bounded(values, source)]
