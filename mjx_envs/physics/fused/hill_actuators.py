"""The actuators of an OpenSim model: Hill muscles on polynomial paths, and motors on joints."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import Anatomy, is_elastic, motor_arms, strengths
from mjx_envs.bodies.hill import Hill, Pull
from mjx_envs.physics.fused.algebra import clip, dot, take
from mjx_envs.physics.simd import each


class Actuation(NamedTuple):
    """Over all actuators."""

    length: jax.Array
    velocity: jax.Array
    arms: jax.Array  # [nu, nv]: the derivatives of the lengths
    pull: Pull


class HillActuators:
    def __init__(self, model: mujoco.MjModel, anatomy: Anatomy) -> None:
        self._timestep, self._paths = float(model.opt.timestep), anatomy.paths
        self._muscles, self._hill = anatomy.muscles, anatomy.hill
        self._strengths, self._is_elastic = strengths(model, anatomy), is_elastic(model, anatomy)
        self._ctrl_range = model.actuator_ctrlrange.T.copy()
        self._motors = motors = np.setdiff1d(np.arange(model.nu), anatomy.muscles)
        self._gains, self._motor_arms = (
            model.actuator_gainprm[motors, 0],
            motor_arms(model, anatomy),
        )

        # Places in `act` and then `ctrl`, which drives a motor that has no activation.
        first, count = model.actuator_actadr.copy(), model.actuator_actnum
        self._tension = first[anatomy.muscles]
        self._drive = np.where(count > 0, first + count - 1, model.na + np.arange(model.nu))
        self._filters = motors[count[motors] > 0]
        self._decay = np.exp(-self._timestep / model.actuator_dynprm[self._filters, 0])

        # Each group of paths gives its muscles' derivatives in a row, after one zero.
        self._arm_places, filled = np.zeros((model.nu, model.nv), int), 1
        for paths in anatomy.paths:
            own = np.arange(paths.actuators.size * paths.joints.size).reshape(-1, paths.joints.size)
            self._arm_places[paths.actuators[:, None], paths.joints] = filled + own
            filled += own.size

    def at(
        self,
        qpos: jax.Array,
        qvel: jax.Array,
        act: jax.Array,
        ctrl: jax.Array,
        strength: jax.Array,
    ) -> Actuation:
        length, arms = self._lengths(qpos)
        velocity, motors = dot(arms, qvel), self._motors
        drive = take(jnp.append(act, clip(ctrl, *self._ctrl_range)), self._drive)
        parts: list[tuple[np.ndarray, Any]] = []
        if len(motors):
            force, none = -self._gains * take(drive * strength, motors), np.zeros(len(motors))
            own = take(length, motors), take(velocity, motors)
            parts.append((motors, Pull(force, none, *own, force, none)))
        for law, rows in ((Hill.rigid, ~self._is_elastic), (Hill.elastic, self._is_elastic)):
            if rows.any():
                muscles, hill = self._muscles[rows], _rows(self._hill, rows)
                given = [take(x, muscles) for x in (length, velocity, drive)]
                given.append(self._strengths[rows] * take(strength, muscles))
                given += [take(act, self._tension[rows])] if law is Hill.elastic else []
                parts.append((muscles, each(partial(law, step=self._timestep), hill, *given)))
        return Actuation(length, velocity, arms, _in_order(parts))

    def next_act(self, act: jax.Array, ctrl: jax.Array, pull: Pull) -> jax.Array:
        if not len(act):
            return act
        ctrl, muscles, filters = clip(ctrl, *self._ctrl_range), self._muscles, self._filters
        parts = []
        if len(muscles):
            places, activated = self._drive[muscles], partial(Hill.activated, step=self._timestep)
            parts.append(
                (places, each(activated, self._hill, take(act, places), take(ctrl, muscles)))
            )
        if (elastic := self._is_elastic).any():
            parts.append((self._tension[elastic], take(pull.tension, muscles[elastic])))
        if len(filters):
            places, command = self._drive[filters], take(ctrl, filters)
            parts.append((places, command + self._decay * (take(act, places) - command)))
        return _in_order(parts)

    def _lengths(self, qpos: jax.Array) -> tuple[jax.Array, jax.Array]:
        motors = self._motors
        lengths = [(motors, dot(self._motor_arms[motors], qpos))] if len(motors) else []
        slopes = [jnp.zeros(1)]
        for paths in self._paths:
            shared = paths.shared(take(qpos, paths.joints))
            rows = [jnp.broadcast_to(x, (len(paths.tables), *x.shape)) for x in shared]
            length, slope = each(paths.summed, paths.tables, *rows)
            lengths.append((paths.actuators, length))
            slopes.append(slope.ravel())
        arms = take(jnp.concatenate(slopes), self._arm_places.ravel())
        return _in_order(lengths), arms.reshape(self._arm_places.shape) + self._motor_arms


def _rows(hill: Hill, chosen: np.ndarray) -> Hill:
    return jax.tree.map(lambda table: table[chosen], hill)


def _in_order(parts: list[tuple[np.ndarray, Any]]) -> Any:
    """Joins trees of rows, each of which comes with the places that its rows have in the whole."""
    places, trees = zip(*parts, strict=True)
    order = np.argsort(np.concatenate(places))
    return jax.tree.map(lambda *rows: take(jnp.concatenate(rows), order), *trees)
