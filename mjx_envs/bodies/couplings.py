"""The joints that follow another, or that are locked."""

from typing import NamedTuple

import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.bodies.curves import Curve
from mjx_envs.bodies.points import names
from mjx_envs.core.errors import MotorloopError


class Coupling(NamedTuple):
    """A joint equality: the follower is a curve of the leader, both measured from `qpos0`."""

    follower: int
    leader: int | None  # None locks the follower
    curve: Curve


class Level(NamedTuple):
    """Couplings whose leaders are all known. A locked joint leads itself, by a flat curve."""

    followers: np.ndarray  # places in qpos
    leaders: np.ndarray
    follower_dofs: np.ndarray  # places in qvel
    leader_dofs: np.ndarray
    curves: Curve  # of the leaders' own values, and giving the followers'


def enabled(model: mujoco.MjModel, feature: str) -> bool:
    """Whether the model's flags allow constraints of a kind: LIMIT, EQUALITY or CONTACT."""
    bits = mujoco.mjtDisableBit
    disabling = int(getattr(bits, f"mjDSBL_{feature}")) | int(bits.mjDSBL_CONSTRAINT)
    return not model.opt.disableflags & disabling


def ordered_couplings(model: mujoco.MjModel) -> list[Coupling]:
    """The active joint equalities, leaders before their followers."""
    return [coupling for ready in _in_turn(model) for coupling in ready]


def levels_of(model: mujoco.MjModel) -> list[Level]:
    levels = []
    for ready in _in_turn(model):
        joints = np.array([(f, f if leader is None else leader) for f, leader, _ in ready]).T
        (followers, leaders), dofs = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        knots, pieces = Curve.stacked([coupling.curve for coupling in ready])
        knots += model.qpos0[leaders, None]
        pieces[..., :2] += model.qpos0[np.column_stack([leaders, followers])][:, None]
        levels.append(Level(followers, leaders, dofs[0], dofs[1], Curve(knots, pieces)))
    return levels


def _in_turn(model: mujoco.MjModel) -> list[list[Coupling]]:
    active = (model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)) & model.eq_active0.astype(bool)
    exact = anatomy.followers if (anatomy := anatomy_of(model)) else {}
    waiting = []
    for index in np.flatnonzero(active & enabled(model, "EQUALITY")):
        follower, leader = int(model.eq_obj1id[index]), int(model.eq_obj2id[index])
        quartic = Curve.polynomial(model.eq_data[index, : 5 if leader >= 0 else 1])
        waiting.append(
            Coupling(follower, leader if leader >= 0 else None, exact.get(follower, quartic))
        )
    turns = []
    while waiting:
        followers = [coupling.follower for coupling in waiting]
        ready = [coupling for coupling in waiting if coupling.leader not in followers]
        twice = [joint for joint in followers if followers.count(joint) > 1]
        if twice or not ready:
            joint = names(model, mujoco.mjtObj.mjOBJ_JOINT)[(twice or followers)[0]]
            raise MotorloopError(
                f"IK cannot meet the equalities on joint '{joint}': a joint may be the joint1 of "
                "only one equality, and equalities may not form a loop."
            )
        turns.append(ready)
        waiting = [coupling for coupling in waiting if coupling.leader in followers]
    return turns
