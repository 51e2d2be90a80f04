"""Which joint each column of angles drives, and whether its values suit that joint."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.points import names
from mjx_envs.bodies.shown import Shown
from mjx_envs.core.errors import MotorloopError, some, unknown_name
from motorloop.config.data import AngleData, Joint

_HINGE, _SLIDE = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)
OTHERS = "*"
# How far a column may pass its joint's limits without a word, in radians and in metres.
ANGLE_SLACK, LENGTH_SLACK = np.radians(4), 0.005


class Driven(NamedTuple):
    """The joint is at `scale` × the column + `offset`."""

    column: str
    joint: int
    is_angle: bool
    scale: float
    offset: float


def coordinate(column: str) -> str:
    """OpenSim 4 calls a coordinate /jointset/JOINT/COORDINATE/value."""
    return column.lower().removesuffix("/value").rpartition("/")[2]


def takes_others(data: AngleData) -> bool:
    """Whether columns that are not listed drive the joints of their names."""
    return not data.joints or any(entry.column == OTHERS for entry in data.joints)


def pair_joints(
    model: mujoco.MjModel, data: AngleData, recorded: Sequence[str], taken: Collection[str]
) -> list[Driven]:
    """The columns that are `taken` drive something else."""
    known, listed = names(model, mujoco.mjtObj.mjOBJ_JOINT), Shown(model).names
    places = {name.lower(): index for index, name in enumerate(known)}
    free = {j for j in Linkage(model, []).joints if model.jnt_type[j] in (_HINGE, _SLIDE)}
    entries = [entry for entry in data.joints if entry.column != OTHERS]
    if takes_others(data):
        given = {coordinate(name) for e in entries for name in (e.column, e.joint or e.column)}
        given |= set(map(coordinate, taken))
        others = [name for name in recorded if coordinate(name) not in given]
        entries += [Joint(column=name) for name in others if places.get(coordinate(name)) in free]
    if not entries and not taken:
        raise MotorloopError(
            f"none of the columns ({', '.join(recorded):.400}) is named as a joint is. Pair "
            f"them in data.joints, as in `- {{column: {recorded[0]}, joint: JOINT}}`. The "
            f"joints are: {', '.join(listed):.400}."
        )
    found: list[Driven] = []
    for entry in entries:
        name = entry.joint or entry.column
        if (joint := places.get(coordinate(name))) is None:
            raise MotorloopError(f"data.joints: {unknown_name('joint', name, listed)}")
        if any(driven.joint == joint for driven in found):
            raise MotorloopError(f"data.joints: two columns drive '{known[joint]}'.")
        if joint not in free:
            raise MotorloopError(
                f"data.joints: '{name}' is a ball or free joint, is locked, or follows another by "
                "an equality. For a free joint, give data.free_body."
            )
        if not entry.scale:
            raise MotorloopError(f"data.joints: the scale of '{entry.column}' cannot be 0.")
        is_angle = bool(model.jnt_type[joint] == _HINGE)
        if is_angle and abs(entry.offset) > 2 * np.pi + 0.01:
            raise MotorloopError(
                f"data.joints: the offset of '{entry.column}' is in radians, whatever the file's "
                f"unit. For {entry.offset:g}°, give {np.radians(entry.offset):.4f}."
            )
        found.append(Driven(entry.column, joint, is_angle, entry.scale, entry.offset))
    return found


def limit_doubts(model: mujoco.MjModel, driven: Sequence[Driven], spans: np.ndarray) -> list[str]:
    """`spans` [driven, 2] holds the least and the most that each joint is asked for."""
    known, passing = names(model, mujoco.mjtObj.mjOBJ_JOINT), []
    for entry, span in zip(driven, spans, strict=True):
        limits = model.jnt_range[entry.joint]
        slack = ANGLE_SLACK if entry.is_angle else LENGTH_SLACK
        if not model.jnt_limited[entry.joint] or (beyond := _beyond(span, limits)) <= slack:
            continue
        factor, unit = (180 / np.pi, "°") if entry.is_angle else (1, " m")
        (low, high), (least, most) = factor * span, factor * limits
        words = (
            f"'{entry.column}' spans {low:.4g} to {high:.4g}{unit}, but its joint only "
            f"{least:.4g} to {most:.4g}{unit}."
        )
        if entry.is_angle and np.abs(span).max() > 2 * np.pi:
            return [f"{words} The unit is likely wrong: give data.unit: deg."]
        flipped = _beyond(2 * entry.offset - span, limits)
        if flipped < beyond / 2:
            words += (
                f" The opposite sign fits better: {{column: {entry.column}, joint: "
                f"{known[entry.joint]}, scale: {-entry.scale:g}"
                f"{f', offset: {entry.offset:g}' * bool(entry.offset)}}}."
            )
        passing.append((beyond / slack, words))
    if not passing:
        return []
    worst_first = [words for _, words in sorted(passing, reverse=True)]
    return [
        f"{some(worst_first, 6, ' ')} An entry of data.joints changes a column's sign with "
        f"`scale`, and its zero with `offset`; an entry '{OTHERS}' keeps the other columns."
    ]


def _beyond(span: np.ndarray, limits: np.ndarray) -> float:
    return float(np.abs(span - np.clip(span, *limits)).max())
