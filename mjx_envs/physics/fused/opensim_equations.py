"""One environment's step and read-outs for a body from OpenSim, derived in docs/opensim.md."""

import copy
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import Anatomy
from mjx_envs.bodies.couplings import enabled
from mjx_envs.bodies.points import Point
from mjx_envs.physics.fused.algebra import dot, product, root
from mjx_envs.physics.fused.coordinates import Coordinates
from mjx_envs.physics.fused.dynamics import Dynamics
from mjx_envs.physics.fused.equations import Inputs, State
from mjx_envs.physics.fused.followers import Followers, Joints
from mjx_envs.physics.fused.hill_actuators import Actuation, HillActuators
from mjx_envs.physics.fused.kinematics import Pose, pose_of
from mjx_envs.physics.fused.skeleton import WORLD, Skeleton
from mjx_envs.physics.fused.spheres import Spheres
from mjx_envs.physics.simd import factorise, substitute


class OpenSimEquations:
    """What `qpos` and `qvel` hold for a joint that follows another is never read."""

    warm_starts = False

    def __init__(self, model: mujoco.MjModel, anatomy: Anatomy, points: Sequence[Point]) -> None:
        anatomy = copy.deepcopy(anatomy)  # JAX holds an array to the precision it first had there
        self._skeleton = skeleton = Skeleton(model)
        self._points = skeleton.offset_points(points)
        self._point_bodies = np.array([point.body for point in points], int)
        self._coordinates, self._dynamics = Coordinates(model, skeleton), Dynamics(model, skeleton)
        self._followers, self._actuators = Followers(model), HillActuators(model, anatomy)
        self._timestep, self._stops = float(model.opt.timestep), anatomy.stops
        self._damping, self._stiffness = model.dof_damping.copy(), model.jnt_stiffness.copy()
        self._spring_rest = model.qpos_spring.copy()
        self.has_contacts = bool(anatomy.spheres) and enabled(model, "CONTACT")
        if self.has_contacts:
            self._spheres = Spheres(model, skeleton, anatomy.spheres)

    def step(self, state: State, inputs: Inputs) -> State:
        """Semi-implicit Euler, with all that resists a change of velocity taken implicitly."""
        joints, h = self._followers.joints(state.qpos, state.qvel), self._timestep
        (qpos, qvel, basis, drift), pose = joints, self._pose(joints)
        _, _, arms, pull = self._actuation(joints, state, inputs)
        inertia = self._dynamics.inertia(pose, inputs.mass)
        force, joint_drag = self._passive(joints, inputs)
        force += self._dynamics.force(inertia, qvel, inputs.loads) - dot(arms.T, pull.force)
        if self.has_contacts:
            touch, moves = self._spheres.touch(pose, qvel), self._skeleton.moves[:WORLD]
            force += inertia.pose.joint_force(moves, self._spheres.wrenches(touch))
            inertia = inertia._replace(links=inertia.links + h * self._spheres.drag(touch))

        def residual(free: jax.Array) -> jax.Array:
            qacc = dot(basis, free)
            drag = joint_drag * qacc + dot(arms.T, pull.drag * dot(arms, qacc))
            return dot(basis.T, force - inertia.times(qacc + drift) - h * drag)

        drag = np.eye(len(qvel)) * joint_drag + product(arms.T * pull.drag, arms)
        factor = factorise(product(basis.T, product(inertia.matrix() + h * drag, basis)))
        guess = substitute(factor, dot(basis.T, force - inertia.times(drift)))
        qvel += h * dot(basis, root(guess, factor, residual))
        after = self._followers.joints(qpos + h * qvel, qvel)
        act = self._actuators.next_act(state.act, inputs.ctrl, pull)
        return State(after.qpos, after.qvel, act, None)

    def points(self, qpos: jax.Array, qvel: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Their positions and velocities."""
        joints = self._followers.joints(qpos, qvel)
        return self._pose(joints).motion(self._skeleton, self._points, joints.qvel)

    def muscles(self, state: State, inputs: Inputs) -> dict[str, jax.Array]:
        """Fields of a `Readout`."""
        joints = self._followers.joints(state.qpos, state.qvel)
        length, velocity, arms, pull = self._actuation(joints, state, inputs)
        return {
            "muscle_length": length,
            "muscle_velocity": velocity,
            "muscle_force": -pull.force,
            "joint_moment": -dot(arms.T, pull.force),
            "fibre_length": pull.fibre_length,
            "fibre_velocity": pull.fibre_velocity,
            "active_force": pull.active_force,
        }

    def contact_forces(self, state: State, inputs: Inputs) -> jax.Array:
        """On the body of each point."""
        joints = self._followers.joints(state.qpos, state.qvel)
        touch = self._spheres.touch(self._pose(joints), joints.qvel)
        return self._spheres.force_on(self._point_bodies, touch)

    def _pose(self, joints: Joints) -> Pose:
        return pose_of(self._skeleton, self._coordinates, joints.qpos)

    def _actuation(self, joints: Joints, state: State, inputs: Inputs) -> Actuation:
        return self._actuators.at(joints.qpos, joints.qvel, state.act, inputs.ctrl, inputs.strength)

    def _passive(self, joints: Joints, inputs: Inputs) -> tuple[jax.Array, jax.Array]:
        """The torques of springs, dampers and limits, and their drag."""
        damping = self._damping * (1 if inputs.damping is None else inputs.damping)
        torque = -damping * joints.qvel - self._stiffness * (joints.qpos - self._spring_rest)
        drag = jnp.asarray(damping + self._timestep * self._stiffness)
        if not len(self._stops.joint):
            return torque, drag
        of_stops, their_drag = self._stops.at(joints.qpos, joints.qvel, self._timestep)
        return torque + of_stops, drag + their_drag
