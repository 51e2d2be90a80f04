"""What a recording does to the body at each physics step: it moves joints, and applies loads."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.bodies.prescribed_joints import (
    added_armature,
    prescribed_coordinates,
    prescribed_dofs,
    prescribed_joints,
)
from mjx_envs.core.trials import Track
from mjx_envs.physics.base import JOINTS, PhysicsState
from mjx_envs.physics.forces import Pushes, Read, Source
from mjx_envs.tasks.tracking.episodes import Episodes
from mjx_envs.tasks.tracking.motion import is_driven
from mjx_envs.tasks.tracking.rig import Rig
from mjx_envs.tasks.tracking.tracks import read_track

# The share of a prescribed joint's drift that each step takes back. More would turn the rounding
# of positions into jolts.
CORRECTION = 0.02


class Prescribed:
    """The prescribed joints' parts of `qpos` and `qvel`."""

    def __init__(self, model: mujoco.MjModel):
        self.coordinates = np.flatnonzero(prescribed_coordinates(model))
        self.dofs = np.flatnonzero(prescribed_dofs(model))
        starts = quaternion_starts(model, prescribed_joints(model))
        self.quaternions = np.searchsorted(self.coordinates, starts).tolist()

    def along_dofs(self, place: Any, change: Any) -> Any:
        """A small change of these coordinates at `place`, as the motion of their dofs."""
        xp, parts, done = change.__array_namespace__(), [], 0
        for start in self.quaternions:
            (w, v), (dw, dv) = (
                (x[..., start : start + 1], x[..., start + 1 : start + 4]) for x in (place, change)
            )
            parts += [change[..., done:start], 2 * (w * dv - dw * v - xp.cross(v, dv))]
            done = start + 4
        return xp.concatenate([*parts, change[..., done:]], axis=-1)


def quaternion_starts(model: mujoco.MjModel, joints: np.ndarray) -> np.ndarray:
    """The addresses in `qpos` of the quaternions of a mask of `joints`."""
    kinds = mujoco.mjtJoint
    is_free, is_ball = (model.jnt_type == int(k) for k in (kinds.mjJNT_FREE, kinds.mjJNT_BALL))
    return (model.jnt_qposadr + 3 * is_free)[joints & (is_free | is_ball)]


class Driving:
    """For one moment of some episodes, inside a compiled program."""

    def __init__(self, rig: Rig, episodes: Episodes):
        self._setup, self._trials, self._episodes = rig.setup, rig.trials, episodes
        model, varied = rig.setup.model, episodes.varied
        self._joints, self._timestep = Prescribed(model), float(model.opt.timestep)
        self._slowing = jnp.ones(len(episodes.clock)) if varied is None else varied.slowing
        # Euler's integrators take a step's forces at its start, and keep speeds half a step behind.
        self._lead = 0.5 * (model.opt.integrator == int(mujoco.mjtIntegrator.mjINT_RK4))

    def sources(self, substeps: int) -> Iterator[Source]:
        trials, ahead = self._trials, np.arange(substeps)[:, None]
        if len(self._joints.dofs):
            place, _ = self._wanted(ahead)
            _, speed = self._wanted(ahead + 0.5 + self._lead)
            yield Source(
                self._on_prescribed, (place, speed * (self._played(ahead) >= 0)[..., None])
            )
        if trials.load_torques.values.size:
            torques = self._read(trials.load_torques, ahead + self._lead)
            yield Source(lambda _, __, now: [(JOINTS, now)], torques)
        elif trials.loads.values.size:
            yield Source(self._on_bodies, self._read(trials.loads, ahead + self._lead))

    def begun(self) -> Episodes:
        """New episodes, moving as the recording does there, and with activations that suit it."""
        episodes, trials, joints = self._episodes, self._trials, self._joints
        qpos, qvel, act, warmstart = episodes.body()
        # The second start of a trial is the first moment of its movement.
        first = jnp.asarray(trials.starts.qvel)[episodes.condition, 1] / self._slowing[:, None]
        played = self._played(0)[:, None]
        qvel = jnp.where(played == 0, first, qvel)
        if len(joints.dofs):
            qpos = qpos.at[:, joints.coordinates].set(self._wanted(0)[0])
            qvel = qvel.at[:, joints.dofs].set(self._wanted(self._lead - 0.5)[1] * (played >= 0))
        if trials.activations.values.size:
            act = self._read(trials.activations, 0)
        past = jax.tree.map(
            lambda now, before: jnp.broadcast_to(now[:, None], before.shape).astype(before.dtype),
            PhysicsState(qpos, qvel, act, warmstart),
            episodes.past,
        )
        return episodes._replace(past=past)

    def feedforward(self, substeps: int) -> jax.Array:
        """For the middle of the coming `substeps` or, if that is negative, of the last ones."""
        return self._read(self._trials.feedforward, substeps / 2)

    def _played(self, ahead: Any) -> jax.Array:
        """Physics steps into the recording, `ahead` steps from now."""
        episodes, playback = self._episodes, self._setup.playback
        move = playback.events(self._trials, episodes.condition)["move"]
        return (episodes.clock - move + ahead) / self._slowing + (move - playback.hold_steps)

    def _read(self, track: Track, ahead: Any) -> jax.Array:
        steps = self._played(ahead)
        condition = jnp.broadcast_to(self._episodes.condition, steps.shape)
        values, _ = read_track(track, condition.ravel(), steps.ravel(), self._setup.playback.loop)
        return values.reshape(steps.shape + values.shape[1:])

    def _wanted(self, ahead: Any) -> tuple[jax.Array, jax.Array]:
        """The prescribed joints' coordinates and speeds."""
        values, count = self._read(self._trials.prescribed, ahead), len(self._joints.coordinates)
        pace = self._setup.body_index.task.playback / self._slowing[:, None]
        return values[..., :count], values[..., count:] * pace

    def _on_prescribed(self, body: PhysicsState, _: Read, now: Any) -> Pushes:
        """The force that brings them to the wanted speed in one step."""
        (place, speed), joints = now, self._joints
        actual = body.qpos[:, joints.coordinates]
        speed += CORRECTION / self._timestep * joints.along_dofs(actual, place - actual)
        armature = added_armature(self._setup.model)
        spread = speed[:, np.maximum(np.cumsum(armature > 0) - 1, 0)]
        return [(JOINTS, armature / self._timestep * (spread - body.qvel))]

    def _on_bodies(self, _: PhysicsState, read: Read, now: jax.Array) -> Pushes:
        wrenches = self._setup.body_index.wrenches
        return zip(wrenches.bodies, wrenches(read().point_position, now), strict=True)


def begun(rig: Rig, episodes: Episodes) -> Episodes:
    """`episodes` have just been drawn."""
    return Driving(rig, episodes).begun() if is_driven(rig.setup) else episodes
