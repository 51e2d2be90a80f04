"""From files of joint angles to movements that are tracked joint by joint."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import mujoco
import numpy as np

from mjx_envs.bodies.kinematics import Bounds, Linkage
from mjx_envs.bodies.model import LoadedModel
from mjx_envs.bodies.points import Point, names
from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.movements import Movements, Signal
from mjx_envs.tasks.tracking.playback import bridge_gaps
from motorloop.config.data import AngleData, Attachment
from motorloop.data.preparation.attachment import attach, with_markers
from motorloop.data.preparation.channels import align_channels
from motorloop.data.preparation.clips import Say, cut_clips
from motorloop.data.preparation.files import find_files
from motorloop.data.preparation.recorded import Prepared, conditions_of
from motorloop.data.preparation.series import columns
from motorloop.data.reading import read_recording
from motorloop.data.recording import METRES, RADIANS, Recording

_HINGE, _SLIDE = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)


def prepare_angles(data: AngleData, loaded: LoadedModel, lead: float, say: Say) -> Prepared:
    model, files = loaded.model, find_files(data.root, "data.files", data.files)

    @cache
    def read(path: Path) -> Recording:
        return read_recording(path, "angles", select=data.select)

    by_column = _joints(model, data, read(next(iter(files.values()))).names, say)
    labels, joints = list(by_column), list(by_column.values())
    hinges = model.jnt_type[joints] == _HINGE
    clips = cut_clips(data, files, read, partial(_angles, data, labels, hinges, say), labels, say)
    clips, signals = align_channels(data, files, clips, lead, say)

    points = _points(model, data, joints, say)
    linkage, addresses = Linkage(model, list(points.values())), model.jnt_qposadr[joints]
    signals |= {"markers": {}, "angles": {}}
    for clip in clips:
        angles = np.full((len(clip.series.values), model.nq), np.nan)
        angles[:, addresses] = clip.series.values
        signals["angles"][clip.name] = Signal(angles, clip.series.rate)
        signals["markers"][clip.name] = Signal(_posed(linkage, angles, addresses), clip.series.rate)
    levers = np.zeros(model.nq)
    levers[addresses] = np.where(hinges, linkage.size, 1.0)
    loaded, sites = with_markers(loaded, points)
    conditions = conditions_of(clips, signals)
    movements = Movements(sites, np.ones((len(sites), 3), bool), conditions, levers)
    every = np.concatenate([clip.series.values for clip in clips])
    return Prepared(loaded, movements, {}, (), partial(_diagnose, model, by_column, every))


def _joints(
    model: mujoco.MjModel, data: AngleData, recorded: Sequence[str], say: Say
) -> dict[str, int]:
    """The joint that each tracked column drives."""
    known = names(model, mujoco.mjtObj.mjOBJ_JOINT)
    places = {name.lower(): index for index, name in enumerate(known)}
    free = {j for j in Linkage(model, []).joints if model.jnt_type[j] in (_HINGE, _SLIDE)}

    def joint(name: str) -> int | None:
        # OpenSim 4 calls a coordinate /jointset/JOINT/COORDINATE/value.
        return places.get(name.lower().removesuffix("/value").rpartition("/")[2])

    wanted = {entry.column: entry.joint or entry.column for entry in data.joints}
    if not wanted:
        wanted = {name: name for name in recorded if joint(name) in free}
        if not wanted:
            raise MotorloopError(
                f"none of the columns ({', '.join(recorded):.400}) is named as a joint is. Pair "
                f"them in data.joints, as in `- {{column: {recorded[0]}, joint: JOINT}}`. The "
                f"joints are: {', '.join(known):.400}."
            )
        say(f"Tracking the joints {', '.join(wanted)}.")
    found: dict[str, int] = {}
    for column, name in wanted.items():
        if (index := joint(name)) is None:
            raise MotorloopError(f"data.joints: {unknown_name('joint', name, known)}")
        if index in found.values():
            raise MotorloopError(f"data.joints: two columns drive '{known[index]}'.")
        if index not in free:
            raise MotorloopError(
                f"data.joints: '{name}' is a ball or free joint, or follows another by an equality."
            )
        found[column] = index
    if loose := sorted(free - set(found.values())):
        say(f"These joints are not tracked, and move freely: {', '.join(known[j] for j in loose)}.")
    return found


def _angles(
    data: AngleData, labels: list[str], hinges: np.ndarray, say: Say, recording: Recording
) -> np.ndarray:
    """The model, not the file, says which columns are angles. The others are lengths."""
    chosen = columns(recording, "data.joints", labels)
    values = recording.values[:, chosen].astype(float)
    for column, index, is_hinge in zip(values.T, chosen, hinges, strict=True):
        own = recording.unit_by_name[recording.names[index]]
        if not is_hinge:
            column *= METRES.get(own or "", 1.0)
            continue
        stated = own if own in RADIANS else recording.unit
        unit = data.unit or stated
        if unit is None or unit not in RADIANS:
            raise MotorloopError("it states no unit of angle. Give data.unit: deg or rad.")
        if stated in RADIANS and stated != unit:
            say(f"data.unit={unit} is used in place of the file's own {stated}.")
        column *= RADIANS[unit]
        # Only a leap of nearly a whole turn is a wrap; less may be a wrong unit, to be named.
        known = ~np.isnan(column)
        if np.abs(column[known]).max(initial=0) <= 2 * np.pi:
            column[known] = np.unwrap(column[known], discont=1.5 * np.pi)
    return values


def _points(
    model: mujoco.MjModel, data: AngleData, joints: Sequence[int], say: Say
) -> dict[str, Point]:
    """Where errors are scored in mm: by default, the centres of the bodies that are turned."""
    if data.markers:
        return attach(model, [Attachment(marker=name, at=name) for name in data.markers], (), say)
    bodies = names(model, mujoco.mjtObj.mjOBJ_BODY)
    return {
        f"{bodies[body]}_centre": Point(int(body), tuple(model.body_ipos[body].tolist()))
        for body in np.unique(model.jnt_bodyid[joints])
    }


def _posed(linkage: Linkage, angles: np.ndarray, addresses: np.ndarray) -> np.ndarray:
    """Where the recorded angles put the points, even past a limit."""
    unbounded = Bounds(np.full(linkage.dofs, -np.inf), np.full(linkage.dofs, np.inf))
    poses = np.tile(linkage.posture, (len(angles), 1))
    poses[:, addresses] = bridge_gaps(angles[:, addresses])
    positions = np.array([linkage.positions(linkage.allowed(pose, unbounded)) for pose in poses])
    return np.where(np.isnan(angles[:, addresses]).any(1)[:, None, None], np.nan, positions)


def _diagnose(model: mujoco.MjModel, by_column: dict[str, int], values: np.ndarray) -> str | None:
    joints = list(by_column.values())
    hinges = model.jnt_type[joints] == _HINGE
    spans = np.stack([np.nanmin(values, 0), np.nanmax(values, 0)], 1)
    ranges = np.where(model.jnt_limited[joints, None], model.jnt_range[joints], spans)
    beyond = np.abs(spans - np.clip(spans, ranges[:, :1], ranges[:, 1:])).max(1)
    if not beyond.any():
        return None
    worst = beyond.argmax()
    factor, unit = (180 / np.pi, "°") if hinges[worst] else (1, " m")
    (low, high), (least, most) = factor * spans[worst], factor * ranges[worst]
    fix = "Check its sign and its zero."
    if np.abs(spans[hinges]).max(initial=0) > 2 * np.pi:
        fix = "The unit is likely wrong: give data.unit: deg."
    return (
        f"'{list(by_column)[worst]}' spans {low:.4g} to {high:.4g}{unit}, but its joint only "
        f"{least:.4g} to {most:.4g}{unit}. {fix}"
    )
