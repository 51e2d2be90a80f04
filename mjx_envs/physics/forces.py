"""Forces from outside the body: pulses, constant loads, curl fields and channels."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from mjx_envs.physics.base import Physics, PhysicsState, Readout

Pushes = Iterable[tuple[int, jax.Array]]  # items of `Loads`, of which several may share a key
Read = Callable[[], Readout]


class Source(NamedTuple):
    """Forces that follow from the state, its read-outs and one physics step of a schedule."""

    pushes: Callable[[PhysicsState, Read, Any], Pushes]
    schedule: Any  # a tree of arrays [substeps, envs, ...]


class Handle(NamedTuple):
    """A place to push. `point` and `centre`, its body's centre of mass, index the points read."""

    body: int
    point: int
    centre: int


class Forces(NamedTuple):
    """F = constant + curl × velocity at each handle; both are [substeps, envs, handles, 3]."""

    constant: jax.Array
    curl: jax.Array


class Wall(NamedTuple):
    """A damped spring that holds a point to a plane, as the two walls of a channel do."""

    origin: jax.Array  # [envs, 3]
    normal: jax.Array  # [envs, 3]
    stiffness: jax.Array  # [envs]
    damping: jax.Array  # [envs]

    def force(self, position: jax.Array, velocity: jax.Array) -> jax.Array:
        depth, speed = (jnp.sum(x * self.normal, -1) for x in (position - self.origin, velocity))
        return -(self.stiffness * depth + self.damping * speed)[:, None] * self.normal


def at_handles(handles: Sequence[Handle], forces: Forces, wall: Wall | None = None) -> Source:
    """`wall` holds the last handle."""

    def pushes(_: PhysicsState, read: Read, now: Forces) -> Pushes:
        position, velocity = read().point_position, read().point_velocity
        for index, handle in enumerate(handles):
            field = jnp.cross(now.curl[:, index], velocity[:, handle.point])
            force = now.constant[:, index] + field
            if wall is not None and index == len(handles) - 1:
                force += wall.force(position[:, handle.point], velocity[:, handle.point])
            torque = jnp.cross(position[:, handle.point] - position[:, handle.centre], force)
            yield handle.body, jnp.hstack([force, torque])

    return Source(pushes, forces)


def summed(pushes: Pushes) -> dict[int, jax.Array]:
    loads: dict[int, jax.Array] = {}
    for key, load in pushes:
        loads[key] = loads.get(key, 0) + load
    return loads


def step_with_forces(
    physics: Physics, body: PhysicsState, ctrl: jax.Array, sources: Sequence[Source]
) -> PhysicsState:
    """As `physics.step`, with forces worked out at every step."""

    def substep(body: PhysicsState, rows: list[Any]) -> tuple[PhysicsState, PhysicsState]:
        # The compiler drops the read-outs that no source uses, such as the muscles'.
        read = cache(lambda: physics.read(body, ctrl))
        pairs = zip(sources, rows, strict=True)
        loads = summed(push for source, now in pairs for push in source.pushes(body, read, now))
        after = jax.tree.map(lambda path: path[0], physics.step(body, ctrl, 1, loads))
        return after, after

    return jax.lax.scan(substep, body, [source.schedule for source in sources])[1]
