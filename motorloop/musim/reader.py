"""Reads the `key = value` lines of µSim's `configs.txt`."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from mjx_envs.core.errors import MotorloopError, unknown_name
from motorloop.config.parsing import MAX_BYTES
from motorloop.musim.keys import MusimKeys

# µSim's parser also takes `key: value`, `key value`, `--key value`, and a key alone for true.
_SETTING = re.compile(r"-*(?P<key>\w[\w.-]*)(?:\s*(?P<sign>[=:])|(?=\s)|$)(?P<rest>.*)")
_QUOTED = re.compile(r"""\s*(["'])(?P<value>.*?)\1\s*(?:[#;].*)?""")
_COMMENT_OR_HEADING = re.compile(r"[#;]|---|\[[^\[\],;]*\]$")


class Entry(NamedTuple):
    key: str
    text: str
    place: str


def _value(rest: str) -> str:
    if quoted := _QUOTED.fullmatch(rest):
        return quoted["value"]
    text = re.split(r"\s#", rest, maxsplit=1)[0]
    # Within brackets a semicolon joins a pair of bodies; after them it starts a comment.
    listed, bracket, tail = text.rpartition("]")
    return (listed + bracket + re.split(r"\s;", tail, maxsplit=1)[0]).strip()


def _entries(path: Path) -> Iterator[Entry]:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise MotorloopError(f"{path} is larger than {MAX_BYTES:,} bytes, so it is not a config")
    lines = content.decode("utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(map(str.strip, lines), start=1):
        if not line or _COMMENT_OR_HEADING.match(line):
            continue
        place = f"{path}, line {number}"
        if not (setting := _SETTING.fullmatch(line)):
            raise MotorloopError(f"{place}: expected `key = value` in UTF-8, not {line!r:.80}")
        key, text = setting["key"].lower().replace("-", "_"), _value(setting["rest"])
        if key not in MusimKeys.model_fields:
            unknown = unknown_name("µSim key", setting["key"][:80], MusimKeys.model_fields)
            raise MotorloopError(f"{place}: {unknown}")
        yield Entry(key, text if text or setting["sign"] else "true", place)


def _describe(problem: Any, entries: Mapping[str, Entry], path: Path) -> str:
    key = problem["loc"][0]
    if key not in entries:
        return f"{path}: {key} must be given"
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{entries[key].place}: {key} = {entries[key].text!r:.80}: {reason}"


def read_keys(path: Path, overrides: Mapping[str, Any]) -> tuple[MusimKeys, list[str]]:
    """The file's keys under those of `overrides` that are µSim's, and a note on each repeat."""
    entries: dict[str, Entry] = {}
    repeats: dict[str, str] = {}
    for entry in _entries(path):
        if entries.get(entry.key, entry).text != entry.text:
            repeats[entry.key] = f"{entry.key}: set more than once; the last counts, as in µSim."
        entries[entry.key] = entry
    for key, value in overrides.items():
        if key in MusimKeys.model_fields:
            entries[key] = Entry(key, "" if value is None else str(value), "the overrides")
        elif "." not in key:
            raise MotorloopError(unknown_name("µSim key", key, MusimKeys.model_fields))
    try:
        keys = MusimKeys.model_validate({key: entry.text for key, entry in entries.items()})
    except ValidationError as error:
        lines = dict.fromkeys(_describe(problem, entries, path) for problem in error.errors())
        raise MotorloopError("; ".join(lines)) from error
    return keys, list(repeats.values())
