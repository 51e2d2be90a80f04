"""YAML and `key=value` text, read into flat {dotted key: value} mappings."""

import re
from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from mjx_envs.core.errors import MotorloopError

Flat = dict[str, Any]

MAX_BYTES = 256_000
MAX_DEPTH = 12
MAX_VALUES = 50_000
# Keys whose values are our own words, in which letter case means nothing.
CHOICE_KEYS = {
    "axes", "backend", "cell", "condition_scalar", "conditions", "critic_input", "error_bound",
    "fit", "name", "reward", "rewards", "sample", "senses", "source", "twin", "unit",
    "decoder", "embeddings", "encoder", "features", "optimiser", "reset", "scored", "traces",
    "weighting",
}  # fmt: skip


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
            if not isinstance(key, yaml.ScalarNode) or key.value == "<<":
                raise yaml.MarkedYAMLError(None, None, "a key must be a plain name", key.start_mark)
            if key.value.lower() in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"'{key.value}' is set twice", key.start_mark
                )
            seen.add(key.value.lower())
        return super().construct_mapping(node, deep)


def _decimal(loader: _Loader, node: Any) -> int | str:
    """YAML 1.1 reads 045 as octal and 1:30 as base 60, which nobody means."""
    text = loader.construct_scalar(node)
    return int(text) if re.fullmatch(r"[-+]?\d[\d_]*", text) else text


# YAML 1.1 also takes 1e-3 and 3e5 for words.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "-+.0123456789"
)
_Loader.add_constructor("tag:yaml.org,2002:int", _decimal)


def _tidy(tree: Any, source: str) -> Any:
    """Lower the case of keys and choices, and bound what aliases can expand to."""
    count = 0

    def visit(value: Any, key: str, depth: int) -> Any:
        nonlocal count
        count += 1
        if count > MAX_VALUES or depth > MAX_DEPTH:
            raise MotorloopError(
                f"{source} holds more than {MAX_VALUES:,} values or {MAX_DEPTH} levels"
            )
        if isinstance(value, dict):
            named = {str(name).strip().lower(): item for name, item in value.items()}
            return {name: visit(item, name, depth + 1) for name, item in named.items()}
        if isinstance(value, list):
            return [visit(item, key, depth + 1) for item in value]
        is_choice = isinstance(value, str) and key.rpartition(".")[2] in CHOICE_KEYS
        return value.lower() if is_choice else value

    return visit(tree, "", 0)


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
        raise MotorloopError(f"{source} is not valid YAML: {cause}{hint}") from error


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Flat:
    flat: Flat = {}
    for name, value in tree.items():
        key = prefix + name
        part = flatten(value, key + ".") if isinstance(value, dict) else {key: value}
        if repeated := flat.keys() & part.keys():
            raise MotorloopError(f"'{min(repeated)}' is set twice")
        flat |= part
    return flat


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
        return _tidy(_parse(file.read(MAX_BYTES + 1), str(path)), str(path))


def read_file(path: Path, sections: Container[str]) -> Flat:
    tree = read_tree(path)
    if not isinstance(tree, dict):
        raise MotorloopError(f"{path} must hold `key: value` lines, as a YAML config does")
    # A section whose lines are all commented out reads as null.
    entries = tree.items()
    return flatten({key: item for key, item in entries if item is not None or key not in sections})


def _split(argument: str) -> tuple[str, str]:
    key, equals, text = argument.partition("=")
    if not (key.strip() and equals):
        raise MotorloopError(f"'{argument}' is not of the form key=value")
    return key.strip().lower(), text


def _entry(key: str, value: Any) -> Flat:
    return flatten(_tidy({key: value}, f"the value of {key}"))


def read_overrides(arguments: Iterable[str], paths: Iterable[str] = ()) -> Flat:
    """Values are YAML, except under the keys in `paths`, where all but a [list] is text."""
    flat: Flat = {}
    for key, text in map(_split, arguments):
        is_path = key in paths and not re.fullmatch(r"null|\[.*\]", text)
        flat |= _entry(key, text if is_path else _parse(text, f"the value of {key}"))
    return flat


def read_alternatives(argument: str, paths: Iterable[str] = ()) -> list[Flat]:
    """`key=a,b,…` as one override for each value; a value may itself be a [list]."""
    key, text = _split(argument)
    values = text.split(",") if key in paths else _parse(f"[{text}]", f"the values of {key}")
    if not values:
        raise MotorloopError(f"'{argument}' lists no values")
    return [_entry(key, value) for value in values]
