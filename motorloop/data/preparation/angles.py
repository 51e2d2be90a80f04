"""From files of joint angles to movements that are tracked joint by joint."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import mujoco
import numpy as np

from mjx_envs.bodies.kinematics import Bounds, Linkage
from mjx_envs.bodies.model import LoadedModel
from mjx_envs.bodies.points import Point, names
from mjx_envs.bodies.prescribed_joints import (
    carried_bodies,
    prescribed_coordinates,
    prescribed_joints,
)
from mjx_envs.core.counting import counted
from mjx_envs.core.errors import MotorloopError, some
from mjx_envs.core.movements import Movements, Signal
from mjx_envs.tasks.tracking.tracks import bridge_gaps
from motorloop.config.data import AngleData, Attachment, FreeBody
from motorloop.data.preparation.attachment import attach, with_markers
from motorloop.data.preparation.channels import align_channels
from motorloop.data.preparation.clips import Say, Tracked, cut_clips, from_first_file
from motorloop.data.preparation.free_body import FreeJoint, free_joint_of
from motorloop.data.preparation.joints import (
    Driven,
    coordinate,
    limit_doubts,
    pair_joints,
    takes_others,
)
from motorloop.data.preparation.load_files import measure_loads
from motorloop.data.preparation.loads import ground_of, with_loads
from motorloop.data.preparation.recorded import Prepared, conditions_of
from motorloop.data.preparation.selection import CATCH_TRIALS, Selection
from motorloop.data.preparation.series import columns
from motorloop.data.preparation.spikes import LEAST_RADIANS, LEAST_SHARE
from motorloop.data.reading import read_recording
from motorloop.data.recording import METRES, RADIANS, Recording

MOST_COLUMNS = 40  # in a notice


class _Layout(NamedTuple):
    """What the first file's columns are used for."""

    driven: list[Driven]
    carrying: list[str]  # the free joint's columns, as the file has them
    unused: list[str]


def prepare_angles(
    data: AngleData,
    loaded: LoadedModel,
    lead: float,
    say: Say,
    reserved: Collection[str] = CATCH_TRIALS,
) -> Prepared:
    """No condition takes one of the `reserved` names."""
    model, selection = loaded.model, Selection(data, reserved, say)
    free = FreeJoint(model, data.free_body) if data.free_body else None
    read = partial(read_recording, kind="angles", select=data.select)
    layout = from_first_file(selection, read, partial(_layout, model, data, free))
    _check_prescribed(model, layout, free)
    _announce(model, data, layout, free, say)
    driven, joints = layout.driven, [entry.joint for entry in layout.driven]
    moved = [*model.jnt_bodyid[joints], *([free.body] if free else [])]
    carried = carried_bodies(model)
    points = _points(model, data, [body for body in moved if not carried[body]], say)
    linkage = Linkage(model, list(points.values()))
    are_angles = [entry.is_angle for entry in driven] + (free.are_angles if free else [])
    tracked = Tracked(
        [entry.column for entry in driven] + layout.carrying,
        partial(_values, data, layout, are_angles, say),
        np.where(are_angles, LEAST_RADIANS, LEAST_SHARE * linkage.size),
    )
    clips, screening = cut_clips(data, selection, read, tracked, say)
    clips, measured, screening = measure_loads(data, model.opt.timestep, clips, screening, say)
    clips, signals, screening = align_channels(data, screening, clips, lead, say)

    addresses, levers = model.jnt_qposadr[joints], np.zeros(model.nq)
    levers[addresses] = np.where(are_angles[: len(driven)], linkage.size, 1.0)
    if free:
        # A small turn changes a quaternion by half its angle.
        levers[free.addresses] = np.repeat([1.0, 2 * linkage.size], [3, 4])
    signals |= {"markers": {}, "angles": {}}
    for clip in counted(clips, "Posing the conditions", say):
        values, rate = clip.series.values, clip.series.rate
        angles = np.full((len(values), model.nq), np.nan)
        angles[:, addresses] = values[:, : len(driven)]
        if free:
            angles[:, free.addresses] = free.poses(values[:, len(driven) :])
        signals["angles"][clip.name] = Signal(angles, rate)
        signals["markers"][clip.name] = Signal(_posed(linkage, angles, levers > 0), rate)
    levers[prescribed_coordinates(model)] = 0
    loaded, sites = with_markers(loaded, points)
    conditions = conditions_of(clips, signals)
    movements = Movements(sites, np.ones((len(sites), 3), bool), conditions, levers)
    # The usual trial's extremes, so that one bad trial or a spike is not taken for a wrong key.
    spans = [np.nanpercentile(c.series.values[:, : len(driven)], [2, 98], axis=0) for c in clips]
    doubts = limit_doubts(model, driven, np.median(spans, 0).reshape(2, -1).T)
    doubts += free.doubts() if free else _still_pelvis(model, layout.unused)
    prepared = Prepared(loaded, movements, doubts=tuple(doubts), screening=screening)
    ground = free.ground if free else ground_of(model)
    return with_loads(data.loads, prepared, clips, measured, ground, say)


def _layout(
    model: mujoco.MjModel, data: AngleData, free: FreeJoint | None, recording: Recording
) -> _Layout:
    recorded = recording.names
    in_full = {coordinate(name): name for name in recorded if "/" in name}
    wanted = [in_full.get(name.lower(), name) for name in (free.columns if free else ())]
    carrying = [recorded[index] for index in columns(recording, "data.free_body", wanted)]
    driven = pair_joints(model, data, recorded, carrying)
    used = columns(recording, "data.joints", [entry.column for entry in driven] + carrying)
    return _Layout(driven, carrying, [n for index, n in enumerate(recorded) if index not in used])


def _recorded_joints(layout: _Layout, free: FreeJoint | None) -> set[int]:
    return {entry.joint for entry in layout.driven} | ({free.joint} if free else set())


def _check_prescribed(model: mujoco.MjModel, layout: _Layout, free: FreeJoint | None) -> None:
    prescribed = set(np.flatnonzero(prescribed_joints(model)).tolist())
    recorded, known = _recorded_joints(layout, free), names(model, mujoco.mjtObj.mjOBJ_JOINT)
    if lacking := [known[joint] for joint in sorted(prescribed - recorded)]:
        raise MotorloopError(
            f"model.prescribe: the recording has no column for {some(lacking)}. Pair a hinge or a "
            "slide with one in data.joints, and a free joint in data.free_body. To hold a joint "
            "still, put it in model.lock."
        )
    if recorded <= prescribed:
        raise MotorloopError("model.prescribe has every recorded joint, so none is left to track.")


def _announce(
    model: mujoco.MjModel, data: AngleData, layout: _Layout, free: FreeJoint | None, say: Say
) -> None:
    known = names(model, mujoco.mjtObj.mjOBJ_JOINT)
    prescribed = prescribed_joints(model)
    followed = [entry.column for entry in layout.driven if not prescribed[entry.joint]]
    if followed and takes_others(data):
        say(f"Tracking the joints {', '.join(followed)}.")
    if layout.unused:
        say(f"These columns are not used: {some(layout.unused, MOST_COLUMNS)}.")
    tracked = _recorded_joints(layout, free)
    if loose := sorted(set(Linkage(model, []).joints.tolist()) - tracked):
        say(f"These joints are not tracked, and move freely: {', '.join(known[j] for j in loose)}.")


def _still_pelvis(model: mujoco.MjModel, unused: Sequence[str]) -> list[str]:
    usual = FreeBody(body="pelvis")
    dropped = [name for name in unused if coordinate(name) in (*usual.position, *usual.rotation)]
    bodies = names(model, mujoco.mjtObj.mjOBJ_BODY)
    carried = [name for body, name in enumerate(bodies) if free_joint_of(model, body) is not None]
    if not (dropped and carried):
        return []
    body = next((name for name in carried if "pelvis" in name.lower()), carried[0])
    return [
        f"The columns {', '.join(dropped)} are not used, so the target stays on the spot wherever "
        f"the subject goes. To drive the free joint with them, give data.free_body: {body}."
    ]


def _values(
    data: AngleData, layout: _Layout, are_angles: list[bool], say: Say, recording: Recording
) -> np.ndarray:
    """The model, not the file, says which columns are angles. The others are lengths."""
    driven = layout.driven
    chosen = columns(recording, "data.joints", [entry.column for entry in driven])
    chosen += columns(recording, "data.free_body", layout.carrying)
    values, units = recording.values[:, chosen].astype(float), recording.unit_by_name
    for place, (column, index) in enumerate(zip(values.T, chosen, strict=True)):
        name = recording.names[index]
        if are_angles[place]:
            column *= _radians(data, units[name] if units[name] in RADIANS else recording.unit, say)
            # Only a leap of nearly a whole turn is a wrap; less may be a wrong unit, to be named.
            known = ~np.isnan(column)
            if np.abs(column[known]).max(initial=0) <= 2 * np.pi:
                column[known] = np.unwrap(column[known], discont=1.5 * np.pi)
        elif place < len(driven):
            if units[name] not in METRES:
                say(f"'{name}' states no unit of length, and is taken to be in metres.")
            column *= METRES.get(units[name] or "", 1.0)
        elif data.free_body and (unit := data.free_body.unit or units[name]) in METRES:
            column *= METRES[str(unit)]
        else:
            raise MotorloopError(f"'{name}' states no unit of length. Give data.free_body.unit.")
    for column, entry in zip(values.T, driven, strict=False):
        column[:] = entry.scale * column + entry.offset
    return values


def _radians(data: AngleData, stated: str | None, say: Say) -> float:
    unit = data.unit or stated
    if unit is None or unit not in RADIANS:
        raise MotorloopError("it states no unit of angle. Give data.unit: deg or rad.")
    if stated in RADIANS and stated != unit:
        say(f"data.unit={unit} is used in place of the file's own {stated}.")
    return RADIANS[unit]


def _points(
    model: mujoco.MjModel, data: AngleData, moved: Sequence[int], say: Say
) -> dict[str, Point]:
    """Where errors are scored in mm: by default, the centres of the bodies that are `moved`."""
    if data.markers:
        return attach(model, [Attachment(marker=name, at=name) for name in data.markers], (), say)
    bodies = names(model, mujoco.mjtObj.mjOBJ_BODY)
    return {
        f"{bodies[body]}_centre": Point(int(body), tuple(model.body_ipos[body].tolist()))
        for body in np.unique(moved)
    }


def _posed(linkage: Linkage, angles: np.ndarray, tracked: np.ndarray) -> np.ndarray:
    """Where the recorded angles put the points, even past a limit."""
    unbounded = Bounds(np.full(linkage.dofs, -np.inf), np.full(linkage.dofs, np.inf))
    poses = np.tile(linkage.posture, (len(angles), 1))
    poses[:, tracked] = bridge_gaps(angles[:, tracked])
    positions = np.array([linkage.positions(linkage.allowed(pose, unbounded)) for pose in poses])
    return np.where(np.isnan(angles[:, tracked]).any(1)[:, None, None], np.nan, positions)
