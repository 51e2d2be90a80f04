"""Finds the files that patterns name, and names, splits and pairs them."""

import fnmatch
import glob
import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, pairwise, product
from pathlib import Path
from typing import Literal

from mjx_envs.core.errors import MotorloopError, unknown_name

MAX_FILES = 20_000


def find_files(root: str, key: str, patterns: Sequence[str]) -> dict[str, Path]:
    """By name, with numbers in their natural order. A name is a stem, with folders if need be."""
    found: dict[Path, None] = {}
    for pattern in patterns:
        written = Path(pattern).expanduser()
        literal = [written] if (root / written).is_file() else []
        matches = literal or glob.iglob(str(written), root_dir=root, recursive=True)  # noqa: PTH207
        paths = (path for match in matches if (path := Path(root, match)).is_file())
        if not (files := list(islice(paths, MAX_FILES + 1))):
            raise MotorloopError(
                f"{key}: no file matches '{pattern}' in {root}. Relative paths start from "
                "data.root; set it with data.root=FOLDER."
            )
        found |= dict.fromkeys(files)
        if len(found) > MAX_FILES:
            raise MotorloopError(f"{key} matches more than the limit of {MAX_FILES:,} files.")
    names = [path.stem for path in found]
    if _repeats(names):
        shared = os.path.commonpath([path.parent for path in found])
        names = ["_".join(path.relative_to(shared).with_suffix("").parts) for path in found]
    if twice := _repeats(names):
        raise MotorloopError(f"{key} matches two files called '{twice}'; narrow the pattern.")
    return dict(sorted(zip(names, found, strict=True), key=lambda item: _natural(item[0])))


def _repeats(names: Sequence[str]) -> str | None:
    ordered = sorted(name.casefold() for name in names)
    return next((a for a, b in pairwise(ordered) if a == b), None)


def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.lower())]


def _numberings(names: Iterable[str]) -> list[dict[str, int]]:
    """The names' last numbers, then their last but one, and so on."""
    numbers = {name: found for name in names if (found := re.findall("[0-9]+", name))}
    places = range(1, min(map(len, numbers.values()), default=0) + 1)
    return [{name: int(found[-place]) for name, found in numbers.items()} for place in places]


def trial_numbers(names: Sequence[str]) -> dict[str, int]:
    """The last number in the names that differs among them; trackers append constant ones."""
    numberings = _numberings(names) or [{}]
    return next((found for found in numberings if len(set(found.values())) > 1), numberings[0])


def split(
    numbers: Mapping[str, int | None],
    train: Sequence[int | str] | None,
    test: Sequence[int | str] | None,
) -> dict[str, Literal["train", "test"]]:
    """Training conditions first. Where only one list is given, the rest go to the other."""
    testing = chosen("data.test", test or (), numbers)
    training = set(numbers) - testing if train is None else chosen("data.train", train, numbers)
    if both := training & testing:
        raise MotorloopError(f"'{min(both)}' is in both data.train and data.test.")
    if not training:
        raise MotorloopError("data.train and data.test leave no condition to train on.")
    testing = set(numbers) - training if test is None else testing
    splits: dict[str, Literal["train", "test"]] = {n: "train" for n in numbers if n in training}
    return splits | {name: "test" for name in numbers if name in testing}


def chosen(key: str, entries: Sequence[int | str], numbers: Mapping[str, int | None]) -> set[str]:
    """The names that entries mean: each is a name, a pattern, a trial number or a range."""
    by_case = {name.lower(): name for name in numbers}
    numbered = sorted((number, name) for name, number in numbers.items() if number is not None)
    meant = set()
    for entry in map(str, entries):
        matches = [entry.lower(), Path(entry).stem.lower()]
        if re.search(r"[*?\[]", entry):
            matches += fnmatch.filter(by_case, entry.lower())
        found = {by_case[match] for match in matches if match in by_case}
        if not found and (span := re.fullmatch("([0-9]+)(?:-([0-9]+))?", entry)):
            ends = int(span[1]), int(span[2] or span[1]) + 1
            first, end = (bisect_left(numbered, (number, "")) for number in ends)
            found = {name for _, name in numbered[first:end]}
        if not found:
            raise MotorloopError(f"{key}: {unknown_name('name or trial number', entry, numbers)}")
        meant |= found
    return meant


def pair(key: str, movements: Sequence[str], signals: Mapping[str, Path]) -> dict[str, Path]:
    """The file of signals for each file of movement that has one: by name, or by trial number."""
    if len(movements) == len(signals) == 1:
        return {movements[0]: next(iter(signals.values()))}
    by_name = {name.lower(): path for name, path in signals.items()}
    if paired := {name: by_name[name.lower()] for name in movements if name.lower() in by_name}:
        return paired
    # Where two numbers could be the trial's, as in trial1_probe2, they must agree on the pairs.
    pairings = {
        tuple((ours[number], theirs[number]) for number in ours if number in theirs)
        for ours, theirs in product(_by_number(movements), _by_number(signals))
    } - {()}
    if len(pairings) != 1:
        raise MotorloopError(
            f"{key}: cannot tell which of {', '.join(signals):.200} goes with which of "
            f"{', '.join(movements):.200}. Give each pair the same name, or one trial number that "
            "no other pair has."
        )
    return {movement: signals[signal] for movement, signal in pairings.pop()}


def _by_number(names: Iterable[str]) -> list[dict[int, str]]:
    """Each numbering that tells all the names apart."""
    return [
        {number: name for name, number in found.items()}
        for found in _numberings(names)
        if len(set(found.values())) == len(found)
    ]
