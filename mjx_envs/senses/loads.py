"""The sense of measured loads."""

from typing import TYPE_CHECKING, Any

from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.moment import Moment
from mjx_envs.senses.points import with_axes
from mjx_envs.senses.sense import Reading

if TYPE_CHECKING:
    from mjx_envs.senses.body_index import BodyIndex


class Load(Reading):
    """The force on each loaded body, and the torque about its centre of mass, in world axes."""

    modality = "proprioception"

    def names(self, body: "BodyIndex") -> list[str]:
        if not body.wrenches.loads:
            raise MotorloopError("sense 'load' needs data.loads")
        loaded = dict.fromkeys(load.body for load in body.wrenches.loads)
        return with_axes([f"{name}.{part}" for name in loaded for part in ("force", "torque")])

    def read(self, moment: Moment) -> Any:
        import jax.numpy as jnp

        from mjx_envs.physics.forces import summed

        wrenches = self.body.wrenches
        each = wrenches(moment.point, moment.reference.loads)
        return jnp.concatenate(list(summed(zip(wrenches.bodies, each, strict=True)).values()))
