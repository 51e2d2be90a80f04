"""The JSON Schema from which editors complete a config's keys, in draft 7."""

import re
from collections.abc import Iterable
from typing import Any

from docgen.defaults import built_in
from docgen.descriptions import of_class, of_field
from docgen.keys import ACCELERATOR_MEANS, CHOOSES, PRESET_MEANS, Key, inside, keys_of
from docgen.shapes import Schema, reference
from mjx_envs.senses.sense import Sense
from motorloop.config.entries import HOLDERS
from motorloop.config.keys import ACCELERATOR, KINDS, dotted_keys
from motorloop.config.presets import PRESET, PRESETS
from motorloop.config.schema import SECTIONS, Config

GROUP = ["object", "null"]  # one whose lines are all commented out reads as null


def _plain(markdown: str) -> str:
    return re.sub(r"\[([^][]*)\]\([^)]*\)", r"\1", markdown)


def _any_of(kind: Any, section: str, strip: str) -> str:
    """A pattern for its dotted keys, without `strip` at their start."""
    keys = [key for key in dotted_keys(kind, section) if "." in key.removeprefix(strip)]
    ends = (re.escape(key.removeprefix(strip)) + r"(\..+)?" * (key in HOLDERS) for key in keys)
    return "|".join(ends)


def _has(key: str, value: Schema) -> Schema:
    return {"type": "object", "required": [key], "properties": {key: value}}


def _names(chooser: str, value: Schema) -> Schema:
    """A config whose choosing key, nested or dotted, has such a value."""
    section, name = chooser.split(".")
    return {"anyOf": [_has(section, _has(name, value)), _has(chooser, value)]}


def _choices(kinds: dict[str, Any], is_open: bool) -> Schema:
    known = {"enum": list(kinds), "enumDescriptions": list(map(of_class, kinds.values()))}
    return {"anyOf": [known, {"type": "string"}]} if is_open else known


class _Builder:
    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}

    def key(self, key: Key, owner: Any) -> Schema:
        """Many kinds share most of their keys, so each different one is stored once."""
        for prefix, inner in inside(key):
            self.group(inner, prefix, owner)
        schema = {"description": _plain(f"{key.meaning} Default: {key.default}.")} | (
            {"allOf": [key.shape.schema]} if "$ref" in key.shape.schema else key.shape.schema
        )
        name = stem = re.sub(r"\[\]", "", key.name)
        while self.definitions.setdefault(name, schema) != schema:
            name = f"{stem}-{sum(known.partition('-')[0] == stem for known in self.definitions)}"
            name = next((k for k, own in self.definitions.items() if own == schema), name)
        return {"$ref": f"#/definitions/{name}"}

    def group(self, kind: Any, prefix: str, owner: Any = None, more: Iterable[str] = ()) -> Schema:
        """`more` are keys that are let through, and described elsewhere or not at all."""
        if kind.__name__ not in self.definitions:
            keys = keys_of(kind, prefix, owner)
            own = {key.name.removeprefix(prefix): self.key(key, owner or kind) for key in keys}
            schema = {"type": GROUP, "properties": own, "additionalProperties": False}
            # Only a section has dotted keys, and not an entry of a list.
            is_section = not re.search(r"\[|NAME", prefix)
            dotted = _any_of(kind, prefix[:-1], prefix) if is_section else ""
            holders = (
                h.removeprefix(prefix) for h in HOLDERS if h.rpartition(".")[0] + "." == prefix
            )
            patterns = [dotted, *(rf"{h}\..+" for h in holders if h in own), *more]
            if pattern := "|".join(filter(None, patterns)):
                schema["patternProperties"] = {f"^({pattern})$": {}}
            self.definitions[kind.__name__] = schema
        return reference(kind)

    def section(self, name: str, kind: Any, chooser: str = "") -> Schema:
        """What holds of a whole config, if that section is of this class."""
        misspelt = rf"^({ACCELERATOR}\.)?(?={name}\.)(?!({_any_of(kind, name, '')})$)"
        group = self.group(kind, f"{name}.", more=[chooser.partition(".")[2]])
        layer = f"{kind.__name__}Layer"
        self.definitions[layer] = {
            "properties": {name: group},
            "patternProperties": {misspelt: False},
        }
        rule = {"$ref": f"#/definitions/{layer}"}
        return {"allOf": [rule], "properties": {ACCELERATOR: rule}}

    def senses(self) -> None:
        senses = built_in("sense")
        # A run's own config gives these two to every sense.
        rules = [
            {
                "if": _has("name", {"const": name}),
                "then": self.group(kind, "task.senses[].", more=["of", "minus"]),
            }
            for name, kind in senses.items()
        ]
        choices = _choices(senses, is_open=True)
        entry = _has("name", choices) | {"allOf": rules}
        self.definitions[Sense.__name__] = {"anyOf": [choices, entry]}


def _when_chosen(chooser: str, name: str) -> Schema:
    """By its own key or, without that, by the preset or by default."""
    picking = {preset: keys[chooser] for preset, keys in PRESETS.items() if chooser in keys}
    implied = [_has(PRESET, {"const": preset}) for preset in picking if picking[preset] == name]
    if name == KINDS[chooser]:
        implied.append({"not": _has(PRESET, {"enum": list(picking)})} if picking else {})
    named = _names(chooser, {"const": name})
    if not implied:
        return named
    return {"anyOf": [named, {"not": _names(chooser, {}), "anyOf": implied}]}


def editor_schema() -> Schema:
    builder, rules = _Builder(), []
    builder.senses()
    sections = {"seed": builder.key(next(keys_of(Config, "")), Config)}
    for name in (name for name in SECTIONS if name != "seed"):
        sections[name] = {"description": of_field(Config, name), "type": GROUP}
        chooser = next((key for key in KINDS if key.startswith(f"{name}.")), None)
        if chooser is None:
            rules.append(builder.section(name, Config.model_fields[name].annotation))
            continue
        kinds, meaning = built_in(name), f"{CHOOSES[chooser]} Default: `{KINDS[chooser]}`."
        choices = {"description": meaning} | _choices(kinds, is_open=name != "data")
        sections[name]["properties"] = {chooser.partition(".")[2]: choices}
        rules += [
            {"if": _when_chosen(chooser, own), "then": builder.section(name, kind, chooser)}
            for own, kind in kinds.items()
        ]
    dotted = rf"^({ACCELERATOR}\.)?(seed$|({'|'.join(SECTIONS[1:])})\.)"
    layer = {"patternProperties": {dotted: {}}, "additionalProperties": False}
    extras = {
        PRESET: {"description": PRESET_MEANS, "enum": [*PRESETS, None]},
        ACCELERATOR: {
            "description": ACCELERATOR_MEANS,
            "type": GROUP,
            "properties": sections,
            **layer,
        },
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A Motorloop config",
        "type": "object",
        "properties": sections | extras,
        **layer,
        "allOf": rules,
        "definitions": builder.definitions,
    }
