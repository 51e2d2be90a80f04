"""Cuts the files of a movement into conditions, each clean and evenly sampled."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from mjx_envs.core.counting import counted
from mjx_envs.core.errors import MotorloopError, some
from motorloop.config.data import ClipData
from motorloop.data.preparation.selection import Selection, Wanted
from motorloop.data.preparation.series import Series, clock, evenly
from motorloop.data.preparation.spikes import Spike, as_spikes, find_spikes
from motorloop.data.preparation.wording import by_reason
from motorloop.data.recording import Recording

MAX_TOTAL_VALUES = 100_000_000
MOST_NOTICES, MOST_REASONS = 10, 50
# If this many files can be read and none suits the config, the config is at fault.
MOST_TRIED = 10

Say = Callable[[str], None]
Read = Callable[[Path], Recording]
Found = TypeVar("Found")


class Tracked(NamedTuple):
    labels: list[str]
    values: Callable[[Recording], np.ndarray]  # [frames, labels, ...], in SI units
    least_spike: np.ndarray  # [labels]


class Screening(NamedTuple):
    """What reading found wrong with single trials."""

    selection: Selection
    unusable: Mapping[str, str]  # conditions that were left out, and why
    spikes: Mapping[str, Sequence[Spike]]  # by condition; those that were not removed


class Clip(NamedTuple):
    name: str
    split: Literal["train", "test"]
    file: str  # the name of the file that it is from
    series: Series


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Puts the file's name before an error."""
    try:
        yield
    except MotorloopError as error:
        raise MotorloopError(f"{path}: {error}") from None


def from_first_file(selection: Selection, read: Read, learn: Callable[[Recording], Found]) -> Found:
    """What `learn` makes of the first file that it can use. `cut_clips` names the others."""
    used = {wanted.file for wanted in selection.wanted}
    unreadable, misfits = {}, []
    for path in (path for file, path in selection.files.items() if file in used):
        try:
            recording = read(path)
        except MotorloopError as error:
            unreadable[str(path)] = _reason(error, path)
            continue
        try:
            return learn(recording)
        except MotorloopError as error:
            misfits.append(error)
        if len(misfits) == MOST_TRIED:
            break
    raise misfits[0] if misfits else _nothing_usable(unreadable)


def cut_clips(
    data: ClipData, selection: Selection, read: Read, tracked: Tracked, say: Say
) -> tuple[list[Clip], Screening]:
    """Training clips are first. One file is in memory at a time, and a bad one stops no other."""
    of_file: dict[str, list[Wanted]] = {}
    for wanted in selection.wanted:
        of_file.setdefault(wanted.file, []).append(wanted)
    cut, unusable, spikes = dict[str, Series](), dict[str, str](), dict[str, list[Spike]]()
    notices: dict[str, list[str]] = {}
    retimed: list[str] = []
    first: Recording | None = None  # whose names were taken, unless the config lists them
    are_listed = getattr(data, "joints", getattr(data, "markers", ()))
    for file in counted(of_file, "Reading the files", say):
        path = selection.files[file]
        try:
            recording = read(path)
            for notice in recording.notices:
                notices.setdefault(notice, []).append(path.name)
            whole, found = _cleaned(data, recording, tracked, retimed.append)
            first = first or recording
            if not are_listed and (
                notice := names_beyond(recording.names, first.names, first.path)
            ):
                notices.setdefault(notice, []).append(path.name)
        except MotorloopError as error:
            unusable |= {wanted.name: _reason(error, path) for wanted in of_file[file]}
            continue
        for name, _, _, (start, end) in of_file[file]:
            try:
                cut[name] = _cropped(whole, (start, end), tracked.labels)
            except MotorloopError as error:
                unusable[name] = str(error)
                continue
            if inside := [spike for spike in found if start <= spike.seconds <= end]:
                spikes[name] = inside
    _report_notices(notices, retimed, say)
    clips = [Clip(w.name, w.split, w.file, cut[w.name]) for w in selection.wanted if w.name in cut]
    if all(clip.split == "test" for clip in clips):
        lost = (wanted for wanted in selection.wanted if wanted.name in unusable)
        raise _nothing_usable({str(selection.files[w.file]): unusable[w.name] for w in lost})
    _check_size(clips)
    if data.despike and spikes:
        count = sum(map(len, spikes.values()))
        say(f"data.despike made gaps of {count:,} spike(s), in {some(spikes)}.")
    _report_gaps(clips, tracked.labels, data.max_gap, say)
    return clips, Screening(selection, unusable, {} if data.despike else spikes)


def names_beyond(names: Sequence[str], taken: Sequence[str], first: Path) -> str:
    """A notice of any names that go unused because the first file lacks them."""
    known = set(map(str.lower, taken))
    extra = [name for name in names if name.lower() not in known]
    if not extra:
        return ""
    return (
        f"{some(extra)} cannot be used, as {first.name} has no such name. Exclude it if it is bad."
    )


def _reason(error: MotorloopError, path: Path) -> str:
    return str(error).removeprefix(f"{path}: ")


def _nothing_usable(reasons: Mapping[str, str]) -> MotorloopError:
    lines = by_reason(reasons, MOST_REASONS)
    return MotorloopError(
        lines.strip() if len(reasons) == 1 else f"no training file can be used:\n{lines}"
    )


def _report_notices(notices: Mapping[str, list[str]], retimed: Sequence[str], say: Say) -> None:
    for notice, files in list(notices.items())[:MOST_NOTICES]:
        say(f"{some(files, 3)}: {notice}")
    if len(notices) > MOST_NOTICES:
        rest = len(notices) - MOST_NOTICES
        say(f"The files have {rest:,} more notices; `motorloop inspect FILE` shows a file's own.")
    for notice in list(dict.fromkeys(retimed))[:MOST_NOTICES]:
        say(notice)


def _cleaned(
    data: ClipData, recording: Recording, tracked: Tracked, say: Say
) -> tuple[Series, list[Spike]]:
    values, time = tracked.values(recording), clock(recording, "data.rate", data.rate, say)
    # Before any filter, which would spread a spike over its neighbours.
    spiking = find_spikes(time, values, tracked.least_spike)
    if data.despike:
        values[spiking] = np.nan
    series = evenly(time, values, data.max_gap)
    if data.low_pass:
        series = series.low_passed("data.low_pass", data.low_pass)
    series = series.resampled(data.resample) if data.resample else series
    return series, as_spikes(spiking, time, tracked.labels)


def gaps(series: Series) -> np.ndarray:
    """[samples, labels]."""
    return np.isnan(series.values).reshape(*series.values.shape[:2], -1).any(-1)


def _cropped(whole: Series, window: tuple[float, float], labels: Sequence[str]) -> Series:
    series = whole.between(*window)
    if len(series.values) < 2:
        raise MotorloopError(
            f"data.crop and data.resample leave under two samples of it; it runs from "
            f"{whole.start:g} to {whole.end:g} s."
        )
    if (absent := gaps(series).all(0)).any():
        raise MotorloopError(
            f"'{labels[int(absent.argmax())]}' is missing, or under data.min_confidence, in "
            f"every frame from {series.start:g} to {series.end:g} s. Leave out that name, or this "
            "file."
        )
    # A copy, so that the rest of the file can be let go.
    return Series(series.values.copy(), series.start, series.rate)


def _check_size(clips: Sequence[Clip]) -> None:
    if (total := sum(clip.series.values.size for clip in clips)) > MAX_TOTAL_VALUES:
        raise MotorloopError(
            f"{len(clips):,} conditions hold {total:,} values, which is more than the limit of "
            f"{MAX_TOTAL_VALUES:,}. Use data.crop or data.resample."
        )


def _report_gaps(clips: Sequence[Clip], labels: Sequence[str], max_gap: float, say: Say) -> None:
    shares = np.concatenate([gaps(clip.series) for clip in clips]).mean(0)
    if masked := [f"{share:.1%} of {n}" for n, share in zip(labels, shares, strict=True) if share]:
        say(
            f"Gaps at an end, or longer than data.max_gap={max_gap:g} s, are left out of rewards "
            f"and scores: {', '.join(masked)}."
        )
