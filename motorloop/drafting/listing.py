"""Lists a folder's files, within limits, and writes the patterns that name some of them."""

import glob
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from mjx_envs.core.errors import MotorloopError, some
from motorloop.data.preparation.files import find_files
from motorloop.drafting.draft import Draft

MAX_ENTRIES, MAX_DEPTH = 50_000, 4
# A folder with one of these is a run, a sweep, the output of `check`, or a virtual environment.
NOT_DATA = {"run.json", "sweep.json", "ik.png", "pyvenv.cfg"}


def list_files(root: Path, draft: Draft) -> list[Path]:
    """Relative to `root`. Hidden files are passed over, and links to folders are not followed."""
    files, skipped, room = [], [], MAX_ENTRIES
    waiting = [Path()]
    while waiting:
        folder = waiting.pop()
        try:
            with os.scandir(root / folder) as listing:
                entries = list(islice(listing, room + 1))
        except OSError:
            skipped.append(folder.as_posix())
            continue
        if (room := room - len(entries)) < 0:
            raise MotorloopError(
                f"{root} holds over {MAX_ENTRIES:,} files and folders. Give one study's folder."
            )
        if folder.parts and NOT_DATA & {entry.name for entry in entries}:
            continue
        for entry in (entry for entry in entries if not entry.name.startswith((".", "~"))):
            path = folder / entry.name
            if entry.is_dir(follow_symlinks=False) and len(path.parts) <= MAX_DEPTH:
                waiting.append(path)
            elif os.path.isdir(entry):  # noqa: PTH112  (which a loop of links does not upset)
                skipped.append(path.as_posix())
            elif os.path.isfile(entry):  # noqa: PTH113
                files.append(path)
    if skipped:
        draft.notes.append(
            f"These folders are links, locked, or over {MAX_DEPTH} deep, and were not searched: "
            f"{some(sorted(skipped))}."
        )
    return sorted(files)


def names_of(files: Sequence[Path]) -> str:
    return some([path.as_posix() for path in files])


def with_numbers_as(wildcard: str, path: Path, digits: str = "[0-9]+") -> str:
    """A pattern for the path, in which only the numbers of its folders and its stem are free."""
    stem = glob.escape(path.with_suffix("").as_posix())
    return re.sub(digits, wildcard, stem) + glob.escape(path.suffix)


def patterns_of(root: Path, files: Sequence[Path]) -> str | list[str]:
    """The plainest value for `data.files` that names these, and no others."""
    if len(files) == 1:
        return files[0].as_posix()
    forms = (
        {f"{glob.escape(p.parent.as_posix())}/*{p.suffix}".removeprefix("./") for p in files},
        {with_numbers_as("*", path) for path in files},
        {with_numbers_as("[0-9]", path, "[0-9]") for path in files},
    )
    for patterns in map(sorted, (*sorted(forms[:2], key=len), forms[2])):
        with suppress(MotorloopError):
            if {*find_files(str(root), "", patterns).values()} == {root / p for p in files}:
                return patterns if len(patterns) > 1 else patterns[0]
    return [path.as_posix() for path in files]
