"""Puts neurons, EMG and stimuli on the clock of the movement, with one scale for each channel."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from mjx_envs.core.counting import counted
from mjx_envs.core.errors import MotorloopError, some
from mjx_envs.core.movements import Signal
from motorloop.config.data import Channels, ClipData
from motorloop.data.formats.common.spikes import Spikes
from motorloop.data.preparation.clips import (
    MOST_NOTICES,
    Clip,
    Say,
    Screening,
    about,
    gaps,
    names_beyond,
)
from motorloop.data.preparation.files import find_files, pair
from motorloop.data.preparation.scaling import peaks_of
from motorloop.data.preparation.series import SLACK, Series, clock, columns, evenly
from motorloop.data.reading import read_lazily
from motorloop.data.recording import Recording

RESPONSES = ("neurons", "emg")
SETTLING_PERIODS = 4  # of a filter's cutoff


def looks_raw(emg: np.ndarray) -> bool:
    return bool((emg < 0).mean() > 0.3)


class FiringRates:
    """Stands in for the `Series` of a session's rates, and makes only the stretches asked for."""

    def __init__(
        self,
        spikes: Spikes,
        names: Sequence[str],
        settings: Channels,
        key: str,
        max_gap: float,
        say: Say,
    ):
        self.spikes, self.settings, self.key, self.max_gap = spikes, settings, key, max_gap
        opening = spikes.recording(spikes.samples[:2])
        self.units = columns(opening, f"{key}.channels", names)
        self.rate = 1 / np.diff(clock(opening, f"{key}.rate", settings.rate, say)).item()
        self.origin = (spikes.origin if settings.start is None else settings.start) + settings.lag
        self.start = self.origin + spikes.samples[0] / self.rate
        self.end = self.origin + spikes.samples[-1] / self.rate
        edge = 2 * max_gap + 2 / self.rate
        ends = self.between(self.start, self.start + edge), self.between(self.end - edge, self.end)
        self.start = _without_ragged_ends(ends[0], max_gap).start
        self.end = _without_ragged_ends(ends[1], max_gap).end

    def between(self, start: float, end: float) -> Series:
        start, end, low_pass = max(start, self.start), min(end, self.end), self.settings.low_pass
        if (start - end) * self.rate > 2 * SLACK:
            return Series(np.zeros((0, len(self.units))), start, self.rate)
        # Enough on each side to bridge a gap, and for the filter to settle.
        margin = 2 + (self.max_gap + (SETTLING_PERIODS / low_pass if low_pass else 0)) * self.rate
        first = max(int((start - self.origin) * self.rate - margin), self.spikes.samples.start)
        stop = min(int((end - self.origin) * self.rate + margin) + 2, self.spikes.samples.stop)
        values = self.spikes.recording(range(first, stop), self.units).values
        series = Series(values, self.origin + first / self.rate, self.rate)
        if np.isnan(values).any():
            series = evenly(series.time, values, self.max_gap)
        if self.settings.rectify:
            series = replace(series, values=np.abs(series.values - self._means))
        if low_pass:
            series = series.low_passed(f"{self.key}.low_pass", low_pass)
        return series.between(start, end)

    @cached_property
    def _means(self) -> list[float]:
        return [self.spikes.totals(unit)[1] or 0.0 for unit in self.units]


class Source:
    """One kind of signal, on the clock of each file of movement that has it."""

    def __init__(
        self, kind: str, data: ClipData, files: dict[str, Path], clips: list[Clip], say: Say
    ):
        self.key, self.say = f"data.{kind}", say
        self.settings: Channels = getattr(data, kind)
        self.names = self.settings.channels
        used, paths = dict.fromkeys(clip.file for clip in clips), self._paired(data, files)
        self.paths = {name: paths[name] for name in used if name in paths}
        if unpaired := [name for name in used if name not in paths]:
            say(f"{self.key} has no file for {some(unpaired, 20)}.")
        self.series: dict[str, Series | FiringRates] = {}
        select, smoothing = self.settings.select, self.settings.smoothing
        self.faults: dict[str, MotorloopError] = {}  # by the file of movement
        first: Path | None = None
        unused: set[str] = set()
        for name in counted(self.paths, f"Reading {self.key}", say):
            path = self.paths[name]
            try:
                found = read_lazily(
                    path, "signals", select=select, smoothing=smoothing, channels=self.names
                )
                self.names, first = self.names or found.names, first or path
                if not self.settings.channels:
                    unused.add(names_beyond(found.names, self.names, first))
                with about(path):
                    self.series[name] = (
                        FiringRates(found, self.names, self.settings, self.key, data.max_gap, say)
                        if isinstance(found, Spikes)
                        else self._cleaned(found, data.max_gap)
                    )
            except MotorloopError as error:
                self.faults[name] = error
        for notice in sorted(unused - {""})[:MOST_NOTICES]:
            say(f"{self.key}: {notice}")

    def _paired(self, data: ClipData, files: dict[str, Path]) -> dict[str, Path]:
        """Among all the files, so that the split cannot change a pair."""
        settings, key = self.settings, self.key
        if not settings.files:
            if data.rate and not settings.rate:
                raise MotorloopError(
                    f"data.rate sets the clock of the files that also hold {key}. Give {key}.rate "
                    "too, so that the two stay in step."
                )
            return files
        found = find_files(data.root, f"{key}.files", settings.files)
        paths = pair(f"{key}.files", list(files), found)
        name, path = next(iter(paths.items()))
        if len(files) * len(found) > 1 and path.stem.lower() != files[name].stem.lower():
            self.say(f"{key} is paired by trial number, as {path.name} is with {name}.")
        return paths

    def _cleaned(self, recording: Recording, max_gap: float) -> Series:
        settings, key = self.settings, self.key
        for notice in recording.notices:
            self.say(f"{recording.path.name}: {notice}")
        values = recording.values[:, columns(recording, f"{key}.channels", self.names)]
        series = evenly(clock(recording, f"{key}.rate", settings.rate, self.say), values, max_gap)
        if settings.rectify:
            centre = np.ma.masked_invalid(series.values).mean(0).filled(0)
            series = replace(series, values=np.abs(series.values - centre))
        elif key == "data.emg" and looks_raw(series.values):
            self.say(f"{key} looks raw. For its envelope, give {key}.rectify and {key}.low_pass.")
        if settings.low_pass:
            series = series.low_passed(f"{key}.low_pass", settings.low_pass)
        start = series.start if settings.start is None else settings.start
        return _without_ragged_ends(replace(series, start=start + settings.lag), max_gap)

    def overlap(self, clip: Clip) -> Clip:
        """The part of the movement for which there is a signal, to within a sample."""
        if clip.file in self.faults:
            raise self.faults[clip.file]
        if clip.file not in self.series or self.key == "data.stimulus":
            return clip
        ours, theirs = clip.series, self.series[clip.file]
        margin = 1 / min(ours.rate, theirs.rate)
        part = ours.between(theirs.start - margin, theirs.end + margin)
        if len(part.values) < 2 or gaps(part).all(0).any():
            raise self._apart(clip)
        return clip._replace(series=part)

    def _apart(self, clip: Clip) -> MotorloopError:
        ours, theirs = clip.series, self.series[clip.file]
        zero = ""
        if isinstance(theirs, FiringRates):
            zero = f" It is where {theirs.spikes.origin:g} s of that file falls in the movement."
        return MotorloopError(
            f"{self.paths[clip.file]} runs from {theirs.start:g} to {theirs.end:g} s with its "
            f"lag, but '{clip.name}' from {ours.start:g} to {ours.end:g} s. If their clocks "
            f"differ, give {self.key}.start.{zero}"
        )

    def require_overlap(self, clips: Sequence[Clip], lead: float) -> None:
        """A stimulus may miss some conditions, but not all of them."""
        paired = [clip for clip in clips if clip.file in self.series]
        if paired and not any(
            self.series[clip.file].between(clip.series.start - lead, clip.series.end).values.size
            for clip in paired
        ):
            raise self._apart(paired[0])

    def signals(self, clips: Sequence[Clip], sampled: dict[str, np.ndarray]) -> dict[str, Signal]:
        """With each channel scaled by its peak in the training clips."""
        training = [sampled[c.name] for c in clips if c.split == "train" and c.name in sampled]
        if not training:
            raise MotorloopError(f"{self.key}: no training condition has a file of it.")
        peak = peaks_of(training)
        for values in sampled.values():  # in place, since they may be most of the memory in use
            values /= peak
        return {
            clip.name: Signal(sampled[clip.name], clip.series.rate, tuple(self.names), peak)
            for clip in clips
            if clip.name in sampled
        }

    def sampled(self, clip: Clip, lead: float | None) -> np.ndarray:
        """At the clip's samples. A stimulus starts `lead` early, and is zero outside its file."""
        rate, whole = clip.series.rate, self.series[clip.file]
        early = lead or 0
        time = clip.series.start - early + np.arange(len(clip.series.values) + early * rate) / rate
        margin = 1 / rate + 1 / whole.rate
        with about(self.paths[clip.file]):
            near = whole.between(time[0] - margin, time[-1] + margin)
        if not len(near.values):
            return np.zeros((len(time), len(self.names)))
        if np.isnan(near.values).any():
            sample, channel = np.argwhere(np.isnan(near.values))[0]
            raise MotorloopError(
                f"{self.paths[clip.file]}: '{self.names[channel]}' has a gap longer than "
                f"data.max_gap at {near.time[sample] - self.settings.lag:g} s. Crop around it, or "
                f"leave the name out of {self.key}.channels."
            )
        values = near.averaged_for(rate).at(time)
        outside = (time < whole.start - 0.5 / whole.rate) | (time > whole.end + 0.5 / whole.rate)
        return values if lead is None else np.where(outside[:, None], 0, values)


def _without_ragged_ends(series: Series, max_gap: float) -> Series:
    """A short gap at an end has no far side to be bridged to."""
    whole = series.time[~gaps(series).any(1)]
    if len(whole) < 2:
        return series
    start = whole[0] if whole[0] - series.start <= max_gap else series.start
    return series.between(start, whole[-1] if series.end - whole[-1] <= max_gap else series.end)


def align_channels(
    data: ClipData, screening: Screening, clips: list[Clip], lead: float, say: Say
) -> tuple[list[Clip], dict[str, dict[str, Signal]], Screening]:
    """The clips, cut to where they have all their signals; and each kind's signals by clip.

    A clip whose signals cannot be used joins the unusable ones, and stops no other.
    """
    kinds = [kind for kind in (*RESPONSES, "stimulus") if getattr(data, kind)]
    sources = {kind: Source(kind, data, screening.selection.files, clips, say) for kind in kinds}
    sampled: dict[str, dict[str, np.ndarray]] = {kind: {} for kind in kinds}
    lost: dict[str, list[float]] = {kind: [] for kind in kinds}
    kept, faults = [], {}
    last = {clip.file: clip.name for clip in clips}
    for clip in counted(clips, "Aligning the signals", say):
        try:
            for kind, source in sources.items():
                whole, clip = len(clip.series.values), source.overlap(clip)
                lost[kind].append((whole - len(clip.series.values)) / clip.series.rate)
            for kind, source in sources.items():
                if clip.file in source.series:
                    sampled[kind][clip.name] = source.sampled(
                        clip, None if kind in RESPONSES else lead
                    )
        except MotorloopError as error:
            faults[clip.name] = error
        else:
            kept.append(clip)
        if last[clip.file] == clip.name:  # so that a session is never held twice over
            for kind in sources.keys() & RESPONSES:
                sources[kind].series.pop(clip.file, None)
    # Where no training clip is left with a signal, the config is at fault and not the trials.
    training = {clip.name for clip in kept if clip.split == "train"}
    if faults and any(training.isdisjoint(sampled[kind]) for kind in kinds):
        raise next(iter(faults.values()))
    for kind, seconds in lost.items():
        if any(seconds):
            say(
                f"{np.count_nonzero(seconds)} condition(s) were cut by up to {max(seconds):.3g} s, "
                f"to where data.{kind} was recorded."
            )
    if "stimulus" in sources:
        sources["stimulus"].require_overlap(kept, lead)
    unusable = {**screening.unusable, **{name: str(error) for name, error in faults.items()}}
    signals = {kind: source.signals(kept, sampled[kind]) for kind, source in sources.items()}
    return kept, signals, screening._replace(unusable=unusable)
