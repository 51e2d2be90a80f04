"""MJX's Warp implementation, behind the same step and read-outs as its JAX one."""

import importlib.util
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import mujoco

from mjx_envs.bodies.points import Point
from mjx_envs.core.errors import MotorloopError
from mjx_envs.physics.base import JOINTS, Loads
from mjx_envs.physics.general import for_reading
from mjx_envs.physics.mjx import MjxEngine, mjx

DEFAULT_CONTACTS = 64  # for each environment, unless the model sets <size nconmax>


class WarpPhysics(MjxEngine):
    """An environment with more contacts or constraints than there is room for comes back as NaN."""

    name = "warp"

    def __init__(self, model: mujoco.MjModel, points: Sequence[Point]) -> None:
        if importlib.util.find_spec("warp") is None:
            raise MotorloopError('physics.backend=warp needs an extra: pip install ".[warp]"')
        import warp

        warp.config.log_level = warp.LOG_WARNING  # it greets, and times kernels, on standard output
        super().__init__(model, points)

    def _prepare(self, model: mujoco.MjModel) -> None:
        self._host_model = model
        self._model = mjx.put_model(model, impl="warp")
        self._reading_model = mjx.put_model(for_reading(model), impl="warp")

    def _blank_data(self, envs: int) -> mjx.Data:
        model = self._host_model
        can_touch = model.npair or model.geom_contype.any()
        contacts = (model.nconmax if model.nconmax > 0 else DEFAULT_CONTACTS) if can_touch else 1
        condim = max(model.geom_condim.max(initial=2), model.pair_dim.max(initial=2))
        rows = 6 * model.neq + model.nv + model.njnt + 2 * model.ntendon
        rows += 2 * (condim - 1) * contacts
        # Warp pools the contacts of all environments, so their number sets the size.
        with jax.ensure_compile_time_eval():
            return mjx.make_data(model, impl="warp", naconmax=envs * contacts, njmax=int(rows))

    def _step(self, data: mjx.Data, loads: Loads) -> mjx.Data:
        from mujoco.mjx.warp import mjwp_types

        for body, load in loads.items():
            if body == JOINTS:
                data = data.replace(qfrc_applied=load)
            else:
                data = data.replace(xfrc_applied=data.xfrc_applied.at[body].set(load))
        data = mjx.step(self._model, data)
        flags = mjwp_types.OverflowType
        dropped = flags.NEFC | flags.NJMAX_NNZ | flags.BROADPHASE | flags.NARROWPHASE | flags.CCD
        return data.replace(qpos=jnp.where(data._impl.overflow & int(dropped), jnp.nan, data.qpos))

    def _forward(self, data: mjx.Data) -> mjx.Data:
        return mjx.forward(self._reading_model, data)
