"""MJX, vmapped over environments. Only the minimal state lasts from one step to the next."""

import contextlib
import io
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from importlib.metadata import version

import jax
import mujoco
import numpy as np

from mjx_envs.bodies.points import Point
from mjx_envs.bodies.prescribed_joints import with_heavy_joints
from mjx_envs.core.errors import MotorloopError
from mjx_envs.physics.base import Loads, PhysicsState, Readout
from mjx_envs.physics.general import PointMotion, refuse_hidden_state, without

if version("mujoco-mjx") != mujoco.__version__:
    raise MotorloopError(
        f"mujoco is {mujoco.__version__} but mujoco-mjx is {version('mujoco-mjx')}, and they must "
        f"match: pip install mujoco-mjx=={mujoco.__version__}"
    )

# MJX prints a complaint when the optional Warp is absent.
with contextlib.redirect_stdout(io.StringIO()):
    from mujoco import mjx

    from mjx_envs.physics.mjx_limits import unsupported
    from mjx_envs.physics.mjx_model import drop_idle_contacts, put_model
    from mjx_envs.physics.mjx_step import Stepper

_DISABLE = mujoco.mjtDisableBit


class MjxEngine(ABC):
    """What MJX's two implementations, in JAX and in Warp, share."""

    name: str
    # Reverse mode cannot pass the solver's loop, and is not finite at some poses of real arms.
    differentiable = False
    # By default XLA fuses the whole chain of `mjx.kinematics` into one kernel that repeats its
    # work. That is slow to compile, and under JAX 0.10 a thousand times slower to run.
    cpu_options: Mapping[str, str] = {"xla_cpu_opt_preset": "CPU_OPT_PRESET_FAST_COMPILE"}

    def __init__(self, model: mujoco.MjModel, points: Sequence[Point]) -> None:
        refuse_hidden_state(model)
        self._points = PointMotion(model, points)
        try:
            self._prepare(_without_unused_features(with_heavy_joints(model)))
        except NotImplementedError as error:
            raise MotorloopError(
                f"physics.backend={self.name} cannot run this model: {str(error).rstrip('.')}. "
                "Remove that from the model, or use physics.backend=mujoco."
            ) from error

    def step(
        self, state: PhysicsState, ctrl: jax.Array, substeps: int, loads: Loads | None = None
    ) -> PhysicsState:
        blank = self._blank_data(len(ctrl))

        def advance(state: PhysicsState, ctrl: jax.Array, loads: Loads) -> PhysicsState:
            data = self._step(_filled(blank, state, ctrl), loads)
            return PhysicsState(data.qpos, data.qvel, data.act, data.qacc_warmstart)

        def substep(state: PhysicsState, _: None) -> tuple[PhysicsState, PhysicsState]:
            state = jax.vmap(advance)(state, ctrl, dict(loads or {}))
            return state, state

        # GPUs and TPUs would otherwise round the factors of a product to 10 or 7 bits.
        with jax.default_matmul_precision("highest"):
            return jax.lax.scan(substep, state, length=substeps)[1]

    def read(self, state: PhysicsState, ctrl: jax.Array) -> Readout:
        blank = self._blank_data(len(ctrl))

        def observe(state: PhysicsState, ctrl: jax.Array) -> Readout:
            data = self._forward(_filled(blank, state, ctrl))
            muscles = data.actuator_length, data._impl.actuator_velocity, data.actuator_force
            return Readout(*self._points(data), *muscles, joint_moment=data.qfrc_actuator)

        with jax.default_matmul_precision("highest"):
            return jax.vmap(observe)(state, ctrl)

    @abstractmethod
    def _prepare(self, model: mujoco.MjModel) -> None: ...

    @abstractmethod
    def _blank_data(self, envs: int) -> mjx.Data: ...

    @abstractmethod
    def _step(self, data: mjx.Data, loads: Loads) -> mjx.Data: ...

    @abstractmethod
    def _forward(self, data: mjx.Data) -> mjx.Data: ...


class MjxPhysics(MjxEngine):
    name = "mjx"

    def _prepare(self, model: mujoco.MjModel) -> None:
        drop_idle_contacts(model)
        model = _without_unused_features(model)
        if missing := unsupported(model):
            raise NotImplementedError(f"MJX lacks {'; '.join(missing)}")
        placed, self._blank = put_model(model)
        self._stepper = Stepper(model, placed)
        self.cpu_options = {}  # its poses are not MJX's, and the rest gains from fusing

    def _blank_data(self, envs: int) -> mjx.Data:
        return self._blank

    def _step(self, data: mjx.Data, loads: Loads) -> mjx.Data:
        return self._stepper.step(data, loads)

    def _forward(self, data: mjx.Data) -> mjx.Data:
        return self._stepper.actuated(data)


def _filled(data: mjx.Data, state: PhysicsState, ctrl: jax.Array) -> mjx.Data:
    return data.replace(
        qpos=state.qpos, qvel=state.qvel, act=state.act, qacc_warmstart=state.warmstart, ctrl=ctrl
    )


def _without_unused_features(model: mujoco.MjModel) -> mujoco.MjModel:
    """MJX refuses some sensors and geom pairs even when they are off, so make them harmless."""
    model = without(model, _DISABLE.mjDSBL_SENSOR)
    model.sensor_type[:] = int(mujoco.mjtSensor.mjSENS_CLOCK)
    if model.opt.disableflags & (int(_DISABLE.mjDSBL_CONTACT) | int(_DISABLE.mjDSBL_CONSTRAINT)):
        model.geom_contype[:] = model.geom_conaffinity[:] = 0
        paired = np.union1d(model.pair_geom1, model.pair_geom2)
        model.geom_type[paired] = int(mujoco.mjtGeom.mjGEOM_SPHERE)
    if model.opt.disableflags & int(_DISABLE.mjDSBL_DAMPER):
        model.dof_damping[:] = model.tendon_damping[:] = 0  # or they would still act implicitly
    return model
