"""Where frames that ride on a model's bodies are, for a batch of poses.

MJX's kinematics, compiled without options of its own, takes tens of milliseconds a pose on a real
arm. So this uses the fused step's, which knows only hinges and slides, on a stand-in model that
spells every other joint with those.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.physics.fused.kinematics import Probes, pose_at
from mjx_envs.physics.fused.skeleton import Skeleton
from mjx_envs.senses.vision.raycast import Frame

_JOINT = mujoco.mjtJoint
_X, _Y, _Z = np.eye(3)
_EULER_HINGES = [(_JOINT.mjJNT_HINGE, axis) for axis in (_Z, _X, _Z)]
_SLIDES = [(_JOINT.mjJNT_SLIDE, axis) for axis in (_X, _Y, _Z)]


class Mount(NamedTuple):
    """A frame fixed to a body, given in that body's frame."""

    body: int
    position: np.ndarray
    rotation: np.ndarray


class Mounts:
    def __init__(self, model: mujoco.MjModel, mounts: Sequence[Mount]) -> None:
        self._joints = list(zip(model.jnt_type.tolist(), model.jnt_qposadr.tolist(), strict=True))
        stand_in = _with_scalar_joints(model)
        rest = mujoco.MjData(stand_in)
        mujoco.mj_kinematics(stand_in, rest)
        bodies = np.array([mount.body for mount in mounts])
        turns = rest.xmat[bodies].reshape(-1, 3, 3)
        self.moves: np.ndarray = stand_in.body_weldid[bodies] != 0
        # Right at every pose for the mounts that do not move.
        self.at_rest = Frame(
            rest.xpos[bodies] + np.einsum("nij,nj->ni", turns, [m.position for m in mounts]),
            turns @ np.array([mount.rotation for mount in mounts]),
        )
        self._skeleton = skeleton = Skeleton(stand_in) if self.moves.any() else None
        if skeleton is not None:
            probes = []
            for body, position, rotation in zip(bodies, *self.at_rest, strict=True):
                probes += [skeleton.direction(body, axis) for axis in rotation.T]
                probes.append(skeleton.point(body, position))
            self._probes = Probes(skeleton, probes)

    def at(self, qpos: jax.Array) -> Frame:
        """[envs, mounts, ...] for `qpos` [envs, nq]."""
        if self._skeleton is None:
            return Frame(*(jnp.broadcast_to(x, (len(qpos), *x.shape)) for x in self.at_rest))
        links = pose_at(self._skeleton, self._scalar_coordinates(qpos.T)).frames
        columns = self._probes.values(links).reshape(-1, 4, 3, len(qpos)).transpose(3, 0, 2, 1)
        return Frame(columns[..., 3], columns[..., :3])

    def _scalar_coordinates(self, qpos: jax.Array) -> jax.Array:
        """The stand-in's `qpos`, with environments last."""
        parts, copied = [], 0
        for kind, address in self._joints:
            if kind in (_JOINT.mjJNT_BALL, _JOINT.mjJNT_FREE):
                quaternion = address + 3 * (kind == _JOINT.mjJNT_FREE)
                parts += [qpos[copied:quaternion], _euler_angles(qpos[quaternion : quaternion + 4])]
                copied = quaternion + 4
        return jnp.concatenate([*parts, qpos[copied:]])


def rotation_of(quaternion: np.ndarray) -> np.ndarray:
    rotation = np.empty(9)
    mujoco.mju_quat2Mat(rotation, quaternion)
    return rotation.reshape(3, 3)


def _euler_angles(quaternion: jax.Array) -> jax.Array:
    """About z, x and z. In gimbal lock the angles are arbitrary, but their rotation is right."""
    w, x, y, z = quaternion
    mean, half_difference = jnp.arctan2(z, w), jnp.arctan2(y, x)
    tilt = 2 * jnp.arctan2(jnp.hypot(x, y), jnp.hypot(w, z))
    return jnp.stack([mean + half_difference, tilt, mean - half_difference])


def _with_scalar_joints(model: mujoco.MjModel) -> mujoco.MjModel:
    """The same bodies, in the same order, on hinges and slides alone."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.compiler.boundmass = spec.compiler.boundinertia = 1.0
    bodies = [spec.worldbody]
    for index in range(1, model.nbody):
        body = bodies[model.body_parentid[index]].add_body()
        bodies.append(body)
        joints = np.flatnonzero(model.jnt_bodyid == index)
        # A free joint's coordinates are in the world, wherever its body is drawn.
        if int(_JOINT.mjJNT_FREE) not in model.jnt_type[joints]:
            body.pos, body.quat = model.body_pos[index], model.body_quat[index]
        for joint in joints:
            kind, anchor, ref = _JOINT(model.jnt_type[joint]), model.jnt_pos[joint], 0.0
            if kind == _JOINT.mjJNT_FREE:
                parts = _SLIDES + _EULER_HINGES
            elif kind == _JOINT.mjJNT_BALL:
                parts = _EULER_HINGES
            else:
                parts, ref = [(kind, model.jnt_axis[joint])], model.qpos0[model.jnt_qposadr[joint]]
            for part, axis in parts:
                # Without armature, two hinges about one axis would make the inertia singular.
                body.add_joint(type=part, axis=axis, pos=anchor, ref=ref, armature=1.0)
    return spec.compile()
