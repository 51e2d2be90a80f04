"""Forces from outside the body: pulses, constant loads and curl fields."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from mjx_envs.physics.base import Physics, PhysicsState


class Handle(NamedTuple):
    """A place to push. `point` and `centre`, its body's centre of mass, index the points read."""

    body: int
    point: int
    centre: int


class Forces(NamedTuple):
    """F = constant + curl × velocity at each handle; both are [substeps, envs, handles, 3]."""

    constant: jax.Array
    curl: jax.Array


def step_with_forces(
    physics: Physics, body: PhysicsState, ctrl: jax.Array, handles: Sequence[Handle], forces: Forces
) -> PhysicsState:
    """As `physics.step`, with the forces worked out anew at every physics step."""

    def substep(body: PhysicsState, now: Forces) -> tuple[PhysicsState, PhysicsState]:
        readout = physics.read(body, ctrl)
        position, velocity = readout.point_position, readout.point_velocity
        loads: dict[int, jax.Array] = {}
        for index, handle in enumerate(handles):
            field = jnp.cross(now.curl[:, index], velocity[:, handle.point])
            force = now.constant[:, index] + field
            torque = jnp.cross(position[:, handle.point] - position[:, handle.centre], force)
            loads[handle.body] = loads.get(handle.body, 0) + jnp.hstack([force, torque])
        after = jax.tree.map(lambda path: path[0], physics.step(body, ctrl, 1, loads))
        return after, after

    return jax.lax.scan(substep, body, forces)[1]
