"""The physics seam: a minimal state, a step and read-outs, over a batch of environments."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import jax


class PhysicsState(NamedTuple):
    qpos: jax.Array  # [envs, nq]
    qvel: jax.Array  # [envs, nv]
    act: jax.Array  # [envs, na]
    warmstart: jax.Array  # [envs, nv]; zero at the start of an episode


class Readout(NamedTuple):
    """What `mj_forward` gives at a state, in SI units and the world frame."""

    point_position: jax.Array  # [envs, points, 3]
    point_velocity: jax.Array  # [envs, points, 3]
    muscle_length: jax.Array  # [envs, nu]
    muscle_velocity: jax.Array  # [envs, nu]
    muscle_force: jax.Array  # [envs, nu]; MuJoCo's sign, so a pulling muscle is negative
    # [envs, points, 3]: the net force of contacts on each point's body, from back ends that give it
    contact_force: jax.Array | None = None
    joint_moment: jax.Array | None = None  # [envs, nv]: of all actuators, as `qfrc_actuator`
    # [envs, nu] each, for the muscles of an OpenSim model. A motor stands in for its own fibres.
    fibre_length: jax.Array | None = None
    fibre_velocity: jax.Array | None = None
    active_force: jax.Array | None = None  # along the fibres; a pull is positive


# Body id -> [envs, 6]: force then torque at the body's centre of mass, as `xfrc_applied`.
# The key `JOINTS` holds [envs, nv] instead, as `qfrc_applied`.
Loads = Mapping[int, jax.Array]
JOINTS = -1


class Physics(Protocol):
    """Built from an `MjModel` and the points to read. Both methods are pure and jittable."""

    name: str
    differentiable: bool
    cpu_options: Mapping[str, str]  # for XLA, when it compiles a program with this physics in it

    def step(
        self, state: PhysicsState, ctrl: jax.Array, substeps: int, loads: Loads | None = None
    ) -> PhysicsState:
        """Hold `ctrl` for `substeps` steps; give the state after each, [substeps, envs, ...]."""
        ...

    def read(self, state: PhysicsState, ctrl: jax.Array) -> Readout:
        """Read-outs at `state`. `ctrl` matters only to actuators that have no activation."""
        ...
