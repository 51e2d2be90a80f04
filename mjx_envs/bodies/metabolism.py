"""The energy that Hill muscles use, after Bhargava, Pandy and Anderson (2004), J Biomech 37:81.

The constants and options are the defaults of OpenSim's Bhargava2004MuscleMetabolicsProbe.
"""

import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.bodies.curves import Array

BASAL = 1.2  # W for each kg of the body
DENSITY, SPECIFIC_TENSION = 1059.7, 0.25e6  # kg/m³ and N/m²
SLOW_SHARE = 0.5  # of the fibres
# W for each kg of muscle, in slow and in fast fibres.
ACTIVATION_HEAT, MAINTENANCE_HEAT, LEAST_HEAT = (40, 133), (74, 111), 1.0
SHORTENING_HEAT = 0.25  # of the fibres' work


class Metabolism:
    def __init__(self, model: mujoco.MjModel):
        anatomy = anatomy_of(model)
        assert anatomy is not None
        self.muscles, self._hill = anatomy.muscles, anatomy.hill
        self._mass = DENSITY * self._hill.optimum * self._hill.peak / SPECIFIC_TENSION
        # A motor reads any muscle's place, and counts for nothing.
        owns = np.arange(model.nu)[:, None] == self.muscles
        self._places, self._is_muscle = owns.argmax(1), owns.any(1)

    def power(self, command: Array, length: Array, velocity: Array, active_force: Array) -> Array:
        """Watts, from the fibres' state in SI units. All are [moments, nu]."""
        import jax
        import jax.numpy as jnp

        hill, mass = self._hill, self._mass
        command, length, velocity, active_force = (
            x[:, self.muscles] for x in (command, length, velocity, active_force)
        )
        length = length / hill.optimum
        # Slow fibres are recruited first.
        slow = SLOW_SHARE * jnp.sin(np.pi / 2 * command)
        fast = (1 - SLOW_SHARE) * (1 - jnp.cos(np.pi / 2 * command))
        overlap = jnp.where(length < 1, jnp.maximum(length, 0.5), jnp.maximum(3 - 2 * length, 0))
        heat = mass * (ACTIVATION_HEAT[0] * slow + ACTIVATION_HEAT[1] * fast)
        heat += mass * overlap * (MAINTENANCE_HEAT[0] * slow + MAINTENANCE_HEAT[1] * fast)
        passive = hill.peak * jax.vmap(lambda now: hill.passive.at(now)[0])(length)
        passive += hill.peak * hill.damping * velocity / (hill.optimum * hill.speed)
        heat += SHORTENING_HEAT * (active_force + passive) * jnp.maximum(-velocity, 0)
        work = -active_force * velocity
        # Work done on a muscle becomes heat, and never fuel.
        heat = jnp.maximum(jnp.maximum(heat, -work), LEAST_HEAT * mass)
        return (heat + work)[:, self._places] * self._is_muscle
