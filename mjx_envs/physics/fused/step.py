"""The step and the read-outs over a batch of environments."""

from collections.abc import Mapping, Sequence

import jax
import jax.numpy as jnp
import mujoco
from jax.typing import ArrayLike

from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.bodies.points import Point
from mjx_envs.bodies.prescribed_joints import with_heavy_joints
from mjx_envs.core.errors import MotorloopError
from mjx_envs.physics.base import JOINTS, Loads, PhysicsState, Readout
from mjx_envs.physics.fused.acceptance import declined
from mjx_envs.physics.fused.equations import Equations, Inputs, State
from mjx_envs.physics.fused.integrator import Integrator
from mjx_envs.physics.fused.opensim_equations import OpenSimEquations
from mjx_envs.physics.simd import Batched


class FusedPhysics:
    """MuJoCo's step for the models that `declined` has nothing against, and one for OpenSim's.

    Both methods take factors on the model's own values, which may differ between environments:
    `strength` [envs, nu] on each actuator's active force, `mass` [envs, nbody] on each body's mass
    and inertia, and `damping` [envs, nv] on the joints' damping. Each is broadcast to that shape.
    Strength is always an argument of the compiled code, so training and evaluation share that.
    """

    name = "fused"
    differentiable = True
    cpu_options: Mapping[str, str] = {}

    def __init__(self, model: mujoco.MjModel, points: Sequence[Point]) -> None:
        if reasons := declined(model):
            raise MotorloopError(f"the fused back end cannot run this model: {'; '.join(reasons)}")
        model = with_heavy_joints(model)
        self._sizes = {"strength": model.nu, "mass": model.nbody, "damping": model.nv}
        equations: Equations | OpenSimEquations
        if anatomy := anatomy_of(model):
            equations = OpenSimEquations(model, anatomy, points)
            self._advance = Batched(equations.step)
        else:
            equations = Equations(model, points)
            self._advance = Batched(Integrator(model, equations).step)
        self._has_contacts, self._warm_starts = equations.has_contacts, equations.warm_starts
        # Apart, so that a caller pays only for the read-outs that it uses.
        self._points = Batched(equations.points)
        self._muscles = Batched(equations.muscles)
        self._contact_forces = Batched(equations.contact_forces)

    def step(
        self,
        state: PhysicsState,
        ctrl: jax.Array,
        substeps: int,
        loads: Loads | None = None,
        *,
        strength: ArrayLike = 1.0,
        mass: ArrayLike | None = None,
        damping: ArrayLike | None = None,
    ) -> PhysicsState:
        """Hold `ctrl` for `substeps` steps; give the state after each, [substeps, envs, ...]."""
        inputs = self._inputs(ctrl, loads, strength=strength, mass=mass, damping=damping)

        def advance(now: State, _: None) -> tuple[State, State]:
            after = self._advance(now, inputs)
            after = after._replace(warmstart=jax.lax.stop_gradient(after.warmstart))
            return after, after

        if substeps == 1:
            path = jax.tree.map(lambda x: x[None], advance(self._state(state), None)[1])
        else:
            _, path = jax.lax.scan(advance, self._state(state), length=substeps)
        warmstart = jnp.zeros_like(path.qvel) if path.warmstart is None else path.warmstart
        return PhysicsState(*(x.astype(state.qpos.dtype) for x in (*path[:3], warmstart)))

    def read(
        self,
        state: PhysicsState,
        ctrl: jax.Array,
        loads: Loads | None = None,
        *,
        strength: ArrayLike = 1.0,
        mass: ArrayLike | None = None,
        damping: ArrayLike | None = None,
    ) -> Readout:
        """Read-outs at `state`. `ctrl` matters only to actuators that have no activation.

        `loads`, `mass` and `damping` matter only to the contact forces.
        """
        now = self._state(state)
        inputs = self._inputs(ctrl, loads, strength=strength, mass=mass, damping=damping)
        position, velocity = self._points(now.qpos, now.qvel)
        driving = Inputs(ctrl, {}, inputs.strength, None, None)
        muscles = self._muscles(now._replace(warmstart=None), driving)
        touches = self._has_contacts
        contact = self._contact_forces(now, inputs) if touches else jnp.zeros_like(position)
        readout = Readout(position, velocity, contact_force=contact, **muscles)
        return jax.tree.map(lambda x: x.astype(state.qpos.dtype), readout)

    def _state(self, state: PhysicsState) -> State:
        qpos, qvel, act, warmstart = (jnp.asarray(x, jnp.result_type(float)) for x in state)
        warm = self._warm_starts
        return State(qpos, qvel, act, jax.lax.stop_gradient(warmstart) if warm else None)

    def _inputs(
        self, ctrl: jax.Array, loads: Loads | None, strength: ArrayLike, **factors: ArrayLike | None
    ) -> Inputs:
        def spread(values: ArrayLike, size: int) -> jax.Array:
            return jnp.broadcast_to(values, (len(ctrl), size))

        nv = self._sizes["damping"]
        return Inputs(
            ctrl,
            {on: spread(load, nv if on == JOINTS else 6) for on, load in (loads or {}).items()},
            spread(strength, self._sizes["strength"]),
            **{k: None if v is None else spread(v, self._sizes[k]) for k, v in factors.items()},
        )
