"""What the general engines share: their refusals, and the read-outs from MuJoCo's own arrays."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from mjx_envs.bodies.points import Point, names
from mjx_envs.core.errors import MotorloopError, some

MAX_NAMED_ELEMENTS = 3


def word(kinds: Any, value: int) -> str:
    """MJCF's word for a value of one of MuJoCo's enumerations."""
    return str(kinds(int(value)).name).partition("_")[2].lower()


def describe(model: mujoco.MjModel, objtype: mujoco.mjtObj, used: Any, feature: str) -> list[str]:
    """Words for `feature` and the elements with a nonzero row in `used`; empty if there is none."""
    users = [name for name, row in zip(names(model, objtype), used, strict=True) if np.any(row)]
    if not users:
        return []
    listed = some([f"'{name}'" for name in users], MAX_NAMED_ELEMENTS)
    return [f"{feature} ({mujoco.mju_type2Str(objtype)} {listed})"]


def refuse_hidden_state(model: mujoco.MjModel) -> None:
    """`PhysicsState` is all that lasts between steps, and each actuator has one command."""
    if not model.nu == model.nactuator == model.nout:
        found = ["actuators with several inputs or outputs"]
    else:
        actuator = mujoco.mjtObj.mjOBJ_ACTUATOR
        found = describe(model, actuator, model.actuator_history[:, 0], "a command history")
    if model.npluginstate:
        found.append("plugins that keep state")
    if getattr(model, "nplastic", 0):  # new in MuJoCo 4
        found.append("springs that yield")
    if model.opt.enableflags & int(mujoco.mjtEnableBit.mjENBL_SLEEP):
        found.append("the sleep flag")
    if found:
        raise MotorloopError(
            f"no back end supports {'; '.join(found)}. Remove that from the model."
        )


def without(model: mujoco.MjModel, *features: mujoco.mjtDisableBit) -> mujoco.MjModel:
    """A copy of `model` with those features disabled."""
    copy = model.__copy__()
    for feature in features:
        copy.opt.disableflags |= int(feature)
    return copy


def for_reading(model: mujoco.MjModel) -> mujoco.MjModel:
    """A copy that skips collisions and the solver, on which only adhesion's read-outs depend."""
    bits = mujoco.mjtDisableBit
    if (model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_BODY)).any():
        return without(model, bits.mjDSBL_SENSOR)
    return without(model, bits.mjDSBL_SENSOR, bits.mjDSBL_CONSTRAINT, bits.mjDSBL_CONTACT)


class PointMotion:
    """Where points are and how they move, from NumPy or JAX arrays with any leading axes."""

    def __init__(self, model: mujoco.MjModel, points: Sequence[Point]) -> None:
        self._bodies = np.array([point.body for point in points], int)
        self._roots = model.body_rootid[self._bodies]
        self._offsets = np.array([point.offset for point in points], float).reshape(-1, 3)

    def __len__(self) -> int:
        return len(self._bodies)

    def __call__(self, data: Any) -> tuple[Any, Any]:
        """Positions and velocities, [..., points, 3], from anything with `MjData`'s fields."""
        cross = data.xpos.__array_namespace__().cross
        quat = data.xquat[..., self._bodies, :]
        offsets = self._offsets.astype(quat.dtype)
        twice = 2 * cross(quat[..., 1:], offsets)
        turned = offsets + quat[..., :1] * twice + cross(quat[..., 1:], twice)
        position = data.xpos[..., self._bodies, :] + turned
        # `cvel` is rotation then translation, about the centre of mass of the body's whole tree.
        twist = data.cvel[..., self._bodies, :]
        lever = position - data.subtree_com[..., self._roots, :]
        return position, twist[..., 3:] + cross(twist[..., :3], lever)
