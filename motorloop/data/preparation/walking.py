"""Turns recorded walks into cycles over ground at rest, and gives the model what it needs to walk.

A cycle's pelvis stays over the origin. Only its speeds say that it travels.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import mujoco
import numpy as np

from mjx_envs.bodies.couplings import enabled
from mjx_envs.bodies.effort import moment_arms
from mjx_envs.bodies.floating import LEAST_MOMENT_ARM
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.model import LoadedModel
from mjx_envs.bodies.osim.editing import with_spheres, with_springs
from mjx_envs.bodies.points import find_point
from mjx_envs.bodies.walker import UP, Walker
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Condition, Movements, Signal
from mjx_envs.physics.measured import loads_in_poses
from mjx_envs.tasks.tracking.motion import posed_at
from mjx_envs.tasks.walking.settings import WalkingSettings
from motorloop.data.preparation.clips import Say
from motorloop.data.preparation.recorded import Prepared
from motorloop.data.preparation.soles import Stance, frames_of, lift_onto, place_spheres
from motorloop.data.preparation.strides import find_cycle, flat_frames

SLOWEST = 0.1  # m/s, of a walk or of a belt; standing feet seem to creep at less
UNBORNE = 0.15  # of the body's weight: how far the mean measured force may be from it
SPRING_SECONDS = 0.05  # a spring's damping over its stiffness


class _Stride(NamedTuple):
    condition: Condition  # with its other signals cut to the cycle
    rate: float
    poses: np.ndarray  # [frames, nq]
    speeds: np.ndarray  # [frames, nv]
    feet: list[Stance]


def as_walking(prepared: Prepared, settings: WalkingSettings, say: Say) -> Prepared:
    loaded, movements = prepared.model, prepared.movements
    model, levers = loaded.model, np.array(movements.levers)
    feet = settings.feet or tuple(dict.fromkeys(load.body for load in movements.loads))
    walker = Walker(model, feet, levers > 0)
    _check(model, walker, movements)
    if movements.loads:
        say("In walking, those loads are only a target. The ground gives the real forces.")
    linkage = Linkage(model, [find_point(model, name) for name in movements.marker_names])
    strides = [
        _stride(model, walker, linkage, movements, condition, settings.treadmill, say)
        for condition in movements.conditions
    ]
    training = strides[: len(movements.training)]
    loaded = _with_soles(loaded, walker, training, say)
    loaded = _with_springs(loaded, walker, training, settings.spring * walker.mass, say)
    spheres = [sphere for own in Walker(loaded.model, feet, levers > 0).spheres for sphere in own]

    def finished(stride: _Stride) -> Condition:
        lift = lift_onto(model, walker.weight, spheres, stride.poses)
        if millimetres := round(1000 * lift):
            say(f"'{stride.condition.name}' is raised by {millimetres} mm, to stand on the floor.")
        poses, rate = walker.raised(stride.poses, lift), stride.rate
        forces = [foot.wrench[:, :3] for foot in stride.feet if foot.wrench is not None]
        return replace(
            stride.condition,
            angles=Signal(np.where(levers > 0, poses, np.nan), rate),
            markers=Signal(np.array([linkage.positions(pose) for pose in poses]), rate),
            speeds=Signal(stride.speeds, rate),
            ground_force=Signal(np.stack(forces, 1), rate) if forces else None,
        )

    conditions = tuple(map(finished, strides))
    levers[walker.slides] = 0
    axes = movements.recorded_axes & walker.free_axes
    walks = Movements(movements.marker_names, axes, conditions, levers, feet=feet)
    return prepared._replace(model=loaded, movements=walks)


def _check(model: mujoco.MjModel, walker: Walker, movements: Movements) -> None:
    assert movements.levers is not None
    if not enabled(model, "CONTACT"):
        raise MotorloopError(
            "task.name=walking stands on its contacts, so model.contacts must be on."
        )
    if lacking := np.flatnonzero(walker.root.dofs & (movements.levers == 0)).tolist():
        joints = ", ".join(model.joint(joint).name for joint in lacking)
        raise MotorloopError(f"task.name=walking needs a recording of {joints}.")
    if movements.loads and (odd := {load.body for load in movements.loads} ^ {*walker.feet}):
        raise MotorloopError(
            "task.name=walking takes data.loads as the ground's force on each of task.feet, but "
            f"only one of them has {', '.join(sorted(odd))}."
        )


def _stride(
    model: mujoco.MjModel,
    walker: Walker,
    linkage: Linkage,
    movements: Movements,
    condition: Condition,
    belt: float | None,
    say: Say,
) -> _Stride:
    angles, name = condition.angles, condition.name
    assert angles is not None and movements.levers is not None
    limbs = (movements.levers > 0) & ~walker.root.dofs
    cycle = find_cycle(name, angles.values[:, limbs], angles.rate)
    rows = np.round(cycle.start * angles.rate + np.arange(round(cycle.seconds * angles.rate) + 1))
    recorded, rate = posed_at(linkage, angles, rows), angles.rate
    seam = recorded[-1] - recorded[0]
    poses = (recorded - np.outer(np.linspace(0, 1, len(rows)), seam))[:-1]
    speeds = _rates(poses, rate)

    places, turns = (x[:, walker.bodies].swapaxes(0, 1) for x in frames_of(model, poses))
    velocities = [_rates(place, rate) for place in places]
    flats = [flat_frames(velocity) for velocity in velocities]
    ground = np.concatenate([v[flat] for v, flat in zip(velocities, flats, strict=True)]).mean(0)
    travel = _travel(name, -walker.axes @ ground, seam[walker.slides] / cycle.seconds, belt, say)
    say(
        f"'{name}' repeats its cycle of {cycle.seconds:.3g} s from {cycle.start:.3g} s in, at "
        f"{np.linalg.norm(travel):.3g} m/s."
    )
    speeds[:, walker.slides] += travel
    poses[:, walker.slides] = 0

    wrenches: list[np.ndarray | None] = [None] * len(walker.feet)
    if condition.loads is not None:
        wrenches[:] = _wrenches(model, walker, movements, condition.loads, rows / rate, recorded)
        borne = sum(np.mean(wrench[:, :3] @ UP) for wrench in wrenches if wrench is not None)
        if abs(borne / walker.weight - 1) > UNBORNE:
            raise MotorloopError(
                f"over the cycle of '{name}', data.loads bears {borne / walker.weight:.0%} of the "
                "model's weight. If a step missed the plates, choose another cycle with data.crop, "
                "or give task.feet in place of data.loads. Otherwise check the model's mass."
            )
    others = {k: getattr(condition, k) for k in ("neurons", "emg", "stimulus")}
    cut: dict[str, Any] = {
        kind: cycle.of(signal) for kind, signal in others.items() if signal is not None
    }
    feet = list(map(Stance, walker.bodies, places, turns, flats, wrenches))
    return _Stride(replace(condition, loads=None, **cut), rate, poses, speeds, feet)


def _rates(cycle: np.ndarray, rate: float) -> np.ndarray:
    return (np.roll(cycle, -1, 0) - np.roll(cycle, 1, 0)) * rate / 2


def _travel(
    name: str, by_feet: np.ndarray, in_the_room: np.ndarray, belt: float | None, say: Say
) -> np.ndarray:
    """The pelvis's mean velocity over the ground, along its slides."""
    speed = float(np.linalg.norm(by_feet))
    if speed < SLOWEST:
        raise MotorloopError(f"'{name}' goes nowhere: its standing feet keep up with its pelvis.")
    measured = float((by_feet - in_the_room) @ by_feet / speed)
    if belt is None:
        belt = measured * (abs(measured) > SLOWEST)
        ground = f"a treadmill at {belt:.3g} m/s" if belt else "ground at rest"
        say(f"By its standing feet, '{name}' is on {ground}. If not, give task.treadmill.")
    elif abs(belt - measured) > SLOWEST:
        say(
            f"Warning: task.treadmill is {belt:g} m/s, but the standing feet of '{name}' move "
            f"back at {measured:.2f} m/s, so its strides will not fit its speed."
        )
    return in_the_room + belt * by_feet / speed


def _wrenches(
    model: mujoco.MjModel,
    walker: Walker,
    movements: Movements,
    loads: Signal,
    seconds: np.ndarray,
    poses: np.ndarray,
) -> list[np.ndarray]:
    """On each foot and about its origin, at all but the last of the `poses`."""
    rows = np.minimum(np.round(seconds * loads.rate).astype(int), len(loads.values) - 1)
    each, _ = loads_in_poses(model, movements.loads, poses[:-1], loads.values[rows[:-1]])
    _, turns = frames_of(model, poses[:-1])
    found = []
    for name, body in zip(walker.feet, walker.bodies, strict=True):
        wrench = each[:, [load.body == name for load in movements.loads]].sum(1)
        wrench[:, 3:] += np.cross(turns[:, body] @ model.body_ipos[body], wrench[:, :3])
        found.append(wrench)
    return found


def _with_soles(
    loaded: LoadedModel, walker: Walker, strides: list[_Stride], say: Say
) -> LoadedModel:
    firsts = np.cumsum([0] + [len(stride.poses) for stride in strides[:-1]])
    for index, name in enumerate(walker.feet):
        if walker.spheres[index]:
            say(f"'{name}' stands on the model's own {len(walker.spheres[index])} spheres.")
            continue
        bodies, places, turns, flats, wrenches = zip(*(s.feet[index] for s in strides), strict=True)
        flat = np.concatenate([own + first for own, first in zip(flats, firsts, strict=True)])
        wrench = None if any(one is None for one in wrenches) else np.concatenate(wrenches)
        foot = Stance(bodies[0], np.concatenate(places), np.concatenate(turns), flat, wrench)
        spheres = place_spheres(loaded.model, walker, foot)
        fitted = "" if wrench is None else ", fitted to the measured forces"
        say(f"'{name}' has no contact spheres, and is given {len(spheres)}{fitted}.")
        loaded = with_spheres(loaded, spheres)
    return loaded


def _with_springs(
    loaded: LoadedModel, walker: Walker, strides: list[_Stride], stiffness: float, say: Say
) -> LoadedModel:
    model, pose = loaded.model, np.concatenate([stride.poses for stride in strides]).mean(0)
    linkage, data = Linkage(model, []), mujoco.MjData(model)
    data.qpos = pose
    mujoco.mj_fwdPosition(model, data)
    arms = np.abs(linkage.independent(pose, moment_arms(model, data))).max(0)
    idle = linkage.joints[(arms < LEAST_MOMENT_ARM) & ~linkage.slides]
    idle = idle[~walker.root.dofs[idle] & (model.jnt_stiffness[idle] == 0)]
    if not (stiffness and len(idle)):
        return loaded
    rests = {model.joint(joint).name: float(pose[joint]) for joint in idle}
    say(f"Nothing moves {', '.join(rests)}, so task.spring holds each, at {stiffness:.0f} N·m/rad.")
    return with_springs(loaded, rests, stiffness, SPRING_SECONDS * stiffness)
