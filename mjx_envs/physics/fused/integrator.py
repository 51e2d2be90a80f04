"""One environment's step, from its rates of change, as MuJoCo's integrators take it."""

import jax
import jax.numpy as jnp
import mujoco

from mjx_envs.physics.fused.equations import Equations, Inputs, Rates, State

# Each stage's weight in the step, and how far along its rates the next stage looks.
RK4_WEIGHTS, RK4_REACH = (1 / 6, 1 / 3, 1 / 3, 1 / 6), (0.5, 0.5, 1, 0)


class Integrator:
    def __init__(self, model: mujoco.MjModel, equations: Equations) -> None:
        self._equations, self._timestep = equations, float(model.opt.timestep)
        is_rk4 = model.opt.integrator == int(mujoco.mjtIntegrator.mjINT_RK4)
        self.step = self._rk4 if is_rk4 else self._euler

    def _euler(self, state: State, inputs: Inputs) -> State:
        rates, warmstart = self._equations.rates(state, inputs)
        rates = rates._replace(qvel=state.qvel + self._timestep * rates.qacc)
        return self._finished(state._replace(warmstart=warmstart), rates)

    def _rk4(self, state: State, inputs: Inputs) -> State:
        def stage(
            carry: tuple[State, Rates], times: tuple[jax.Array, jax.Array]
        ) -> tuple[tuple[State, Rates], None]:
            (trial, mean), (reach, weight) = carry, times
            rates, warmstart = self._equations.rates(trial, inputs)
            mean = jax.tree.map(lambda total, rate: total + weight * rate, mean, rates)
            return (self._moved(state._replace(warmstart=warmstart), rates, reach), mean), None

        start = state, Rates(*map(jnp.zeros_like, (state.qvel, state.qvel, state.act)))
        times = self._timestep * jnp.array(RK4_REACH), jnp.array(RK4_WEIGHTS)
        (last, mean), _ = jax.lax.scan(stage, start, times)
        return self._finished(state._replace(warmstart=last.warmstart), mean)

    def _finished(self, state: State, rates: Rates) -> State:
        after = self._moved(state, rates, self._timestep)
        return after._replace(act=self._equations.actuators.clip_act(after.act))

    def _moved(self, state: State, rates: Rates, time: jax.Array | float) -> State:
        return state._replace(
            qpos=self._equations.coordinates.moved(state.qpos, time * rates.qvel),
            qvel=state.qvel + time * rates.qacc,
            act=state.act + time * rates.act_rate,
        )
