"""Places measured forces in the model's world, and on its bodies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import mujoco
import numpy as np

from mjx_envs.bodies.floating import weight_of
from mjx_envs.bodies.points import names
from mjx_envs.bodies.registration import Alignment
from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.movements import GROUND, Load, Signal
from mjx_envs.core.settings import spelled
from motorloop.config.loads import ForceColumns, MeasuredLoads
from motorloop.data.preparation.alignment import axes_from_words
from motorloop.data.preparation.clips import MOST_NOTICES, Clip, Say
from motorloop.data.preparation.load_files import KEY, Measured
from motorloop.data.preparation.plates import Contact, contacts_of, nearest_bodies
from motorloop.data.preparation.recorded import Prepared

GROUND_NAMES = ("ground", "world")
THRESHOLD = 0.05  # of the model's weight


def ground_of(model: mujoco.MjModel) -> Alignment:
    """The world, unless the model keeps OpenSim's ground as a body, as converted ones do."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    body = max(mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, GROUND_NAMES[0]), 0)
    return Alignment(data.xmat[body].reshape(3, 3).copy(), 1.0, data.xpos[body].copy())


def with_loads(
    settings: MeasuredLoads | None,
    prepared: Prepared,
    clips: Sequence[Clip],
    measured: Mapping[str, Measured],
    ground: Alignment,
    say: Say,
) -> Prepared:
    """`clips` are those of its conditions, and `ground` is how their movement was placed."""
    if settings is None:
        return prepared
    model, movements, ground = prepared.model.model, prepared.movements, _given(settings, ground)
    nearby = list(dict.fromkeys(_loaded_body(model, name) for name in settings.bodies))
    found: list[dict[Load, np.ndarray]] = []
    for clip, condition in zip(clips, movements.conditions, strict=True):
        own = measured[clip.name]
        loads, values = [_load(model, force) for force in own.forces], _cut(own, clip)
        for index, load in enumerate(loads):
            values[:, index] = _placed(values[:, index], load, ground)
        parts = list(zip(loads, values.swapaxes(0, 1), strict=True))
        if own.plates:
            threshold = settings.threshold or THRESHOLD * weight_of(model)
            contacts = contacts_of(Signal(values, own.series.rate), own.plates, threshold)
            bodies = (
                nearest_bodies(model, movements, condition, contacts, nearby)
                if nearby
                else [loads[own.plates.index(contact.plate)].body for contact in contacts]
            )
            standing = nearby or [load.body for load in loads]
            parts = [(Load(body), np.zeros_like(values[:, 0])) for body in standing]
            parts += [(Load(body), one.values) for body, one in zip(bodies, contacts, strict=True)]
            if len(found) < MOST_NOTICES:
                words = "; ".join(_in_words(contacts, bodies)) or "no plate is touched"
                say(f"In {clip.name}, counting forces over {threshold:.3g} N: {words:.600}.")
        found.append({})
        for load, part in parts:
            found[-1][load] = found[-1].get(load, 0) + part
    every = tuple(dict.fromkeys(load for own_loads in found for load in own_loads))
    conditions = []
    for condition, by_load in zip(movements.conditions, found, strict=True):
        none = np.zeros_like(next(iter(by_load.values())))
        values = np.stack([by_load.get(load, none) for load in every], 1)
        signal = Signal(values.astype(np.float32), measured[condition.name].series.rate)
        conditions.append(replace(condition, loads=signal))
    say(f"Measured loads act on {', '.join(dict.fromkeys(load.body for load in every))}.")
    return prepared._replace(
        movements=replace(movements, conditions=tuple(conditions), loads=every)
    )


def _given(settings: MeasuredLoads, ground: Alignment) -> Alignment:
    if settings.axes:
        ground = ground._replace(axes=axes_from_words(settings.axes))
    elif ground.axes.shape != (3, 3):
        raise MotorloopError(f"the markers are in 2-D, so the forces need their own {KEY}.axes.")
    return ground if settings.origin is None else ground._replace(origin=np.array(settings.origin))


def _frame(model: mujoco.MjModel, name: str) -> str:
    if name.strip().lower() in GROUND_NAMES:
        return GROUND
    known = names(model, mujoco.mjtObj.mjOBJ_BODY)
    if spelled(name, known) not in known:
        raise MotorloopError(f"{KEY}: {unknown_name('body', name, known)}")
    return str(spelled(name, known))


def _loaded_body(model: mujoco.MjModel, name: str) -> str:
    body = _frame(model, name)
    if body == GROUND or not model.body_weldid[names(model, mujoco.mjtObj.mjOBJ_BODY).index(body)]:
        raise MotorloopError(
            f"{KEY}: '{name}' is fixed to the world, so a force on it does nothing."
        )
    return body


def _load(model: mujoco.MjModel, force: ForceColumns) -> Load:
    body = _loaded_body(model, force.body)
    point_in = _frame(model, force.point_in) if force.point else body
    return Load(body, _frame(model, force.force_in), point_in)


def _cut(measured: Measured, clip: Clip) -> np.ndarray:
    """To a clip that other signals may have shortened."""
    series = measured.series
    first = round((clip.series.start - series.start) * series.rate)
    count = len(clip.series.values) * round(series.rate / clip.series.rate)
    return series.values[first : first + count].astype(float)


def _placed(values: np.ndarray, load: Load, ground: Alignment) -> np.ndarray:
    """What is given in the lab's frame, in the model's world. Lengths scale, and forces do not."""
    axes, scale, origin = ground
    if load.force_in == GROUND:
        values = values @ axes.T
        values[:, 1] *= scale * np.sign(np.linalg.det(axes))  # a mirror reverses a torque
    if load.point_in == GROUND:
        values[:, 2:] = scale * axes @ values[:, 2:] + origin[:, None] * values[:, :1]
    return values


def _in_words(contacts: Sequence[Contact], bodies: Sequence[str]) -> Iterator[str]:
    return (f"{one.words} bears {body}" for one, body in zip(contacts, bodies, strict=True))
