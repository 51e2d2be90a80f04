"""Checks a flat mapping against the schema, and words what is wrong with it."""

from collections.abc import Iterator
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError

from mjx_envs.core.errors import MotorloopError, unknown_name
from motorloop.builders.registry import task_kind
from motorloop.config.parsing import Flat, flatten, nest
from motorloop.config.schema import SECTIONS, BaseConfig

# Sections that come in kinds: the key that picks one, and its default.
KINDS = {"task.name": "tracking", "learner.name": "sac", "data.source": "cycling"}
MAX_REPORTED = 8


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    # The entries of a list have no dotted keys.
    if get_origin(annotation) is not tuple:
        for argument in get_args(annotation):
            yield from _models(argument)


def _keys_of(model: type[BaseModel], prefix: str) -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield prefix + name
        for part in _models(field.annotation):
            yield from _keys_of(part, f"{prefix}{name}.")


def _valid_keys(schema: type[BaseConfig], flat: Flat) -> list[str]:
    """Every dotted key, given the kinds that `flat` picks."""
    keys = []
    for section, field in schema.model_fields.items():
        models = list(_models(field.annotation))
        if field.discriminator:
            tag = str(field.discriminator)
            kinds = {model.model_fields[tag].default: model for model in models}
            if (kind := str(flat[f"{section}.{tag}"])) not in kinds:
                raise MotorloopError(unknown_name(f"{section}.{tag}", kind, kinds))
            models = [kinds[kind]]
        keys += list(_keys_of(models[0], f"{section}.")) if models else [section]
    return keys


def _kinds_with(schema: type[BaseConfig], key: str) -> str:
    """The learners, or the sources of data, that have this key."""
    section = key.partition(".")[0]
    field = schema.model_fields.get(section)
    if field is None or not field.discriminator:
        return ""
    models = (model for model in _models(field.annotation) if key in _keys_of(model, f"{section}."))
    return ", ".join(model.model_fields[str(field.discriminator)].default for model in models)


def _refuse_unknown(schema: type[BaseConfig], flat: Flat) -> None:
    valid = _valid_keys(schema, flat)
    for key in flat:
        if key in valid:
            continue
        section, name = key.partition(".")[0], key.rpartition(".")[2]
        if key == section and any(known.startswith(key + ".") for known in valid):
            raise MotorloopError(f"'{key}' is a section, and cannot be set to {flat[key]!r}")
        outer = ".".join(key.split(".")[:2])
        if outer in valid and not any(known.startswith(outer + ".") for known in valid):
            raise MotorloopError(
                f"'{outer}' holds no keys, such as '{name}'; give it a value, or a list "
                "with a dash before each entry"
            )
        if section not in schema.model_fields and section in SECTIONS:
            raise MotorloopError(f"task.name={flat['task.name']} has no '{section}' section")
        misplaced = [known for known in valid if known.rpartition(".")[2] == name]
        siblings = [known for known in valid if known.startswith(section + ".")]
        if key == "data.files":
            raise MotorloopError("data.files needs data.source: markers, or data.source: angles")
        kind = "".join(f" (for {k}={flat[k]})" for k in KINDS if k.startswith(section + "."))
        if owners := _kinds_with(schema, key):
            raise MotorloopError(f"'{key}' does not apply{kind}; it is a key of {owners}")
        raise MotorloopError(unknown_name(f"key{kind}", key, siblings or misplaced or valid))


def _describe(problem: Any, schema: type[BaseConfig], flat: Flat) -> str:
    parts = list(problem["loc"])
    if parts and schema.model_fields[parts[0]].discriminator:
        del parts[1:2]  # the kind
    depth = 3 if ".".join(map(str, parts[:3])) in flat else 2
    key = ".".join(parts[:depth])
    if problem["type"] == "missing" and len(parts) == 2:
        return f"{key} must be given"
    if problem["type"] == "value_error" and len(parts) <= 1:
        return str(problem["ctx"]["error"])
    place = "".join(f"[{part}]" for part in parts[2:] if isinstance(part, int))
    if problem["type"] == "extra_forbidden":
        return f"{key}{place} has an unknown key '{parts[-1]}'"
    if problem["type"] == "missing" and isinstance(parts[-1], str):
        return f"{key}{place} needs the key '{parts[-1]}'"
    if key == "task.electrodes":
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts[2:])
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{key}{place}={problem['input']!r:.80}: {reason.replace('valid tuple', '[list]')}"


def _holds_flag(value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value
    return (
        any(map(_holds_flag, items)) if isinstance(value, list | dict) else isinstance(value, bool)
    )


def validate(flat: Flat) -> BaseConfig:
    schema = task_kind(str(flat["task.name"])).config
    if "data" not in schema.model_fields:
        flat = {key: flat[key] for key in flat if key not in ("data.root", "data.source")}
    _refuse_unknown(schema, flat)
    try:
        config = schema.model_validate(nest(flat))
    except ValidationError as error:
        lines = dict.fromkeys(_describe(problem, schema, flat) for problem in error.errors())
        raise MotorloopError("; ".join(list(lines)[:MAX_REPORTED])) from error
    # Pydantic would take `true` for the number 1.
    for key, value in to_flat(config).items():
        if _holds_flag(flat.get(key)) and not isinstance(value, bool):
            raise MotorloopError(f"{key}={flat[key]!r}: it should be a number, not true or false")
    return config


def to_flat(config: BaseConfig) -> Flat:
    return flatten(config.model_dump(mode="json"))
