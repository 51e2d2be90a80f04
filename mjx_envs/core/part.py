"""Parts: the networks, terms, senses, learners and tasks that a config chooses by name."""

import inspect
import re
from abc import ABC
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, ClassVar, TypeVar

from pydantic import (
    BeforeValidator,
    ConfigDict,
    JsonValue,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)

from mjx_envs.core import registry
from mjx_envs.core.errors import MotorloopError, cause_of
from mjx_envs.core.settings import Settings, spelled

P = TypeVar("P", bound="Part")

# As the context of a validation, this lets a stored config name parts whose code is not loaded.
ALLOW_ABSENT = {"allow_absent": True}


class Part(Settings, ABC):
    """A small frozen object whose fields are config keys.

    It is a pydantic model, so each field has a type annotation and is given by keyword.
    Defining a subclass makes it available to configs, under its class name in snake case or under
    the default of its `name` field. A run stores the name, the fields and a hash of the source,
    and never the code. So fields hold plain values: numbers, text, and lists or dicts of them.
    """

    part_kind: ClassVar[str]
    _registered_as: ClassVar[str] = ""
    _is_absent: ClassVar[bool] = False

    name: str = ""
    """A config chooses the part by this name."""
    _context: Any = PrivateAttr(None)

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        super().__pydantic_init_subclass__(**options)
        if ABC in cls.__bases__ or cls._is_absent or issubclass(cls, FunctionPart):
            return
        declared = cls.model_fields["name"].default
        name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        if "name" in inspect.get_annotations(cls) and isinstance(declared, str):
            name = declared or name
        if registry.is_built_in(registry.find(cls.part_kind, name)):
            name = f"own_{name}"
        cls._registered_as = name
        registry.register(cls.part_kind, name, cls)

    @model_validator(mode="before")
    @classmethod
    def _name_by_class(cls, given: Any) -> Any:
        is_unnamed = isinstance(given, dict) and "name" not in map(str.lower, map(str, given))
        return given | {"name": cls._registered_as} if is_unnamed else given

    def _code(self) -> Any:
        """The class or the function that defines it."""
        return type(self)

    def _register(self) -> None:
        registry.register(self.part_kind, self._code_name(), self._code())

    def _code_name(self) -> str:
        """What its code is registered as."""
        return self.name


class FunctionPart(Part, ABC):
    """A part that is a plain function with a weight."""

    weight: float = 1.0
    """The function's value is multiplied by this."""
    function: str | None = None
    """This is the name of the Python function, where that differs from the `name` that it is logged
    under."""
    arguments: dict[str, JsonValue] = {}  # noqa: RUF012
    """The function is also given these plain values, by keyword."""
    _function: Any = PrivateAttr(None)

    def model_post_init(self, _: Any) -> None:
        name = self._code_name()
        self._function = registry.find(self.part_kind, name) or registry.find_in_plugins(name)

    def apply(self, *given: Any) -> Any:
        """Calls the function."""
        require(self)
        return self._function(*given, **self.arguments)

    def _code(self) -> Any:
        return self._function

    def _code_name(self) -> str:
        return self.function or self.name


def code_of(part: Part) -> Any:
    """The class or the function behind a part; None where that is not loaded."""
    return None if part._is_absent else part._code()


def require(*parts: Part) -> None:
    for part in parts:
        if code_of(part) is None:
            raise MotorloopError(
                f"this needs the code of the {part.part_kind} '{part._code_name()}', which is not "
                f"loaded. {registry.HOW_TO_LOAD}"
            )


def bind(part: P, context: Any) -> P:
    """A copy that knows the body, or the task, that it works in."""
    require(part)
    bound = part.model_copy()
    bound._context = context
    return bound


def as_entry(part: Part) -> dict[str, Any]:
    """Its name and the fields that it was given, from which a config makes it again."""
    kind = type(part)
    if kind.__pydantic_custom_init__ and not registry.is_built_in(kind):
        raise fault(part, "__init__", "would be lost, as only fields are stored; declare fields")
    if (
        kind._registered_as
        and part.name != kind._registered_as
        and registry.find(part.part_kind, part.name) is not kind
    ):
        advice = "; to tell two senses apart, give each an alias=" * ("alias" in kind.model_fields)
        raise fault(part, "", f"is found by its class's name, so it takes no name={advice}")
    part._register()
    for field in type(part).model_fields:
        try:
            part.model_dump(mode="json", include={field})
        except ValueError as error:
            raise MotorloopError(
                f"{label(part)}.{field} cannot be stored in a config, which holds only numbers, "
                "text, lists and dicts. Keep a function in a method, and an array in `params`."
            ) from error
    return part.model_dump(mode="json", include={"name", *part.model_fields_set})


@cache
def _absent(family: type[Part]) -> type[Part]:
    """Keeps a stored part's name and fields, for the commands that do not need its code."""

    def refuse(self: Part, *_: Any) -> None:
        require(self)

    members = dict.fromkeys(family.__abstractmethods__, refuse) | {
        "model_config": ConfigDict(extra="allow"),
        "__annotations__": {"_is_absent": ClassVar[bool]},
        "__module__": __name__,
        "_is_absent": True,
    }
    return type(f"Absent{family.__name__}", (family,), members)


def class_named(family: type[Part], name: Any, allow_absent: bool = False) -> Any:
    if issubclass(family, FunctionPart):
        return family
    found = registry.find(family.part_kind, str(name))
    if found is None and not allow_absent:
        raise registry.not_loaded(family.part_kind, str(name))
    if found is not None and found.__abstractmethods__:
        lacking = ", ".join(sorted(found.__abstractmethods__))
        raise MotorloopError(f"{found.__name__} must define {lacking}")
    return found or _absent(family)


def by_name(family: type[Part]) -> Any:
    """Annotates a field that holds any part of a family, given as its name or with its fields."""

    def choose(given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, family):
            return given
        entry = {"name": given} if isinstance(given, str) else given
        names = [key for key in entry if str(key).lower() == "name"] if type(entry) is dict else []
        if not names:
            raise ValueError(f"it should be the name of a {family.part_kind}, or have a `name`")
        allow_absent, fields = info.context == ALLOW_ABSENT, dict(entry)
        name = spelled(fields.pop(names[0]), registry.registered(family.part_kind))
        kind = class_named(family, name, allow_absent)
        part = kind.model_validate({"name": name, **fields}, context=info.context)
        if not allow_absent and code_of(part) is None:
            raise registry.not_loaded(part.part_kind, part._code_name())
        return part

    return BeforeValidator(choose)


def parts_in(value: Any) -> Iterator[Part]:
    """All the parts of a config."""
    if isinstance(value, Part):
        yield value
    if isinstance(value, Settings | tuple):
        for item in vars(value).values() if isinstance(value, Settings) else value:
            yield from parts_in(item)


def label(part: Part) -> str:
    """What its author calls it."""
    return str(getattr(code_of(part), "__name__", part.name))


@contextmanager
def calling(part: Part, method: str = "") -> Iterator[None]:
    """Turns an error in a user's part, as JAX traces it, into one that names the part."""
    try:
        yield
    except MotorloopError:
        raise
    except Exception as error:
        code, file = code_of(part), None
        if registry.is_built_in(code):
            raise
        with suppress(TypeError, OSError):
            file = inspect.getfile(code)
        is_untraceable = type(error).__module__.startswith("jax")
        advice = " Use jax.numpy in place of NumPy, and jnp.where in place of `if`."
        raise fault(
            part, method, f"failed with {cause_of(error, file)}.{advice * is_untraceable}"
        ) from error


def fault(part: Part, method: str, what: str) -> MotorloopError:
    return MotorloopError(f"{part.part_kind} {label(part)}{'.' * bool(method)}{method} {what}")


def expect_pair(part: Part, method: str, result: Any, meaning: str) -> tuple[Any, Any]:
    if not (isinstance(result, tuple | list) and len(result) == 2):
        raise fault(part, method, f"must return two things, {meaning}; it gave {shapes(result)}")
    return result[0], result[1]


def shapes(tree: Any) -> str:
    """A pytree, with each array as its type and shape."""
    import jax

    def written(leaf: Any) -> Any:
        if hasattr(leaf, "shape"):
            return f"{leaf.dtype}{list(leaf.shape)}"
        return f"{jax.numpy.result_type(leaf)}[]" if isinstance(leaf, float | int) else leaf

    return str(jax.tree.map(written, tree)).replace("'", "")


def expect_alike(part: Part, method: str, before: Any, after: Any) -> None:
    """A state that JAX carries through a loop keeps its structure, shapes and types."""
    if shapes(before) != shapes(after):
        raise fault(
            part,
            method,
            f"must return a state like the one it is given, {shapes(before):.400}, "
            f"but it gave {shapes(after):.400}",
        )
