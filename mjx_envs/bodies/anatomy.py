"""What MJCF cannot say of an OpenSim model, which travels inside the model as JSON text.

Joints, bodies and actuators are known by their places in the model. Its joints are all hinges and
slides, so a joint's place is also its place in `qpos` and `qvel`.
"""

import json
from functools import lru_cache
from typing import Any, NamedTuple

import mujoco
import numpy as np

from mjx_envs.bodies.curves import Array, Curve, between
from mjx_envs.bodies.hill import Hill
from mjx_envs.bodies.paths import Paths
from mjx_envs.core.errors import MotorloopError

TEXT_NAME, FORMAT = "motorloop_anatomy", 1
CURVES = ("active", "passive", "velocity", "strain")


class Stops(NamedTuple):
    """Damped springs that set in smoothly past a limit. Each end of a range is one."""

    joint: np.ndarray
    side: Array  # 1 for an upper limit, and −1 for a lower one
    limit: Array
    transition: Array
    stiffness: Array
    damping: Array

    def at(self, qpos: Array, qvel: Array, step: float = 0.0) -> tuple[Array, Array]:
        """[nv] each: the torques, and how much more a faster motion would meet within a step."""
        past = self.side * (qpos[self.joint] - self.limit)
        x = between(past / self.transition, 0, 1)
        share = x * x * x * (10 + x * (6 * x - 15))
        torque = -share * (self.stiffness * self.side * past + self.damping * qvel[self.joint])
        drag, own = share * (self.damping + step * self.stiffness), np.eye(len(qvel))[self.joint].T
        return (own * torque).sum(axis=1), (own * drag).sum(axis=1)


class Sphere(NamedTuple):
    """A sphere on a body, and the floor that it may touch, as in SmoothSphereHalfSpaceForce."""

    name: str
    body: str
    centre: tuple[float, float, float]  # m, in the body's frame
    radius: float  # m
    stiffness: float = 1e6  # N/m²
    dissipation: float = 2.0  # s/m
    static_friction: float = 0.8
    dynamic_friction: float = 0.8
    viscous_friction: float = 0.5  # s/m
    transition_velocity: float = 0.2  # m/s
    constant_contact_force: float = 1e-5  # added under square roots
    hertz_smoothing: float = 300.0  # 1/m
    hunt_crossley_smoothing: float = 50.0  # s/m
    normal: tuple[float, float, float] = (0.0, 1.0, 0.0)  # of the floor, pointing out of it
    level: float = 0.0  # m; of the floor, along its normal

    def push(self, depth: Array) -> Array:
        """Hertz's force on a sphere that rests so far into the floor, without the smoothing."""
        return 4 / 3 * self.stiffness * np.sqrt(self.radius / 8) * np.maximum(depth, 0) ** 1.5


class Anatomy(NamedTuple):
    coordinates: np.ndarray  # the joints that are OpenSim's coordinates, in its order
    followers: dict[int, Curve]  # in place of the quartics of those joints' equalities
    muscles: np.ndarray  # the actuators that have a row in `hill`; the others turn one joint
    hill: Hill
    paths: list[Paths]
    usual: dict[int, list[float]]  # of each free joint: the range in which the fit is closest
    # [muscles, 2, 2], in metres on unseen poses: in the usual ranges and in the whole fitted ones;
    # and an upper bound on the RMS error of the worst moment arm, and of the length.
    errors: np.ndarray
    stops: Stops
    spheres: list[Sphere]


def anatomy_of(model: mujoco.MjModel) -> Anatomy | None:
    """None unless the model came from an .osim file."""
    text = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_TEXT, TEXT_NAME)
    if text < 0:
        return None
    first = model.text_adr[text]
    return _read(model.text_data[first : first + model.text_size[text] - 1])


def is_elastic(model: mujoco.MjModel, anatomy: Anatomy) -> np.ndarray:
    """[muscles]. The tension of an elastic tendon comes before its muscle's activation in `act`."""
    return model.actuator_actnum[anatomy.muscles] == 2


def strengths(model: mujoco.MjModel, anatomy: Anatomy) -> np.ndarray:
    """[muscles]: factors on the active force. MuJoCo's own field holds them, to be scaled there."""
    return model.actuator_gainprm[anatomy.muscles, 2] / np.maximum(anatomy.hill.peak, 1e-12)


def motor_arms(model: mujoco.MjModel, anatomy: Anatomy) -> np.ndarray:
    """[nu, nv]: 1 where a motor turns a joint."""
    arms = 1.0 * (model.actuator_trnid[:, :1] == np.arange(model.nv))
    arms[anatomy.muscles] = 0
    return arms


def upward(model: mujoco.MjModel) -> np.ndarray:
    """The axis that pictures have as up: Y in OpenSim's world, and Z in MuJoCo's."""
    return np.eye(3)[2 if anatomy_of(model) is None else 1]


@lru_cache(maxsize=8)
def _read(text: bytes) -> Anatomy:
    try:
        stored = json.loads(text)
        if stored["format"] != FORMAT:
            raise MotorloopError("this OpenSim model was converted by a later Motorloop.")
        return _built(stored)
    except (ValueError, KeyError, IndexError, TypeError) as error:
        raise MotorloopError(f"the model's text '{TEXT_NAME}' is damaged: {error!r}.") from error


def _built(stored: dict[str, Any]) -> Anatomy:
    def column(rows: str, key: str, kind: type = float) -> np.ndarray:
        return np.array([row[key] for row in stored[rows]], kind)

    curves = [Curve(*map(np.array, curve)) for curve in stored["curves"]]
    hill: dict[str, Any] = {
        key: column("muscles", key) for key in Hill._fields if key not in CURVES
    }
    shapes = {
        key: Curve.stacked([curves[i] for i in column("muscles", key, int)]) for key in CURVES
    }
    return Anatomy(
        np.array(stored["coordinates"], int),
        {int(joint): Curve(*map(np.array, curve)) for joint, curve in stored["followers"].items()},
        column("muscles", "actuator", int),
        Hill(**hill, **shapes),
        [Paths(**{key: np.array(x) for key, x in group.items()}) for group in stored["paths"]],
        {int(joint): span for joint, span in stored["usual"].items()},
        column("muscles", "errors").reshape(-1, 2, 2),
        Stops(column("stops", "joint", int), *(column("stops", key) for key in Stops._fields[1:])),
        [Sphere(**sphere) for sphere in stored["spheres"]],
    )
