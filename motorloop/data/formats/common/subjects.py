"""Motion capture puts a subject's name before a colon in the name of each of its markers."""

from collections import Counter
from dataclasses import replace

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.checks import choose
from motorloop.data.recording import Recording


def of_subject(recording: Recording, select: str | None) -> Recording:
    """The markers of one subject or, without `select`, everything."""
    has_markers = recording.values.ndim == 3
    split = [name.rpartition(":") for name in recording.names if has_markers]
    subjects = dict.fromkeys(subject for subject, _, _ in split if subject)
    if select is None:
        counts = Counter(marker for subject, _, marker in set(split) if subject)
        alike = dict.fromkeys(s for s, _, marker in split if s and counts[marker] > 1)
        notice = f"These subjects have markers of the same names: {', '.join(alike)}. Select one."
        return recording.noting(notice) if alike else recording
    if not subjects:
        raise MotorloopError(f"holds one recording, so there is no '{select}' to select.")
    chosen = choose("subject", subjects, select)
    columns = [index for index, (subject, _, _) in enumerate(split) if subject == chosen]
    return replace(
        recording,
        names=tuple(recording.names[index] for index in columns),
        values=recording.values[:, columns],
        confidence=None if recording.confidence is None else recording.confidence[:, columns],
        units=recording.units and tuple(recording.units[index] for index in columns),
    )
