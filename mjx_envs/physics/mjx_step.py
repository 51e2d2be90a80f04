"""One environment's step, from those of MJX's stages that its model needs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco import mjx
from mujoco.mjx._src import scan
from mujoco.mjx._src.forward import _advance, _integrate_pos

from mjx_envs.physics.base import JOINTS, Loads
from mjx_envs.physics.mjx_poses import Poses
from mjx_envs.physics.mjx_solver import constrained, solve
from mjx_envs.physics.mjx_wraps import Tendons

# Each stage's weight in the step, and how far it looks along the rates of the stage before.
RK4_WEIGHTS, RK4_REACH = np.array([1, 2, 2, 1]) / 6, np.array([0, 0.5, 0.5, 1])


class Rates(NamedTuple):
    qvel: jax.Array
    qacc: jax.Array
    act_dot: jax.Array


class Stepper:
    def __init__(self, host: mujoco.MjModel, model: mjx.Model) -> None:
        """`model` is `host`, as MJX holds it."""
        self._host, self._model = host, model
        self._poses, self._tendons = Poses(host), Tendons(host, model)
        # C MuJoCo keeps only these entries of the inertia, and of what it adds to that.
        stored = np.zeros((host.nv, host.nv), bool)
        stored[np.repeat(np.arange(host.nv), host.M_rownnz), host.M_colind] = True
        self._stored = stored | stored.T

    def actuated(self, data: mjx.Data) -> mjx.Data:
        """As far as the actuators' forces: no inertia, collisions or constraints."""
        model = self._model
        data = self._tendons(mjx.com_pos(model, self._poses.place(data)))
        data = mjx.com_vel(model, mjx.transmission(model, data))
        if self._host.tendon_damping.any():
            data = data.tree_replace({"_impl.ten_velocity": data._impl.ten_J @ data.qvel})
        return self._at_speed(mjx.passive(model, data), data._impl.actuator_moment @ data.qvel)

    def step(self, data: mjx.Data, loads: Loads) -> mjx.Data:
        model = self._model
        if model.opt.integrator == mjx.IntegratorType.RK4:
            return self._rk4(data, loads)
        data, inertia, force = self._forward(data, loads)
        damping = self._implicit_damping(data)
        if damping is None:
            return _advance(model, data, data.act_dot, data.qacc)
        if len(data._impl.efc_aref):
            # MuJoCo finds the constraints' force first, and holds it through the implicit solve.
            force = inertia @ data.qacc
        else:
            data = data.replace(qacc=data.qacc_warmstart)  # so that it is never computed
        qacc = solve(inertia + model.opt.timestep * damping, force)
        return _advance(model, data, data.act_dot, qacc)

    def _at_speed(self, data: mjx.Data, velocity: jax.Array) -> mjx.Data:
        moving = data.tree_replace({"_impl.actuator_velocity": velocity})
        return mjx.fwd_actuation(self._model, moving)

    def _forward(self, data: mjx.Data, loads: Loads) -> tuple[mjx.Data, jax.Array, jax.Array]:
        """With the inertia, and the sum of all forces but the constraints'."""
        model = self._model
        data = mjx.rne(model, mjx.crb(model, self.actuated(data)))
        if self._host.tendon_armature.any():
            data = mjx.tendon_bias(model, mjx.tendon_armature(model, data))
        data = mjx.make_constraint(model, mjx.collision(model, data))
        force = data.qfrc_passive - data.qfrc_bias + data.qfrc_actuator
        for body, load in loads.items():
            if body == JOINTS:
                force += load
            else:
                force += mjx.apply_ft(model, data, load[:3], load[3:], data.xipos[body], body)
        inertia = self._stored * mjx.full_m(model, data)
        return data.replace(qacc=constrained(model, data, inertia, force)), inertia, force

    def _implicit_damping(self, data: mjx.Data) -> jax.Array | np.ndarray | None:
        """Minus the slope of force against speed, as far as the integrator counts it."""
        host, damping = self._host, np.diag(self._host.dof_damping)
        if self._model.opt.integrator == mjx.IntegratorType.EULER:
            is_explicit = host.opt.disableflags & mjx.DisableBit.EULERDAMP
            return None if is_explicit or not damping.any() else damping
        # MJX's own derivative leaves out the force-velocity curve of muscles, and misses that a
        # force at the end of its range has no slope.
        velocity, arms = data._impl.actuator_velocity, data._impl.actuator_moment
        _, slope = jax.jvp(
            lambda speed: self._at_speed(data, speed).actuator_force,
            (velocity,),
            (jnp.ones_like(velocity),),
        )
        viscous = -(arms.T * slope) @ arms
        if host.tendon_damping.any():
            viscous += (data._impl.ten_J.T * host.tendon_damping) @ data._impl.ten_J
        return damping + self._stored * viscous

    def _rk4(self, data: mjx.Data, loads: Loads) -> mjx.Data:
        model = self._model

        def stage(
            carry: tuple[Rates, Rates], times: tuple[jax.Array, jax.Array]
        ) -> tuple[tuple[Rates, Rates], jax.Array]:
            (before, mean), (reach, weight) = carry, times

            def moved(kinds: np.ndarray, qpos: jax.Array, qvel: jax.Array) -> jax.Array:
                return _integrate_pos(kinds, qpos, qvel, reach)

            trial = data.replace(
                qpos=scan.flat(model, moved, "jqv", "q", model.jnt_type, data.qpos, before.qvel),
                qvel=data.qvel + reach * before.qacc,
                act=data.act + reach * before.act_dot,
                qacc_warmstart=before.qacc,
            )
            trial = self._forward(trial, loads)[0]
            rates = Rates(trial.qvel, trial.qacc, trial.act_dot)
            mean = jax.tree.map(lambda total, rate: total + weight * rate, mean, rates)
            return (rates, mean), trial.actuator_length

        first = Rates(data.qvel, data.qacc_warmstart, jnp.zeros_like(data.act))
        start = first, jax.tree.map(jnp.zeros_like, first)
        times = model.opt.timestep * RK4_REACH, RK4_WEIGHTS
        (last, mean), lengths = jax.lax.scan(stage, start, times)
        data = data.replace(qacc=last.qacc, actuator_length=lengths[-1])
        return _advance(model, data, mean.act_dot, mean.qacc, mean.qvel)
