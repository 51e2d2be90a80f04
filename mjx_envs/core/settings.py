"""The base of every section of a config. Imports no JAX, so that mistakes are reported at once."""

from abc import ABC
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, ClassVar, Literal, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

Latency = Annotated[float, Field(ge=0, le=2)]
Seconds = Annotated[float, Field(ge=0, le=60)]
Share = Annotated[float, Field(ge=0, le=1)]
Vector = tuple[float, float, float]


def listed(value: Any) -> Any:
    """Lets a list of one be written as that one."""
    return [value] if isinstance(value, str | int | float) else value


Name = Annotated[str, Field(coerce_numbers_to_str=True, min_length=1)]
Names = Annotated[tuple[Name, ...], BeforeValidator(listed)]


def spelled(word: Any, known: Iterable[str]) -> Any:
    """The one known word that differs from `word` in letter case at most, or else `word`."""
    if not isinstance(word, str):
        return word
    matches = [name for name in known if name.lower() == word.strip().lower()]
    return matches[0] if len(matches) == 1 else word


def _alternatives(annotation: Any) -> Iterator[Any]:
    """The words and the types that a field, or an entry in its list, may be."""
    if get_origin(annotation) is Literal:
        yield from get_args(annotation)
    elif get_origin(annotation) is None:
        yield annotation
    else:
        for argument in get_args(annotation):
            yield from _alternatives(argument)


def _with_choices_spelled(value: Any, annotation: Any) -> Any:
    allowed = list(_alternatives(annotation))
    if str in allowed:
        return value
    words = [word for word in allowed if isinstance(word, str)]
    return [spelled(v, words) for v in value] if isinstance(value, list) else spelled(value, words)


class Settings(BaseModel, ABC):
    """Keys, and choices among fixed words, may be in any letter case. Free text stays as it is."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # Fields that only enter arithmetic, so that a sweep can vmap over them.
    traced: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _match_letter_case(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields, matched = cls.model_fields, {}
        for key, value in given.items():
            if (name := spelled(key, fields)) in matched:
                raise ValueError(f"'{name}' is set twice")
            field = fields.get(name)
            matched[name] = _with_choices_spelled(value, field.annotation) if field else value
        return matched


def is_off(level: Any) -> bool:
    """Whether a weight is a plain zero. One that a sweep traces may be anything."""
    return isinstance(level, int | float) and level == 0
