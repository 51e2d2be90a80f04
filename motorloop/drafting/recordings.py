"""Sorts a folder's recordings into series of like files, by opening one of each."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats import FORMATS, UNREAD
from motorloop.data.formats.common.format import TEXT_SUFFIXES
from motorloop.data.formats.common.spikes import Spikes
from motorloop.data.formats.common.tables import Contents, DataTable
from motorloop.data.reading import PICKLE_SUFFIXES, read_contents, read_lazily, read_table
from motorloop.data.recording import Recording
from motorloop.drafting.draft import Draft
from motorloop.drafting.listing import names_of, with_numbers_as

MAX_OPENED, MAX_OPENED_BYTES = 40, 2**28  # in all; an NWB file is not read whole, and is free
ENOUGH_ALIKE = 5  # if so many series of one folder and extension agree, the rest are taken to
TRIED = 3  # files of a series, until one can be read
SUFFIXES = {suffix for format in FORMATS for suffix in format.suffixes} | {*PICKLE_SUFFIXES}
_WITH_TABLES = {suffix for format in FORMATS if format.contents for suffix in format.suffixes}
_PROSE = re.compile(r"readme|licen[cs]e|notes?|manifest|requirements", re.IGNORECASE)
_OF_TRIALS = re.compile(r"(?<![a-z])(events|trials)(?![a-z])", re.IGNORECASE)
_SIGNALS = {
    "emg": re.compile(r"emg|electromyo|delsys", re.IGNORECASE),
    "neurons": re.compile(r"neur|spik|firing|(?<![a-z])units?(?![a-z])", re.IGNORECASE),
}


@dataclass(eq=False)
class Series:
    """Files that differ in little but their numbers, and what the first of them holds."""

    files: list[Path]
    sample: Recording | Spikes | None = None
    contents: Contents = field(default_factory=Contents)
    events: DataTable | None = None  # of a text file that lists trials
    fault: str = ""

    @property
    def name(self) -> str:
        more = len(self.files) - 1
        return self.files[0].as_posix() + f" and {more:,} like it" * bool(more)

    @property
    def has_markers(self) -> bool:
        return isinstance(self.sample, Recording) and self.sample.values.ndim == 3

    @property
    def signal(self) -> str | None:
        """`emg` or `neurons`, where its name, its format or most of its columns say which."""
        if self.sample is None or self.has_markers:
            return None
        if isinstance(self.sample, Spikes):
            return "neurons"
        names, label = self.sample.names, f"{self.files[0]} {self.sample.format}"
        for kind, words in _SIGNALS.items():
            if words.search(label) or sum(bool(words.search(x)) for x in names) > len(names) / 2:
                return kind
        return None

    @property
    def likeness(self) -> object:
        if self.sample is None:
            return self.name
        stated = getattr(self.sample, "unit", None), self.sample.rate is None
        return self.sample.format, self.sample.names, self.signal, stated


def _open(root: Path, series: Series) -> None:
    for path in (root / file for file in series.files[:TRIED]):
        suffix = path.suffix.lower()
        try:
            if suffix in TEXT_SUFFIXES and _OF_TRIALS.search(path.stem):
                series.events = read_table(path)
                return
            if suffix in _WITH_TABLES or suffix in PICKLE_SUFFIXES:
                series.contents = read_contents(path)
            series.sample = read_lazily(path)
            return
        except MotorloopError as error:
            series.fault = str(error).removeprefix(f"{path}: ")
            if series.contents.tables or series.contents.arrays:
                return  # a session is not one recording


def read_series(root: Path, files: Sequence[Path], draft: Draft) -> list[Series]:
    numbered: dict[str, list[Path]] = {}
    for path in (path for path in files if not _PROSE.fullmatch(path.stem)):
        if path.suffix.lower() in SUFFIXES or path.suffix.lower() in UNREAD:
            numbered.setdefault(with_numbers_as("*", path), []).append(path)
    # Each folder and extension takes its turn, so that the limits leave none of them unseen.
    turns, queue = Counter[tuple[Path, str]](), []
    for own in numbered.values():
        turns[place := (own[0].parent, own[0].suffix)] += 1
        queue.append((turns[place], -len(own), place, own))

    found: dict[tuple[Path, str], dict[object, Series]] = {place: {} for place in turns}
    opened, room, unopened = 0, MAX_OPENED_BYTES, []
    for turn, _, place, own in sorted(queue):
        kinds, series = found[place], Series(own)
        size = (root / own[0]).stat().st_size * (own[0].suffix.lower() != ".nwb")
        is_usual = turns[place] > MAX_OPENED and turn > ENOUGH_ALIKE and len(kinds) == 1
        if is_usual:
            next(iter(kinds.values())).files += own
        elif opened == MAX_OPENED or size > room:
            unopened += own
        else:
            opened, room = opened + 1, room - size
            _open(root, series)
            if (first := kinds.setdefault(series.likeness, series)) is not series:
                first.files += own
    if unopened:
        draft.notes.append(
            f"Only {MAX_OPENED} recordings and {MAX_OPENED_BYTES >> 20} MiB are opened, which left "
            f"out {names_of(unopened)}."
        )
    return [series for kinds in found.values() for series in kinds.values()]
