"""The integrators and read-outs."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.bodies.points import Point
from mjx_envs.core.errors import MotorloopError
from mjx_envs.physics.base import Loads, PhysicsState, Readout
from mjx_envs.physics.fused.acceptance import declined
from mjx_envs.physics.fused.actuators import Actuators
from mjx_envs.physics.fused.algebra import STORED, apply, keep, solve
from mjx_envs.physics.fused.contraction import contract
from mjx_envs.physics.fused.dynamics import Dynamics
from mjx_envs.physics.fused.kinematics import Pose, Probes, frame_rates, pose_at
from mjx_envs.physics.fused.limits import Limits, limited_joints
from mjx_envs.physics.fused.skeleton import Skeleton
from mjx_envs.physics.fused.transmission import Pieces, Transmission

# Environments that one core steps at a time, so that their arrays stay in its cache.
CPU_BLOCK = 64
# Each stage's weight in the step, and how far along its rates the next stage looks.
RK4_WEIGHTS, RK4_REACH = np.array([1, 2, 2, 1]) / 6, np.array([0.5, 0.5, 1, 0])


class State(NamedTuple):
    """A state or its rate of change, each [n, envs]."""

    qpos: jax.Array
    qvel: jax.Array
    act: jax.Array

    def plus(self, time: jax.Array | float, rates: "State") -> "State":
        return State(*(value + time * rate for value, rate in zip(self, rates, strict=True)))


class FusedPhysics:
    """MuJoCo's step for the models that `declined` has nothing against."""

    name = "fused"
    differentiable = True
    # JAX 0.10 would drop the optimisation barriers before they have had their effect. And it
    # cannot compile one inside a loop that it has hoisted, as it does for a lone environment.
    cpu_options: Mapping[str, str] = {
        "xla_disable_hlo_passes": "cse_barrier_expander,small-while-loop-hoisting"
    }

    def __init__(self, model: mujoco.MjModel, points: Sequence[Point]) -> None:
        if reasons := declined(model):
            raise MotorloopError(f"the fused back end cannot run this model: {'; '.join(reasons)}")
        self._skeleton = skeleton = Skeleton(model)
        self._points = Probes(skeleton, [skeleton.offset_point(*point) for point in points])
        self._transmission = Transmission(model, skeleton)
        self._actuators = Actuators(model)
        self._dynamics = Dynamics(model, skeleton)
        self._limits = Limits(model) if limited_joints(model).any() else None

        self._timestep = float(model.opt.timestep)
        integrator = mujoco.mjtIntegrator(model.opt.integrator)
        self._is_rk4 = integrator == mujoco.mjtIntegrator.mjINT_RK4
        self._is_implicit = integrator == mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        no_euler_damping = model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_EULERDAMP)
        explicit = self._is_rk4 or (no_euler_damping and not self._is_implicit)
        self._implicit_damping = np.diag(model.dof_damping * (not explicit))[..., None]
        self._coupled = _inertia_pattern(model)[..., None]

    def step(
        self, state: PhysicsState, ctrl: jax.Array, substeps: int, loads: Loads | None = None
    ) -> PhysicsState:
        """Hold `ctrl` for `substeps` steps; give the state after each, [substeps, envs, ...]."""
        inputs = (state, ctrl, dict(loads or {}))
        envs, devices = len(ctrl), jax.device_count()
        width = math.gcd(envs, CPU_BLOCK * devices)
        if jax.default_backend() != "cpu" or width == envs or 2 * width < CPU_BLOCK * devices:
            return self._step(substeps, *inputs)
        # A block takes every n-th environment, so that it has some on each device.
        blocks = jax.tree.map(
            lambda x: jnp.reshape(x, (width, envs // width, x.shape[1])).swapaxes(0, 1), inputs
        )
        paths = jax.lax.map(lambda block: self._step(substeps, *block), blocks)
        return jax.tree.map(lambda x: jax.lax.collapse(jnp.moveaxis(x, 0, 2), 1, 3), paths)

    def _step(
        self, substeps: int, state: PhysicsState, ctrl: jax.Array, loads: Loads
    ) -> PhysicsState:
        # Storing every intermediate for reverse mode is slower than computing it again.
        policy = jax.checkpoint_policies.save_only_these_names(STORED)
        rates_at = partial(
            jax.checkpoint(self._rates, prevent_cse=False, policy=policy),
            _envs_last(ctrl),
            loads,
        )

        def advance(now: State, _: None) -> tuple[State, State]:
            after = (self._rk4 if self._is_rk4 else self._euler)(rates_at, now)
            after = after._replace(act=self._actuators.act_range.clip(after.act))
            return after, after

        _, states = jax.lax.scan(advance, State(*map(_envs_last, state[:3])), length=substeps)
        qpos, qvel, act = (x.mT.astype(state.qpos.dtype) for x in states)
        return PhysicsState(qpos, qvel, act, warmstart=jnp.zeros_like(qvel))

    def read(self, state: PhysicsState, ctrl: jax.Array) -> Readout:
        """Read-outs at `state`. `ctrl` matters only to actuators that have no activation."""
        readout = jax.checkpoint(self._read)(State(*map(_envs_last, state[:3])), _envs_last(ctrl))
        return Readout(*(jnp.moveaxis(x, -1, 0).astype(state.qpos.dtype) for x in readout))

    def _read(self, state: State, ctrl: jax.Array) -> Readout:
        pose = pose_at(self._skeleton, state.qpos)
        rates = frame_rates(self._skeleton, pose, state.qvel)
        pieces = self._transmission.pieces(pose.frames)
        length = self._transmission.length(pieces, state.qpos)
        velocity = self._transmission.velocity(pieces, rates, state.qvel)
        force = self._actuators.force(length, velocity, state.act, ctrl)
        points = self._points
        return Readout(
            points.values(pose.frames), points.rates(rates), length, velocity, keep(force)
        )

    def _euler(self, rates_at: Callable[[State], State], state: State) -> State:
        rates = rates_at(state)
        after = state.plus(self._timestep, rates)
        return after._replace(qpos=state.qpos + self._timestep * after.qvel)

    def _rk4(self, rates_at: Callable[[State], State], state: State) -> State:
        def stage(
            carry: tuple[State, State], times: tuple[jax.Array, jax.Array]
        ) -> tuple[tuple[State, State], None]:
            (trial, mean), (reach, weight) = carry, times
            rates = rates_at(trial)
            return (state.plus(reach, rates), mean.plus(weight, rates)), None

        start = (state, jax.tree.map(jnp.zeros_like, state))
        (_, mean), _ = jax.lax.scan(stage, start, (self._timestep * RK4_REACH, RK4_WEIGHTS))
        return state.plus(self._timestep, mean)

    def _rates(self, ctrl: jax.Array, loads: Loads, state: State) -> State:
        qpos, qvel, act = state
        pose = pose_at(self._skeleton, qpos)
        pieces = self._transmission.pieces(pose.frames)
        length = self._transmission.length(pieces, qpos)
        velocity = self._velocity(pose, pieces, qvel)
        force_at = partial(self._actuators.force, length, act=act, ctrl=ctrl)
        actuator_force = keep(force_at(velocity))

        row_forces = self._transmission.row_forces(pieces, actuator_force)
        inertia, force = self._dynamics.equation(pose, qpos, qvel, row_forces, loads)
        force += self._transmission.joint_force(actuator_force)

        damping: jax.Array | np.ndarray = self._implicit_damping
        if self._is_implicit:
            _, slope = jax.jvp(force_at, (velocity,), (jnp.ones_like(velocity),))
            unit_speeds = jnp.ones_like(qvel) * np.eye(len(qvel))[..., None]
            arms = jax.vmap(partial(self._velocity, pose, pieces))(unit_speeds)
            viscous = contract("mue,nue->mne", contract("mue,ue->mue", arms, slope), arms)
            damping = damping - self._coupled * viscous

        if self._limits:
            qacc = self._limits.acceleration(inertia, force, qpos, qvel)
            if self._is_implicit or self._implicit_damping.any():
                # MuJoCo finds the limits' force first, and holds it through the implicit solve.
                qacc = solve(inertia + self._timestep * damping, apply(inertia, qacc))
        else:
            qacc = solve(inertia + self._timestep * damping, force)
        return State(qvel, qacc, self._actuators.act_rate(act, ctrl))

    def _velocity(self, pose: Pose, pieces: list[Pieces], qvel: jax.Array) -> jax.Array:
        return self._transmission.velocity(pieces, frame_rates(self._skeleton, pose, qvel), qvel)


def _envs_last(x: jax.Array) -> jax.Array:
    return keep(jnp.asarray(x, float).T)


def _inertia_pattern(model: mujoco.MjModel) -> np.ndarray:
    """The entries that MuJoCo stores of the inertia, which are all that implicitfast keeps."""
    pattern = np.zeros((model.nv, model.nv), bool)
    pattern[np.repeat(np.arange(model.nv), model.M_rownnz), model.M_colind] = True
    return pattern | pattern.T
