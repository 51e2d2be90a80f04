"""Refuses a paradigm that a body and its movements cannot take, and notes what would go unseen."""

from collections.abc import Iterator

import numpy as np

from mjx_envs.bodies.mobility import MOVES_NOTHING, is_futile
from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.settings import spelled
from mjx_envs.tasks.tracking.paradigm.apparatus import Apparatus
from mjx_envs.tasks.tracking.paradigm.settings import Kind, Paradigm
from mjx_envs.tasks.tracking.playback import Playback

SHORTEST_REACH = 1e-4  # m, across the plane


def _faults_of_kind(kind: Kind, apparatus: Apparatus, events: list[str]) -> Iterator[str]:
    body = apparatus.body
    for one in kind.perturbations:
        if one.at is not None and spelled(one.at, events) not in events:
            yield unknown_name("event", one.at, events)
    if kind.moves_cursor or kind.moves_goal:
        if len(body.markers) > 1 or body.tracks_angles:
            yield "jumps, rotations and wide targets need a task that follows one marker's position"
        if any(sense.name == "camera" for sense in body.task.senses):
            yield "the camera shows the hand itself, and cannot show jumps, rotations or widths"


def _faults(paradigm: Paradigm, apparatus: Apparatus, playback: Playback) -> Iterator[str]:
    task, names = apparatus.body.task, [condition.name for condition in apparatus.body.conditions]
    if task.loop:
        yield "paradigm: a trial's movement is played once, so it needs task.loop=false"
    level = np.linalg.norm(np.cross(apparatus.up, apparatus.reaches), axis=-1)
    level = np.where(apparatus.is_active, level, np.inf)
    if paradigm.blocks and not apparatus.is_active[: playback.training_count].any():
        yield "paradigm: blocks are made of reaches, and no training condition has a go cue"
    if (level < SHORTEST_REACH).any():
        yield (
            f"paradigm: directions are measured from the line between a start and its goal, and "
            f"'{names[level.argmin()]}' ends where it starts, or straight above or below that"
        )
    events = list(dict.fromkeys(["start", "cue", *playback.trials.events]))
    for name, kind in paradigm.trials.items():
        yield from (
            f"paradigm.trials.{name}: {x}" for x in _faults_of_kind(kind, apparatus, events)
        )
    for name, block in paradigm.blocks.items():
        for wanted in block.conditions:
            if spelled(wanted, names) not in names:
                yield f"paradigm.blocks.{name}: {unknown_name('condition', wanted, names)}"
            elif not apparatus.is_active[names.index(spelled(wanted, names))]:
                yield f"paradigm.blocks.{name}: '{wanted}' has no go cue, and so no reach"
        if block.wait and task.wait is None:
            yield f"paradigm.blocks.{name}: `wait` needs a task that has task.wait"


def _pushes_in_vain(kind: Kind, apparatus: Apparatus) -> bool:
    """The hand can move along its reach, so only the other directions are in doubt."""
    body, left = apparatus.body, np.cross(apparatus.up, apparatus.reaches[apparatus.is_active])
    across = dict.fromkeys(("left", "right", "sideways", 90.0, -90.0), left)
    ways = (one.direction for one in kind.push)
    return any(
        is_futile(body.model, body.points[apparatus.handle.point], across.get(way, way))
        for way in ways
        if isinstance(way, tuple) or way in across
    )


def _notices(name: str, kind: Kind, apparatus: Apparatus) -> Iterator[str]:
    senses = {sense.name for sense in apparatus.body.task.senses}
    if _pushes_in_vain(kind, apparatus):
        yield f"'{name}' has a push that {MOVES_NOTHING}"
    sees_target = senses & {"difference", "preview"}
    if kind.moves_cursor and not senses & {"position", "difference"}:
        yield f"'{name}' moves the cursor, but task.senses has no `position` or `difference`"
    if kind.goal_jump and not senses & {"goal", "difference"}:
        yield f"'{name}' moves the goal, but task.senses has no `goal` or `difference`"
    if any(kind.width) and "goal_width" not in senses:
        yield f"'{name}' has a wide target, but task.senses has no `goal_width` to tell of it"
    if (kind.goal_seconds or not kind.go_signal) and sees_target:
        yield f"'{name}' hides a cue, but the sense `{min(sees_target)}` still shows the target"
    if kind.time and not senses & {"condition", "difference", "preview"}:
        yield f"'{name}' changes the time allowed, but task.senses has no `condition` to tell of it"


def check_suitability(paradigm: Paradigm, apparatus: Apparatus, playback: Playback) -> None:
    for fault in _faults(paradigm, apparatus, playback):
        raise MotorloopError(fault)
    body = apparatus.body
    if paradigm.blocks and (passive := int((~apparatus.is_active).sum())):
        body.notices.append(f"The blocks leave out the {passive:,} conditions that have no go cue.")
    for name, kind in paradigm.trials.items():
        body.notices += [f"Warning: the trial {x}." for x in _notices(name, kind, apparatus)]
