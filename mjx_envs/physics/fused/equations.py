"""One environment's rates of change and read-outs."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.bodies.points import Point
from mjx_envs.physics.base import Loads
from mjx_envs.physics.fused import constraints
from mjx_envs.physics.fused.actuators import Actuators
from mjx_envs.physics.fused.algebra import Array, dot, product, root
from mjx_envs.physics.fused.contacts import Contacts
from mjx_envs.physics.fused.coordinates import Coordinates
from mjx_envs.physics.fused.dynamics import Dynamics, Inertia
from mjx_envs.physics.fused.kinematics import Pose, pose_of
from mjx_envs.physics.fused.skeleton import Skeleton
from mjx_envs.physics.fused.solver import Rows, Solver
from mjx_envs.physics.fused.transmission import Paths, Transmission, actuator_route
from mjx_envs.physics.simd import factorise, substitute


class State(NamedTuple):
    qpos: jax.Array
    qvel: jax.Array
    act: jax.Array
    warmstart: jax.Array | None  # the last acceleration, if the solver has a use for it


class Inputs(NamedTuple):
    """What is held through a step. The last three are factors on the model's own values."""

    ctrl: jax.Array
    loads: Loads
    strength: jax.Array
    mass: jax.Array | None
    damping: jax.Array | None


class Rates(NamedTuple):
    qvel: jax.Array
    qacc: jax.Array
    act_rate: jax.Array


class _Smooth(NamedTuple):
    """The equation of motion without constraints, and what went into it."""

    paths: Paths
    inertia: Inertia
    force: jax.Array
    damping: Array
    slope: jax.Array  # of each actuator's force against its velocity


class Equations:
    def __init__(self, model: mujoco.MjModel, points: Sequence[Point]) -> None:
        self._skeleton = skeleton = Skeleton(model)
        self._points = skeleton.offset_points(points)
        self._point_bodies = np.array([point.body for point in points], int)
        self.coordinates = Coordinates(model, skeleton)
        self.actuators = Actuators(model)
        routes = [actuator_route(model, actuator) for actuator in range(model.nu)]
        self._transmission = Transmission(model, skeleton, routes)
        self._dynamics = Dynamics(model, skeleton)
        self._damping, self._stiffness = (
            model.dof_damping.copy(),
            model.jnt_stiffness[model.dof_jntid],
        )
        self._spring_rest = model.qpos_spring.copy()

        self._contacts = Contacts(model, skeleton)
        kinds: list[constraints.Constraints] = [
            constraints.Couplings(model, self.coordinates),
            constraints.JointLimits(model),
            constraints.BallLimits(model, self.coordinates),
            constraints.TendonLimits(model, skeleton),
            self._contacts,
        ]
        self._constraints = [kind for kind in kinds if len(kind.softness.invweight)]
        self._solver = Solver(model, [kind.softness for kind in kinds])
        self.has_contacts = self._contacts in self._constraints
        self.warm_starts = self._solver.searches

        self._timestep, integrator = float(model.opt.timestep), mujoco.mjtIntegrator
        self._is_implicit = model.opt.integrator == int(integrator.mjINT_IMPLICITFAST)
        self._damps_implicitly = self._is_implicit or (
            model.opt.integrator == int(integrator.mjINT_EULER)
            and not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_EULERDAMP)
            and self._damping.any()
        )
        # Implicitfast keeps only the entries that MuJoCo stores of the inertia.
        stored = np.zeros((model.nv, model.nv), bool)
        stored[np.repeat(np.arange(model.nv), model.M_rownnz), model.M_colind] = True
        self._stored = stored | stored.T

    def rates(self, state: State, inputs: Inputs) -> tuple[Rates, jax.Array | None]:
        """With the damping that the integrator takes implicitly; and the next warm start."""
        smooth, warmstart = self._smooth(state, inputs), None
        if not self._constraints:
            qacc = self._damped_solve(smooth.inertia, self._drag(smooth), smooth.force)
        else:
            qacc, _ = self._constrained(smooth, state)
            warmstart = qacc if self.warm_starts else None
            if self._damps_implicitly:
                # MuJoCo finds the constraints' force first, and holds it through this solve.
                drag = self._drag(smooth)
                qacc -= self._damped_solve(smooth.inertia, drag, dot(drag, qacc))
        return Rates(state.qvel, qacc, self.actuators.act_rate(state.act, inputs.ctrl)), warmstart

    def points(self, qpos: jax.Array, qvel: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Their positions and velocities."""
        return self._pose(qpos).motion(self._skeleton, self._points, qvel)

    def muscles(self, state: State, inputs: Inputs) -> dict[str, jax.Array]:
        """Fields of a `Readout`."""
        paths, velocity, force, _ = self._actuation(state, inputs)
        return {
            "muscle_length": paths.length,
            "muscle_velocity": velocity,
            "muscle_force": force,
            "joint_moment": self._transmission.joint_force(paths, force),
        }

    def contact_forces(self, state: State, inputs: Inputs) -> jax.Array:
        """On the body of each point."""
        smooth = self._smooth(state, inputs)
        _, row_force = self._constrained(smooth, state)
        own = row_force[-len(self._contacts.softness.invweight) :]
        return self._contacts.force_on(self._point_bodies, smooth.paths.pose, own)

    def _pose(self, qpos: jax.Array) -> Pose:
        return pose_of(self._skeleton, self.coordinates, qpos)

    def _actuation(
        self, state: State, inputs: Inputs
    ) -> tuple[Paths, jax.Array, jax.Array, jax.Array]:
        paths = self._transmission.paths(self._pose(state.qpos), state.qpos)
        velocity = self._transmission.velocity(paths, state.qvel)
        drive = state.act, inputs.ctrl, inputs.strength
        return paths, velocity, *self.actuators.force(paths.length, velocity, *drive)

    def _smooth(self, state: State, inputs: Inputs) -> _Smooth:
        paths, _, actuator_force, slope = self._actuation(state, inputs)
        inertia = self._dynamics.inertia(paths.pose, inputs.mass)
        damping = self._damping if inputs.damping is None else self._damping * inputs.damping
        force = self._dynamics.force(inertia, state.qvel, inputs.loads) - damping * state.qvel
        force += self._transmission.joint_force(paths, actuator_force)
        if self._stiffness.any():
            force -= self._stiffness * self.coordinates.difference(state.qpos, self._spring_rest)
        return _Smooth(paths, inertia, force, damping, slope)

    def _constrained(self, smooth: _Smooth, state: State) -> tuple[jax.Array, jax.Array]:
        parts = [kind.rows(smooth.paths.pose, state.qpos) for kind in self._constraints]
        rows = Rows(*map(jnp.concatenate, zip(*parts, strict=True)))
        return self._solver.solve(smooth.inertia, smooth.force, rows, state.qvel, state.warmstart)

    def _drag(self, smooth: _Smooth) -> Array:
        """The timestep times the damping that is implicit, as a matrix."""
        damping = np.eye(len(self._damping)) * self._damps_implicitly * smooth.damping
        if self._is_implicit:
            arms = self._transmission.moment_arms(smooth.paths)
            damping -= self._stored * product(arms.T * smooth.slope, arms)
        return self._timestep * damping

    def _damped_solve(self, inertia: Inertia, drag: Array, force: jax.Array) -> jax.Array:
        factor = factorise(inertia.matrix() + drag)
        return root(
            substitute(factor, force), factor, lambda x: force - inertia.times(x) - dot(drag, x)
        )
