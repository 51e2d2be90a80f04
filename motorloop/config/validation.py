"""Checks a flat mapping against the schema, and words what is wrong with it."""

import difflib
from typing import Any

from pydantic import ValidationError

from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.part import ALLOW_ABSENT
from mjx_envs.core.settings import Settings, spelled
from motorloop.config.keys import KINDS, Schema, dotted_keys, kinds_of, schema_for
from motorloop.config.parsing import Flat, nest
from motorloop.config.schema import BODY_SECTIONS, Config

MAX_REPORTED, MAX_LISTED_KEYS = 8, 12
TURNED_OFF_BY = {"task.vary": "task.vary.chance=0"}


def _owners(key: str) -> str:
    """The learners, networks or sources of data that have this key."""
    section = key.partition(".")[0]
    kinds = {} if section == "task" else kinds_of(section)
    return ", ".join(name for name, kind in kinds.items() if key in dotted_keys(kind, section))


def _refuse_unknown(schema: Schema, flat: Flat) -> None:
    valid = ["seed", *(key for name, model in schema.items() for key in dotted_keys(model, name))]
    for key in flat:
        section, name = key.partition(".")[0], key.rpartition(".")[2]
        if key in valid or (section in schema and schema[section].model_config["extra"] == "allow"):
            continue
        if key in schema:
            raise MotorloopError(f"'{key}' is a section, and cannot be set to {flat[key]!r}")
        outer = ".".join(key.split(".")[:2])
        if outer in valid and not any(known.startswith(outer + ".") for known in valid):
            raise MotorloopError(
                f"'{outer}' holds no keys, such as '{name}'; give it a value, or a list "
                "with a dash before each entry"
            )
        if section not in schema and section in BODY_SECTIONS:
            raise MotorloopError(f"task.name={flat['task.name']} has no '{section}' section")
        misplaced = [known for known in valid if known.rpartition(".")[2] == name]
        siblings = [known for known in valid if known.startswith(section + ".")]
        if key == "data.files":
            raise MotorloopError("data.files needs data.source: markers, angles or trials")
        kind = "".join(f" (for {k}={flat[k]})" for k in KINDS if k.startswith(section + "."))
        if owners := _owners(key):
            raise MotorloopError(f"'{key}' does not apply{kind}; it is a key of {owners}")
        choices = siblings or misplaced or valid
        if len(choices) > MAX_LISTED_KEYS:
            choices = difflib.get_close_matches(key, choices, MAX_LISTED_KEYS, cutoff=0)
        raise MotorloopError(unknown_name(f"key{kind}", key, choices))


def _refuse_null_groups(schema: Schema, flat: Flat) -> None:
    """A group of keys that always exists, as `task.vary` does, is not removed by null."""
    for key in (key for key, value in flat.items() if value is None):
        section, _, name = key.partition(".")
        field = schema[section].model_fields.get(name) if section in schema else None
        if (
            field
            and isinstance(field.default, Settings)
            and field.annotation is type(field.default)
        ):
            off = f" To turn it off, give {TURNED_OFF_BY[key]}." if key in TURNED_OFF_BY else ""
            raise MotorloopError(
                f"'{key}' cannot be null, as it is a group of keys: "
                f"{', '.join(type(field.default).model_fields)}. Set those, or leave it out.{off}"
            )


def _place(path: list[Any], given: Any) -> str:
    """Of pydantic's path, the steps that the user wrote, and not those of unions or shorthands."""
    place = ""
    for step in path:
        if isinstance(given, list) and isinstance(step, int):
            place, given = f"{place}[{step}]", given[step] if step < len(given) else None
        elif isinstance(given, dict) and isinstance(step, str):
            entries = {str(name).strip(): entry for name, entry in given.items()}
            if (name := step if step in entries else spelled(step, entries)) in entries:
                place, given = f"{place}.{step}", entries[name]
    return place.removeprefix(".")


def _describe(problem: Any, tree: dict[str, Any]) -> str:
    path, kind = list(problem["loc"]), problem["type"]
    if path[:1] == ["data"]:
        del path[1:2]  # the source
    if kind == "value_error" and len(path) <= 1:
        return str(problem["ctx"]["error"])
    if kind == "extra_forbidden":
        return f"{_place(path[:-1], tree)} has an unknown key '{path[-1]}'"
    if kind == "missing" and isinstance(path[-1], str):
        if len(path) == 2:
            return f"{'.'.join(path)} must be given"
        return f"{_place(path[:-1], tree)} needs the key '{path[-1]}'"
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    reason = "it should hold keys" if kind == "model_type" else reason
    return (
        f"{_place(path, tree)}={problem['input']!r:.80}: {reason.replace('valid tuple', '[list]')}"
    )


def _lost_flag(given: Any, kept: Any) -> bool:
    """Whether pydantic took `true` for the number 1."""
    if isinstance(given, dict):
        return isinstance(kept, dict) and any(
            _lost_flag(v, kept.get(k, v)) for k, v in given.items()
        )
    if isinstance(given, list) and isinstance(kept, list) and len(given) == len(kept):
        return any(map(_lost_flag, given, kept))
    if isinstance(given, list):
        return any(_lost_flag(item, kept) for item in given)
    return isinstance(given, bool) and not isinstance(kept, bool)


def validate(flat: Flat, allow_absent: bool = False) -> Config:
    """With `allow_absent`, a part whose code is not loaded fails only when it is used."""
    schema = schema_for(flat, allow_absent)
    if "data" not in schema:
        flat = {key: flat[key] for key in flat if key not in ("data.root", "data.source")}
    _refuse_unknown(schema, flat)
    _refuse_null_groups(schema, flat)
    tree = nest(flat)
    try:
        config = Config.model_validate(tree, context=ALLOW_ABSENT if allow_absent else None)
    except ValidationError as error:
        # A list whose entries were all refused is not also too short.
        holders = {problem["loc"][:-depth] for problem in error.errors() for depth in (1, 2)}
        causes = (p for p in error.errors() if p["type"] != "too_short" or p["loc"] not in holders)
        lines = dict.fromkeys(_describe(problem, tree) for problem in causes)
        raise MotorloopError("; ".join(list(lines)[:MAX_REPORTED])) from error
    for key, value in to_flat(config).items():
        if _lost_flag(flat.get(key), value):
            raise MotorloopError(f"{key}={flat[key]!r}: it should be a number, not true or false")
    return config


def to_flat(settings: Settings, prefix: str = "") -> Flat:
    flat: Flat = {}
    for name, value in settings.model_dump(mode="json").items():
        own = getattr(settings, name)
        is_section = isinstance(own, Settings)
        flat |= to_flat(own, f"{prefix}{name}.") if is_section else {prefix + name: value}
    return flat
