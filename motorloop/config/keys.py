"""Which dotted keys a config has, given the kinds that it picks, and how each is spelled."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from agents.learners.learner import Learner
from agents.networks.network import Network
from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.part import class_named
from mjx_envs.core.registry import registered
from mjx_envs.core.settings import spelled
from mjx_envs.core.task import TaskPart
from motorloop.config.parsing import Flat
from motorloop.config.schema import BODY_SECTIONS, SECTIONS, Config

ACCELERATOR = "accelerator"
# Sections that come in kinds: the key that picks one, and its default.
KINDS = {
    "task.name": "tracking",
    "controller.name": "recurrent",
    "learner.name": "sac",
    "data.source": "cycling",
}
FAMILIES: dict[str, Any] = {"task": TaskPart, "controller": Network, "learner": Learner}

Schema = dict[str, Any]  # the class of each section that applies


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    # The entries of a list or a dict have no dotted keys.
    if get_origin(annotation) not in (tuple, list, dict):
        for argument in get_args(annotation):
            yield from _models(argument)


def dotted_keys(model: type[BaseModel], prefix: str) -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield f"{prefix}.{name}"
        for inner in _models(field.annotation):
            yield from dotted_keys(inner, f"{prefix}.{name}")


def kinds_of(section: str) -> dict[str, Any]:
    if section in FAMILIES:
        return registered(FAMILIES[section].part_kind)
    sources = _models(Config.model_fields["data"].annotation) if section == "data" else ()
    return {source.model_fields["source"].default: source for source in sources}


def _class_of(section: str, kinds: Mapping[str, Any]) -> Any:
    """None for a kind that is not known."""
    for key in KINDS:
        if key.startswith(f"{section}."):
            return kinds_of(section).get(str(kinds[key]))
    return next(_models(Config.model_fields[section].annotation), None)


def schema_for(flat: Flat, allow_absent: bool) -> Schema:
    schema = {section: _class_of(section, flat) for section in SECTIONS if section != "seed"}
    for section, family in FAMILIES.items():
        try:
            schema[section] = class_named(family, flat[f"{section}.name"] or "", allow_absent)
        except MotorloopError as error:
            raise MotorloopError(f"{section}.name: {error}") from error
    if not schema["task"].needs_body:
        return {name: model for name, model in schema.items() if name not in BODY_SECTIONS}
    if schema["data"] is None:
        raise MotorloopError(
            unknown_name("data.source", str(flat["data.source"]), kinds_of("data"))
        )
    return schema


def _entries(
    tree: Mapping[Any, Any], known: Flat, prefix: str = ""
) -> Iterator[tuple[str, str, Any]]:
    """Each key as we spell it and as it was typed, with its value.

    `known` has each key, and whether it holds others. The inside of any other is a user's.
    """
    for name, value in tree.items():
        key = prefix + str(name).strip()
        outer = f"{ACCELERATOR}." * key.lower().startswith(f"{ACCELERATOR}.")
        own = spelled(key[len(outer) :], known)
        if own not in known:
            section, dot, rest = own.partition(".")
            own = section.lower() + dot + rest
        if isinstance(value, dict) and known.get(own, True):
            yield from _entries(value, known, f"{outer}{own}.")
        # A section whose lines are all commented out reads as null.
        elif value is not None or "." in own or not known.get(own):
            yield outer + own, key, value


def _known_keys(models: Iterable[tuple[str, Any]]) -> Flat:
    keys = [key for name, model in models if model for key in dotted_keys(model, name)]
    holders = {key.rpartition(".")[0] for key in keys}
    sections = dict.fromkeys((*SECTIONS, ACCELERATOR), True) | {"seed": False}
    return {key: key in holders for key in (*KINDS, *keys)} | sections


def chosen_kinds(tree: Mapping[Any, Any]) -> Flat:
    """The keys of `KINDS` that it sets, with their values as the registry spells them."""
    return {
        key: spelled(value, kinds_of(key.partition(".")[0]))
        for key, _, value in _entries(tree, _known_keys(()))
        if key in KINDS
    }


def flatten(tree: Mapping[Any, Any], kinds: Flat | None) -> Flat:
    """Dotted keys, spelled as the schema for those `kinds` has them. Values stay as they are.

    Where the kinds are not yet known, the keys of them all count.
    """
    models = [(section, _class_of(section, kinds or KINDS)) for section in SECTIONS]
    if kinds is None:
        models += [(section, kind) for section in SECTIONS for kind in kinds_of(section).values()]
    flat: Flat = {}
    for key, typed, value in _entries(tree, _known_keys(models)):
        if key in flat:
            again = f", the second time as '{typed}'" * (typed != key)
            raise MotorloopError(f"'{key}' is set twice{again}")
        flat[key] = value
    return flat | chosen_kinds(tree)
