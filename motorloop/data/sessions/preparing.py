"""From a session's files to movements in the model's world."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mjx_envs.bodies.model import LoadedModel
from mjx_envs.bodies.registration import Alignment
from mjx_envs.core.errors import MotorloopError, some
from mjx_envs.core.movements import Condition, Signal
from motorloop.config.data import TrialData
from motorloop.data.preparation.clips import Clip, Say
from motorloop.data.preparation.files import chosen, split
from motorloop.data.preparation.markers import place_clips
from motorloop.data.preparation.recorded import Prepared
from motorloop.data.preparation.scaling import peaks_of, soft_ranges
from motorloop.data.preparation.series import Series
from motorloop.data.sessions.cutting import Cut
from motorloop.data.sessions.grouping import averaged, groups_of
from motorloop.data.sessions.opening import open_session
from motorloop.data.sessions.placing import attached_points, layout_of, vectors_of
from motorloop.data.sessions.timing import onset_of

FAR_GOAL = 0.25  # of the paths' extent: a goal that its path never comes this near is suspect
MIXED = 0.25  # of a path's extent or a bump's size, by which one condition's trials may differ
FAR_EVENT = 60.0  # s from its trial's window

Rows = Mapping[str, np.ndarray]  # the trials of each condition


def prepare_trials(
    data: TrialData, loaded: LoadedModel, say: Say, reserved: Collection[str] = ()
) -> Prepared:
    """No condition takes one of the `reserved` names."""
    session = open_session(data, say)
    attached, cut = attached_points(data, loaded.model, say), Cut(data, session, say)
    groups = groups_of(cut, reserved)
    numbers = {name: group.number for name, group in groups.items()}
    excluded = chosen("data.exclude", data.exclude, numbers)
    splits = {k: x for k, x in split(numbers, data.train, data.test).items() if k not in excluded}
    if "train" not in splits.values():
        raise MotorloopError("data.exclude leaves no condition to train on.")
    rows = {name: groups[name].rows for name in splits}
    _report(cut, rows, [name for name in groups if name not in rows])
    clips = []
    for name, own in rows.items():
        path, start = np.mean([cut.paths[row] for row in own], 0), float(cut.time[own[0]][0])
        clips.append(Clip(name, splits[name], name, Series(path, start, cut.rate)))
    training = [name for name in rows if splits[name] == "train"]
    means = {kind: _mean_signals(kind, cut, rows, training) for kind in cut.signals}
    signals = {kind: {k: x for k, (x, _) in found.items()} for kind, found in means.items()}

    placing, layout = layout_of(data, loaded.model, attached, session.parts[0].unit, clips, say)
    prepared, alignment = place_clips(
        placing, loaded, layout, clips, signals, say, len(attached) == 1
    )
    events, vectors = _events(cut, rows), _vectors(cut, rows, alignment)
    conditions = []
    for condition, clip in zip(prepared.movements.conditions, clips, strict=True):
        name = condition.name
        about: dict[str, Any] = {"start": clip.series.start, "count": len(rows[name])}
        about["repeats"] = means["neurons"][name][1] if "neurons" in means else None
        timed = _timed(condition, clip.series, events[name], data.onset_speed)
        about.update(vectors[name])
        conditions.append(replace(timed, **about))
    movements = replace(prepared.movements, conditions=tuple(conditions))
    doubts = _doubts_about_goals(conditions) if data.goal else ()
    return prepared._replace(movements=movements, doubts=(*prepared.doubts, *doubts))


def _report(cut: Cut, rows: Rows, unused: list[str]) -> None:
    if unused:
        cut.say(f"data.train, data.test and data.exclude leave out {some(unused, 12)}.")
    sizes = [len(own) for own in rows.values()]
    made = "are kept as they are"
    if cut.data.group_by:
        made = f"are averaged into {len(rows):,} conditions, of {min(sizes)} to {max(sizes)} each"
    cut.say(f"{sum(sizes):,} of the session's {cut.session.table.rows:,} trials {made}.")


def _mean_signals(
    kind: str, cut: Cut, rows: Rows, training: list[str]
) -> dict[str, tuple[Signal, np.ndarray | None]]:
    """Each condition's, and its stand-ins for trials; on one scale, from the training ones."""
    values, names, areas = cut.signals[kind]
    means = {k: averaged(np.array([values[row] for row in own])) for k, own in rows.items()}
    values.clear()
    whole = ~np.any([np.isnan(mean[0]) for mean, _ in means.values()], 0)
    if lacking := [name for name, is_whole in zip(names, whole, strict=True) if not is_whole]:
        words = (
            f"{len(lacking):,} of {len(names):,} channels of data.{kind} are left out, as they "
            f"were not recorded in some condition: {some(lacking)}."
        )
        if not whole.any():
            raise MotorloopError(f"{words} Pick fewer trials with data.where.")
        cut.say(words)
    sizes = soft_ranges if kind == "neurons" else peaks_of
    peaks = sizes(means[name][0] for name in training)[whole].astype(np.float32)
    names, areas = (tuple(np.array(x)[whole].tolist()) if x else () for x in (names, areas))
    found = {}
    for name in rows:
        mean, parts = means.pop(name)
        signal = Signal((mean[:, whole] / peaks).astype(np.float32), cut.rate, names, peaks, areas)
        found[name] = signal, None if parts is None else parts[..., whole] / peaks
    return found


def _usual(values: np.ndarray) -> np.ndarray | None:
    """The mean over those trials that have a value, if at least half do."""
    known = values[~np.isnan(values).reshape(len(values), -1).any(1)]
    return known.mean(0) if 2 * len(known) >= len(values) else None


def _events(cut: Cut, rows: Rows) -> dict[str, dict[str, float]]:
    """For each condition, in seconds from the event that it is aligned on."""
    found: dict[str, dict[str, float]] = {name: {} for name in rows}
    every = np.concatenate(list(rows.values()))
    for event, times in cut.timing.events.items():
        since, key = times - cut.zero, f"data.events.{event}: '{cut.data.events.get(event)}'"
        if (missing := np.isnan(since[every]).sum()) == len(every):
            raise MotorloopError(f"{key} is missing in all of the {len(every):,} trials.")
        beyond = [max(cut.time[r][0] - since[r], since[r] - cut.time[r][-1]) for r in every]
        if far := int(np.greater(beyond, FAR_EVENT).sum()):
            raise MotorloopError(
                f"{key} is over {FAR_EVENT:g} s outside the window in {far:,} of {len(every):,} "
                "trials. It should be a time on the same clock as data.align, or be empty."
            )
        for name, own in rows.items():
            if (mean := _usual(since[own])) is not None:
                found[name][event] = float(mean)
        if missing:
            without = [name for name in rows if event not in found[name]]
            never = f" It never happens in {some(without)}." * bool(without)
            cut.say(f"{key} is missing in {missing:,} of {len(every):,} trials.{never}")
    if early := [k for k, own in found.items() if own.get("go", np.inf) < own.get("cue", -np.inf)]:
        cut.say(f"Warning: go comes before the cue in {some(early)}. Are data.events swapped?")
    for name in cut.data.events:
        if meant := {"cue", "go", "bump"} & {*name.split("_")} - {*cut.data.events}:
            cut.say(f"The event '{name}' is only saved. To act on it, call it '{max(meant)}'.")
    if "bump" in cut.timing.events and not cut.data.bump:
        cut.say("The model is not pushed at the bump, unless data.bump gives the force.")
    return found


def _timed(condition: Condition, path: Series, events: dict[str, float], share: float) -> Condition:
    """With its events and its onset. Its goal is where it is when it arrives."""
    own = {name: seconds - path.start for name, seconds in events.items()}
    onset = own.pop("onset") if "onset" in own else onset_of(path, share) - path.start
    placed = Series(condition.markers.values, 0, path.rate)
    goal = placed.at(np.array([own["arrive"]]))[0] if "arrive" in own else None
    onset = float(np.clip(np.nan_to_num(onset), 0, placed.end))
    return replace(condition, onset=onset, events=own, goal=goal)


def _vectors(cut: Cut, rows: Rows, alignment: Alignment) -> dict[str, dict[str, np.ndarray]]:
    """Each condition's goal and bump, where the config gives them."""
    data, (axes, scale, origin) = cut.data, alignment
    found: dict[str, dict[str, np.ndarray]] = {name: {} for name in rows}
    units = {"goal": cut.session.parts[0].unit if data.unit else None, "bump": 1.0}
    for kind, unit in units.items():
        if (settings := getattr(data, kind)) is None:
            continue
        vectors = vectors_of(cut.session.table, f"data.{kind}", settings, axes.shape[1], unit)
        mixed = []
        for name, own in rows.items():
            if (vector := _usual(vectors[own])) is None:
                continue
            size = np.ptp(cut.paths[own[0]], axis=0) if kind == "goal" else vector
            spread = np.sqrt(np.nanmean(np.sum((vectors[own] - vector) ** 2, -1)))
            mixed += [name] * bool(spread > MIXED * np.linalg.norm(size))
            if kind == "goal" and settings.direction:
                vector = vector + np.mean([cut.paths[row][0, 0] for row in own], 0)
            found[name][kind] = (
                axes @ vector if kind == "bump" else scale * axes @ vector + origin[None]
            )
        if mixed:
            cut.say(
                f"Warning: data.{kind} differs among the trials of {some(mixed)}, and the model "
                "gets their mean. Add its column to data.group_by."
            )
        if lacking := [name for name in rows if kind not in found[name]]:
            share = f"{len(lacking):,} of {len(rows):,} conditions"
            cut.say(f"{share} have no data.{kind}: {some(lacking)}.")
    return found


def _doubts_about_goals(conditions: list[Condition]) -> tuple[str, ...]:
    paths = [(c.markers.values, c.goal) for c in conditions if c.goal is not None]
    if not paths:
        return ()
    extent = np.median([np.linalg.norm(np.ptp(path, axis=0)) for path, _ in paths])
    miss = np.median([np.linalg.norm(path - goal, axis=-1).min() for path, goal in paths])
    words = (
        f"The usual path comes no nearer than {1000 * miss:.0f} mm to its data.goal. Check that "
        "it has the marker's unit and origin, and that data.window reaches the end of the movement."
    )
    return (words,) * bool(miss > FAR_GOAL * extent)
