"""The pages of the commands, the Python interface and the file formats."""

import argparse
import inspect
import math
import re
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import motorloop
import motorloop.analysis
from docgen.descriptions import described, of_field
from docgen.markdown import Page, quoted, table
from motorloop.cli.commands import make_parser
from motorloop.data.formats import FORMATS, UNREAD

LISTS = ("Args", "Attributes", "Raises")


def _argument(action: argparse.Action) -> str:
    value = str(action.metavar or "{" + ",".join(action.choices or ()) + "}") * (action.nargs != 0)
    value += " ..." * (action.nargs in ("*", "+"))
    return " ".join([*action.option_strings[-1:], value]).strip()


def _command(name: str, parser: argparse.ArgumentParser) -> Iterator[str]:
    """Not from argparse's own help, whose layout changes with Python's version."""
    actions = [action for action in parser._actions if action.dest != "help"]
    words = [
        _argument(a) if a.required and a.nargs != "*" else f"[{_argument(a)}]"
        for a in actions
        if a.required or not a.option_strings
    ]
    usage = parser.usage or " ".join(["motorloop", name, *words, "[options]"])
    yield from (f"## `{name}`", f"```text\n{usage}\n```", described(parser.description, name))
    rows = (
        [f"`{_argument(a)}`", _sentence(described(a.help, f"{name} {a.dest}") % vars(a))]
        for a in sorted(actions, key=lambda action: bool(action.option_strings))
    )
    yield table(["Argument", "Meaning"], rows)


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def commands() -> Page:
    (group,) = (a for a in make_parser()._actions if isinstance(a, argparse._SubParsersAction))
    purposes = {a.dest: _sentence(described(a.help, a.dest)) for a in group._choices_actions}
    parts = [
        "`python train.py ARGS` is `motorloop train ARGS`. A mistake of yours ends a command with "
        "status 2 and a message. `motorloop --version` prints the version.",
        table(["Command", "What it does"], ([f"[`{n}`](#{n})", x] for n, x in purposes.items())),
    ]
    parts += [part for name, parser in group.choices.items() for part in _command(name, parser)]
    return Page("commands.md", "Commands", "Every command, with its arguments.", parts)


def _docstring(thing: Any, what: str) -> Iterator[str]:
    """Its sections, such as `Args:`, become lists."""
    is_made_up = (thing.__doc__ or "").startswith(f"{what.rpartition('.')[2]}(")  # a NamedTuple's
    described(None if is_made_up else thing.__doc__, what)
    for paragraph in inspect.cleandoc(thing.__doc__).split("\n\n"):
        heading, _, rest = paragraph.partition(":\n")
        if heading in LISTS:
            yield from ["**Raises:**"] * (heading == "Raises")
            entries = (e.partition(": ") for e in re.split(r"\n {4}(?=\S)", "\n" + rest)[1:])
            yield "\n".join(f"- `{name}`: {' '.join(text.split())}" for name, _, text in entries)
        elif heading == "Returns":
            yield f"**Returns:** {' '.join(rest.split())}"
        else:
            yield " ".join(paragraph.split())


def _signature(name: str, function: Any) -> str:
    """Without annotations, which print differently from one version of NumPy to the next."""
    given = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in given if p.name not in ("self", "cls")]
    return f"{name}{inspect.Signature(bare)}"


def _members(name: str, kind: Any) -> Iterator[str]:
    if fields := [
        key for key in getattr(kind, "model_fields", ()) if key in inspect.get_annotations(kind)
    ]:
        yield "\n".join(f"- `{key}`: {of_field(kind, key)}" for key in fields)
    for key, member in vars(kind).items():
        function = getattr(member, "fget", getattr(member, "__func__", member))
        is_public = key == "__call__" or not key.startswith(("_", "model_"))
        if is_public and inspect.isfunction(function) and function.__doc__:
            label = key if isinstance(member, property) else _signature(key, function)
            first, *rest = _docstring(function, f"{name}.{key}")
            yield from (f"**`{label}`**: {first}", *rest)


def _names(module: ModuleType) -> Iterator[str]:
    things = {name: getattr(module, name) for name in module.__all__}
    yield f"## `{module.__name__}`"
    for name, thing in sorted(things.items(), key=lambda item: inspect.isclass(item[1])):
        yield f"### `{name}`"
        if inspect.isfunction(thing):
            yield f"`{_signature(f'{module.__name__}.{name}', thing)}`"
        yield from _docstring(thing, name)
        if inspect.isclass(thing):
            yield from _members(name, thing)
        elif fields := getattr(thing.__annotations__.get("return"), "_fields", ()):
            yield f"The result has {quoted(fields)}."


def python() -> Page:
    parts = [
        "Only the names here are public. Those of `motorloop.analysis` take plain arrays, mostly "
        "as `{condition: [time, channels]}`.",
        *_names(motorloop),
        *_names(motorloop.analysis),
    ]
    return Page("python.md", "Python", "Every public function and class.", parts)


def formats() -> Page:
    rows = (
        [
            format.name,
            quoted(format.suffixes),
            described(_summary(sys.modules[format.read.__module__]), format.name),
            "a part of the file" if format.selects else "a subject, as in `subject:marker`",
            "yes" if format.contents else "",
            "none" if math.isinf(format.max_bytes) else f"{format.max_bytes / 2**20:.0f} MiB",
        ]
        for format in sorted(FORMATS, key=lambda format: format.name.lower())
    )
    zeros = ", ".join(format.name for format in FORMATS if format.zero_is_gap)
    parts = [
        "A file is told by its content, and must have one of its format's extensions. "
        "`motorloop inspect FILE` shows what is read from it.",
        table(
            ["Format", "Extension", "What it is", "`select` names", "Holds sessions", "Limit"], rows
        ),
        f"A marker at 0, 0, 0 is always a gap in these: {zeros}.",
        "## Files that are not read",
        table(
            ["Extension", "What to do"], ([f"`{x}`", f"It is {why}"] for x, why in UNREAD.items())
        ),
    ]
    return Page("formats.md", "File formats", "The recordings that can be read.", parts)


def _summary(module: ModuleType) -> str:
    return (module.__doc__ or "").partition("\n\n")[0]


def pages() -> list[Page]:
    return [commands(), python(), formats()]
