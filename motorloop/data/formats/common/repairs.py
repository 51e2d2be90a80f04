"""Mends, with a notice, the habits of the programs that write recordings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from motorloop.data.formats.common.checks import repeats_last_time
from motorloop.data.recording import Recording

_NEAR_ORIGIN = 0.1  # of a marker's greatest distance from it


def without_repeated_end(recording: Recording) -> Recording:
    """OpenSim's RRA and CMC write their last time twice."""
    time, confidence = recording.time, recording.confidence
    if time is None or not repeats_last_time(time):
        return recording
    return replace(
        recording,
        values=recording.values[:-1],
        time=time[:-1],
        confidence=None if confidence is None else confidence[:-1],
    ).noting(f"The last row repeats the time {time[-1]:g} s, and is left out.")


def numbered(names: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Distinct names, and those that recurred.

    The first keeps the bare name, so that whatever matches by name meets it, and is refused.
    """
    seen: Counter[str] = Counter()
    taken, distinct = set(names), []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name}#{seen[name]}" in taken:
            seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return tuple(distinct), tuple(name for name, count in seen.items() if count > 1)


def with_numbered_duplicates(recording: Recording) -> Recording:
    names, duplicates = numbered(recording.names)
    if not duplicates:
        return recording
    return replace(recording, names=names, duplicates=duplicates).noting(
        f"Names that occur more than once: {', '.join(duplicates):.400}. To use one, say which, "
        f"as in '{duplicates[0]}#1' or '{duplicates[0]}#2'."
    )


def with_zeros_as_gaps(recording: Recording, always: bool) -> Recording:
    """Trackers write a lost marker as 0, 0, 0. Unless `always`, the origin may be a real place."""
    values = recording.values
    if values.shape[2:] != (3,):
        return recording
    zeros = np.asarray(~values.any(axis=2))
    kept = [] if always else [i for i in np.flatnonzero(zeros.any(0)) if _arrives(values[:, i])]
    if kept:
        zeros[:, kept] = False
        recording = recording.noting(
            "0, 0, 0 is read as a position for markers that never jump to it: "
            f"{', '.join(recording.names[index] for index in kept):.400}."
        )
    if not zeros.any():
        return recording
    names = ", ".join(recording.names[index] for index in np.flatnonzero(zeros.any(0)))
    return replace(recording, values=np.where(zeros[..., None], np.nan, values)).noting(
        f"{zeros.sum():,} position(s) of exactly 0, 0, 0 are read as gaps, in: {names:.400}."
    )


def _arrives(path: np.ndarray) -> bool:
    """Whether a marker is near the origin just before and just after each stay on it."""
    distance = np.abs(path).max(axis=1)
    distance = distance[~np.isnan(distance)]
    borders = np.diff(distance == 0)
    return bool((np.abs(np.diff(distance))[borders] <= _NEAR_ORIGIN * distance.max()).all())
