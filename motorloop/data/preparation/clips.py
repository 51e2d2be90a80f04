"""Cuts the files of a movement into conditions, each clean and evenly sampled."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.config.data import RecordedData
from motorloop.data.preparation.files import split, trial_numbers
from motorloop.data.preparation.series import Series, clock, evenly
from motorloop.data.recording import Recording

MAX_CONDITIONS = 2000
MAX_PADDED_VALUES = 100_000_000

Say = Callable[[str], None]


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


def cut_clips(
    data: RecordedData,
    files: dict[str, Path],
    read: Callable[[Path], Recording],
    tracked: Callable[[Recording], np.ndarray],
    labels: Sequence[str],
    say: Say,
) -> list[Clip]:
    """`tracked` gives a recording's values for `labels`, in SI units. Training clips are first."""
    windows = data.crop or [(-1e12, 1e12)]
    if len(files) * len(windows) > MAX_CONDITIONS:
        raise MotorloopError(f"data.files and data.crop make over {MAX_CONDITIONS:,} conditions.")
    of_file = trial_numbers(list(files))
    parts = {
        f"{file}_{index}" if len(windows) > 1 else file: (file, index, window)
        for file in files
        for index, window in enumerate(windows, 1)
    }
    by_window = len(files) == 1 and len(windows) > 1
    numbers = {
        n: index if by_window else of_file.get(file) for n, (file, index, _) in parts.items()
    }
    splits = split(numbers, data.train, data.test)
    if unused := [name for name in parts if name not in splits]:
        say(f"In neither data.train nor data.test, so left out: {', '.join(unused):.400}.")
    cleaned: dict[str, Series] = {}
    clips = []
    for name, kind in splits.items():
        file, _, window = parts[name]
        if file not in cleaned:
            recording = read(files[file])
            for notice in recording.notices:
                say(f"{files[file].name}: {notice}")
            with about(files[file]):
                cleaned[file] = _cleaned(data, recording, tracked(recording), say)
        with about(files[file]):
            clips.append(Clip(name, kind, file, _cropped(cleaned[file], window, labels)))
    _check_size(clips)
    _report_gaps(clips, labels, data.max_gap, say)
    return clips


def _cleaned(data: RecordedData, recording: Recording, values: np.ndarray, say: Say) -> Series:
    series = evenly(clock(recording, "data.rate", data.rate, say), values, data.max_gap)
    if data.low_pass:
        series = series.low_passed("data.low_pass", data.low_pass)
    return series.resampled(data.resample) if data.resample else series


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
    return series


def _check_size(clips: Sequence[Clip]) -> None:
    longest = max(clips, key=lambda clip: clip.series.values.size)
    if len(clips) * longest.series.values.size > MAX_PADDED_VALUES:
        raise MotorloopError(
            f"{len(clips)} conditions, each padded to the length of '{longest.name}', make more "
            f"than the limit of {MAX_PADDED_VALUES:,} values. Use data.crop or data.resample."
        )


def _report_gaps(clips: Sequence[Clip], labels: Sequence[str], max_gap: float, say: Say) -> None:
    shares = np.concatenate([gaps(clip.series) for clip in clips]).mean(0)
    if masked := [f"{share:.1%} of {n}" for n, share in zip(labels, shares, strict=True) if share]:
        say(
            f"Gaps at an end, or longer than data.max_gap={max_gap:g} s, are left out of rewards "
            f"and scores: {', '.join(masked)}."
        )
