"""What walking adds to tracking: starts in mid-stride, a target that travels, falls and costs."""

from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.bodies.metabolism import Metabolism
from mjx_envs.core.moment import Moment
from mjx_envs.core.settings import is_off
from mjx_envs.physics.base import PhysicsState
from mjx_envs.tasks.tracking.rig import Rig
from mjx_envs.tasks.tracking.tracks import read_track

FIRST_ACTIVATION = 0.1
FALLEN = 0.75  # of the pelvis's recorded height
LEAN_RATE = 3.0  # m/s for each radian: about √(g × height), as for a toppling pole
# Smaller errors are nearly free, which keeps their gradients smooth.
SPEED_TOLERANCE, BALANCE_TOLERANCE, FORCE_TOLERANCE = 0.2, 0.1, 0.05  # rad/s, m/s, body weights


class Gait:
    """Its methods work over the environments."""

    def __init__(self, rig: Rig, settings: Any):
        model = rig.setup.model
        self.settings, self.trials, self.walker = settings, rig.trials, rig.setup.body_index.walker
        self.metabolism = Metabolism(model)
        last = (model.actuator_actadr + model.actuator_actnum - 1)[self.metabolism.muscles]
        self._first_act = FIRST_ACTIVATION * np.isin(np.arange(model.na), last)
        self._turns = model.jnt_type == int(mujoco.mjtJoint.mjJNT_HINGE)

    def clock_at(self, condition: jax.Array, share: jax.Array) -> jax.Array:
        return (share * jnp.asarray(self.trials.angles.steps)[condition]).astype(jnp.int32)

    def in_stride(self, body: PhysicsState, condition: jax.Array, clock: jax.Array) -> PhysicsState:
        """Moving as the subject did there. Joints that were not recorded stay as in `body`."""
        angles, is_known = read_track(self.trials.angles, condition, clock, loop=True)
        speeds, _ = read_track(self.trials.speeds, condition, clock, loop=True)
        qpos = jnp.where(is_known, angles, body.qpos)
        return body._replace(qpos=qpos, qvel=speeds, act=body.act + self._first_act)

    def shaken(self, past: PhysicsState, key: jax.Array) -> PhysicsState:
        """The bodies of new episodes, [envs, memory, ...], as training starts them."""
        shape = (2, len(past.qpos), 1, len(self._turns))
        angles, speeds = self.settings.start_noise * jax.random.normal(key, shape)
        return past._replace(
            qpos=past.qpos + angles * self._turns / LEAN_RATE,
            qvel=past.qvel + speeds * np.where(self._turns, LEAN_RATE, 1),
        )

    def travelled(self, moment: Moment) -> Moment:
        """With the targets wherever the walker has got to, so that only its speed counts."""
        along = self.walker.along_floor
        target = moment.target + along(moment.qpos)[:, None]
        velocity = moment.target_velocity + along(moment.reference.speeds)[:, None]
        moved = {"target": target, "target_velocity": velocity}
        return moment._replace(**moved, reference=moment.reference._replace(**moved))

    def has_fallen(self, moment: Moment) -> jax.Array:
        height = self.walker.height
        return ~(height(moment.qpos) > FALLEN * height(moment.reference.angles))  # or is NaN

    def costs(self, moment: Moment) -> dict[str, jax.Array]:
        settings, walker, reference = self.settings, self.walker, moment.reference
        too_fast = moment.qvel - reference.speeds
        lean = LEAN_RATE * (moment.qpos - reference.angles)[:, walker.turns]
        toppling = jnp.hstack([walker.along_floor(too_fast), lean])[:, None]
        costs = {
            "balance": settings.balance_cost * _size(toppling, BALANCE_TOLERANCE),
            "speed": settings.speed_cost * _size(too_fast[:, walker.timed, None], SPEED_TOLERANCE),
        }
        if reference.ground_force.size:
            excess = (walker.ground_force(moment) - reference.ground_force) / walker.weight
            error = _size(excess * walker.free_axes, FORCE_TOLERANCE)
            costs["ground_force"] = settings.ground_force_cost * error
        if not is_off(settings.metabolic_cost):
            costs["metabolic"] = settings.metabolic_cost * self._power(moment).sum(-1) / walker.mass
        return costs

    def rows(self, moment: Moment) -> dict[str, jax.Array]:
        """For a rollout."""
        rows = {
            "ground_force": self.walker.ground_force(moment),
            "metabolic_power": self._power(moment),
            "fallen": self.has_fallen(moment),
        }
        measured = moment.reference.ground_force
        return rows | ({"target_ground_force": measured} if measured.size else {})

    def _power(self, moment: Moment) -> jax.Array:
        return self.metabolism.power(
            moment.ctrl, moment.fibre_length, moment.fibre_velocity, moment.active_force
        )


def _size(errors: jax.Array, tolerance: float) -> jax.Array:
    """The mean size of vectors, [envs, vectors, axes]."""
    return jnp.sqrt(jnp.sum(errors**2, -1) + tolerance**2).mean(-1) - tolerance
