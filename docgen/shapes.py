"""What a key accepts, both as JSON Schema and in words.

Pydantic's own schema knows nothing of shorthands, such as a lone value for a list, which are
functions that run before validation. They are found here by trying those functions.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator
from pydantic.fields import FieldInfo

from docgen.markdown import literal
from mjx_envs.core.part import FunctionPart, Part

Schema = dict[str, Any]
BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
# Editors read YAML 1.2, in which 120_000 is text.
GROUPED_DIGITS = r"^[-+]?[0-9][0-9_]*(\.[0-9_]*)?$"
LARGE = 10**8  # a limit beyond this is not worth a reader's time


class Shape(NamedTuple):
    schema: Schema
    one: str
    many: str
    inner: tuple[tuple[str, Any], ...] = ()  # each class of keys inside it, and the way there


def reference(kind: Any) -> Schema:
    return {"$ref": f"#/definitions/{kind.__name__}"}


def is_family(kind: Any) -> bool:
    """Whether a field of this class holds any of several parts, chosen by name."""
    return issubclass(kind, Part) and not issubclass(kind, FunctionPart)


def _rule(rules: Sequence[Any], name: str) -> Any:
    return next((x for rule in rules if (x := getattr(rule, name, None)) is not None), None)


def _results(rules: Sequence[Any], *samples: Any) -> Iterator[tuple[Any, Any]]:
    """Each sample, with what the field's shorthands make of it."""
    shorthands: list[Callable[..., Any]] = [r.func for r in rules if isinstance(r, BeforeValidator)]
    for shorthand in shorthands:
        for sample in samples:
            with suppress(ValueError, TypeError):
                yield sample, shorthand(sample)


def _number(kind: type, rules: Sequence[Any]) -> Shape:
    bounds = {name: x for name in BOUNDS if (x := _rule(rules, name)) is not None}
    shown = {name: f"{x:,.10g}" for name, x in bounds.items() if abs(x) < LARGE}
    leads = {"ge": "of at least", "gt": "above", "le": "up to", "lt": "below"}
    words = " and".join(f" {leads[name]} {text}" for name, text in shown.items())
    words = " from {ge} to {le}".format(**shown) if shown.keys() == {"ge", "le"} else words
    noun, own = ("whole number", "integer") if kind is int else ("number", "number")
    schema = {"type": [own, "string"], "pattern": GROUPED_DIGITS}
    schema |= {BOUNDS[name]: x for name, x in bounds.items()}
    return Shape(schema, f"a {noun}{words}", f"{noun}s{words}")


def _either(shapes: Sequence[Shape]) -> Shape:
    one, many = (
        ", or ".join(filter(None, words)) for words in zip(*(s[1:3] for s in shapes), strict=True)
    )
    inner = tuple(found for shape in shapes for found in shape.inner)
    return Shape({"anyOf": [shape.schema for shape in shapes]}, one, many, inner)


def _fixed_list(items: Sequence[Any]) -> Shape:
    item, count = shape_of(items[0]), len(items)
    schema = {"type": "array", "items": item.schema, "minItems": count, "maxItems": count}
    return Shape(schema, f"a list of {count} {item.many}", f"lists of {count} {item.many}")


def _list(item: Shape, rules: Sequence[Any]) -> Shape:
    schema: Schema = {"type": "array", "items": item.schema}
    for ours, theirs in (("minItems", "min_length"), ("maxItems", "max_length")):
        schema |= {ours: limit} if (limit := _rule(rules, theirs)) else {}
    words = f"of {f'up to {most:,} ' if (most := schema.get('maxItems')) else ''}{item.many}"
    inner = tuple((f"[]{way}", kind) for way, kind in item.inner)
    if any(made == [lone] for lone, made in _results(rules, "x", {"x": 0}, [0, 1])):
        either = {"anyOf": [schema, item.schema]}
        return Shape(either, f"a list {words}, or one alone", f"lists {words}", inner)
    return Shape(schema, f"a list {words}", f"lists {words}", inner)


def _mapping(value: Shape) -> Shape:
    schema = {"type": ["object", "null"], "additionalProperties": value.schema}
    words = f"names, each with {value.one}"
    return Shape(schema, words, words, tuple((f".NAME{way}", kind) for way, kind in value.inner))


def _group(kind: Any, rules: Sequence[Any]) -> Shape:
    if is_family(kind):
        return Shape(reference(kind), f"a {kind.part_kind}", f"{kind.part_kind}s")
    made = (made for _, made in _results(rules, "x", ["x"]) if isinstance(made, dict))
    main = (
        ["name"] if issubclass(kind, Part) else list(dict.fromkeys(k for own in made for k in own))
    )
    short = f" (or just the `{'` or `'.join(main)}`)" * bool(main)
    forms = [reference(kind), *(shape_of_field(kind, name).schema for name in main)]
    schema = {"anyOf": forms} if main else forms[0]
    return Shape(schema, f"keys{short}", f"sets of keys{short}", (("", kind),))


def shape_of(annotation: Any, rules: Sequence[Any] = ()) -> Shape:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        own = (x.metadata if isinstance(x, FieldInfo) else [x] for x in arguments[1:])
        return shape_of(arguments[0], [*rules, *(rule for listed in own for rule in listed)])
    if origin in (Union, UnionType):
        return _either([shape_of(argument, rules) for argument in arguments])
    if origin is Literal:
        words = ", ".join(map(literal, arguments))
        return Shape({"enum": list(arguments)}, words, f"entries from {words}")
    if origin is tuple:
        return _list(shape_of(arguments[0]), rules) if ... in arguments else _fixed_list(arguments)
    if origin is dict:
        return _mapping(shape_of(arguments[1]))
    if annotation in (int, float):
        return _number(annotation, rules)
    if annotation is str:
        kinds = ["string", "number"] if _rule(rules, "coerce_numbers_to_str") else "string"
        pattern = {"pattern": pattern} if (pattern := _rule(rules, "pattern")) else {}
        return Shape({"type": kinds, **pattern}, "text", "texts")
    if annotation is bool:
        return Shape({"type": "boolean"}, "`true`, `false`", "flags")
    if annotation in (None, NoneType):
        return Shape({"type": "null"}, "", "")
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return _group(annotation, rules)
    return Shape({}, "a value", "values")


def shape_of_field(kind: Any, name: str) -> Shape:
    field, validators = kind.model_fields[name], kind.__pydantic_decorators__.field_validators
    own = (v for v in validators.values() if v.info.mode == "before" and name in v.info.fields)
    shape = shape_of(field.annotation, [*field.metadata, *(BeforeValidator(v.func) for v in own)])
    if NoneType in get_args(field.annotation) and field.default is not None:
        return shape._replace(one=f"{shape.one}, or `null`")
    return shape._replace(one=shape.one or "`null`")
