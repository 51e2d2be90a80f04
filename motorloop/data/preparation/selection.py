"""Which conditions the files make, and the `data.exclude` that leaves some of them out."""

import json
import re
import shlex
from collections.abc import Callable, Collection
from itertools import groupby
from typing import Literal, NamedTuple

from mjx_envs.core.errors import MotorloopError, some
from motorloop.config.data import ClipData
from motorloop.data.preparation.files import chosen, find_files, split, trial_numbers

MAX_CONDITIONS = 20_000
CATCH_TRIALS = ("catch", "catch_pushed")
WHOLE = (-1e12, 1e12)
MOST_NAMES = 20  # in `data.exclude`, before trial numbers take their place
_YAML_WORDS = ("null", "true", "false", "yes", "no", "on", "off")


class Wanted(NamedTuple):
    """A condition that is still to be read."""

    name: str
    split: Literal["train", "test"]
    file: str
    window: tuple[float, float]


class Selection:
    def __init__(self, data: ClipData, reserved: Collection[str], say: Callable[[str], None]):
        """No condition takes one of the `reserved` names."""
        self.files = files = find_files(data.root, "data.files", data.files)
        windows = data.crop or [WHOLE]
        if len(files) * len(windows) > MAX_CONDITIONS:
            raise MotorloopError(
                f"data.files and data.crop make over {MAX_CONDITIONS:,} conditions."
            )
        parts = {
            f"{file}_{index}" if len(windows) > 1 else file: (file, index, window)
            for file in files
            for index, window in enumerate(windows, 1)
        }
        of_file, by_window = trial_numbers(list(files)), len(files) == 1 and len(windows) > 1
        self._numbers = {
            name: index if by_window else of_file.get(file)
            for name, (file, index, _) in parts.items()
        }
        self._file_of = {name: file for name, (file, _, _) in parts.items()}
        self._given = list(map(str, data.exclude))
        # The split comes first, so that leaving out a trial moves no other.
        splits, excluded = split(self._numbers, data.train, data.test), self._meant(self._given)
        if left_out := [name for name in parts if name in excluded]:
            say(f"data.exclude leaves out {some(left_out, 12)}.")
        if unused := [name for name in parts if name not in splits and name not in excluded]:
            say(f"In neither data.train nor data.test, so left out: {some(unused, 20)}.")
        self.wanted: list[Wanted] = []
        self._renamed: dict[str, str] = {}
        for own, kind in splits.items():
            if own in excluded:
                continue
            name = own
            if own.lower() in reserved:
                while name.lower() in map(str.lower, parts):
                    name += "_recorded"
                self._renamed[name] = own
                say(f"'{own}' is the name of a catch trial, so that condition is called '{name}'.")
            self.wanted.append(Wanted(name, kind, parts[own][0], parts[own][2]))
        if all(wanted.split == "test" for wanted in self.wanted):
            raise MotorloopError("data.exclude leaves no condition to train on.")

    def exclusion(self, conditions: Collection[str]) -> list[str]:
        """Entries for a `data.exclude` that leaves out these conditions as well."""
        own = {self._renamed.get(name, name) for name in conditions}
        entries = [name for name in self._numbers if name in own]
        numbers = [self._numbers[name] for name in entries]
        if len(entries) > MOST_NAMES and None not in numbers:
            ranges = _ranges(sorted({number for number in numbers if number is not None}))
            entries = ranges if self._meant(ranges) == own else entries
        return [*self._given, *entries]

    def _meant(self, entries: Collection[str]) -> set[str]:
        """A condition's or a file's exact name means that alone, even if it reads as a pattern."""
        exact = {entry for entry in entries if entry in self._numbers}
        whole = {entry for entry in entries if entry in self.files} - exact
        others = [entry for entry in entries if entry not in exact and entry not in whole]
        windows = {name for name, file in self._file_of.items() if file in whole}
        return exact | windows | chosen("data.exclude", others, self._numbers)


def as_override(entries: Collection[str]) -> str:
    """Ready to be pasted into a shell."""
    return shlex.quote(f"data.exclude=[{','.join(map(_as_yaml, entries))}]")


def _as_yaml(entry: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_][\w.-]*|[1-9][0-9]*(-[0-9]+)?", entry)
    is_safe = is_plain and entry.lower() not in _YAML_WORDS
    return entry if is_safe else json.dumps(entry, ensure_ascii=False)


def _ranges(numbers: list[int]) -> list[str]:
    grouped = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    stretches = ([number for _, number in pairs] for _, pairs in grouped)
    return [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in stretches]
