"""Actuator forces and activation dynamics, after MuJoCo's muscle model.

Each tuple of parameters holds arrays over the actuators, and its methods work on one row of them.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.bodies.effort import is_muscle
from mjx_envs.physics.fused.algebra import Array, clip, take
from mjx_envs.physics.simd import each

# Stands in for the parameters of actuators that are not muscles, to keep unused branches finite.
NEUTRAL_MUSCLE = (0.75, 1.05, 0.0, 0.0, 0.5, 1.6, 1.5, 1.3, 1.2)


class Actuators:
    """Force is gain × (activation, or control if there is none) + bias."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._ctrl_range = _Range.of(model.actuator_ctrllimited, model.actuator_ctrlrange)
        muscle_gain = is_muscle(model)
        muscle_bias = model.actuator_biastype == int(mujoco.mjtBias.mjBIAS_MUSCLE)
        affine_bias = model.actuator_biastype == int(mujoco.mjtBias.mjBIAS_AFFINE)
        self._law = _Law(
            active=_Muscle.of(model, muscle_gain, model.actuator_gainprm),
            passive=_Muscle.of(model, muscle_bias, model.actuator_biasprm),
            fixed_gain=model.actuator_gainprm[:, 0] * ~muscle_gain,
            affine_bias=model.actuator_biasprm[:, :3] * affine_bias[:, None],
            bounds=_Range.of(model.actuator_forcelimited, model.actuator_forcerange),
        )

        stateful = model.actuator_actnum > 0
        self._stateful = np.flatnonzero(stateful)
        self._drive = np.where(stateful, model.actuator_actadr, model.na + np.arange(model.nu))
        self._act_range = _Range.of(
            model.actuator_actlimited[stateful], model.actuator_actrange[stateful]
        )
        rise, fall, smoothing = model.actuator_dynprm[stateful, :3].T
        self._activation = _Activation(
            is_filter=1.0 * (model.actuator_dyntype[stateful] == int(mujoco.mjtDyn.mjDYN_FILTER)),
            rise_time=_positive(rise),
            fall_time=_positive(fall),
            sharpness=(smoothing >= mujoco.mjMINVAL) / _positive(smoothing),
            ctrl_range=_Range(*(bound[stateful] for bound in self._ctrl_range)),
        )

    def force(
        self,
        length: jax.Array,
        velocity: jax.Array,
        act: jax.Array,
        ctrl: jax.Array,
        strength: jax.Array,
    ) -> tuple[jax.Array, jax.Array]:
        """The forces, and their slopes against velocity."""
        drive = act
        if len(act) < len(ctrl):
            drive = take(jnp.append(act, self._ctrl_range.clip(ctrl)), self._drive)
        return each(_Law.force_and_slope, self._law, length, velocity, drive, strength)

    def act_rate(self, act: jax.Array, ctrl: jax.Array) -> jax.Array:
        if len(act) < len(ctrl):
            ctrl = take(ctrl, self._stateful)
        return each(_Activation.rate, self._activation, act, ctrl)

    def clip_act(self, act: jax.Array) -> jax.Array:
        return self._act_range.clip(act) if np.isfinite(self._act_range).any() else act


class _Range(NamedTuple):
    low: Array
    high: Array

    @classmethod
    def of(cls, limited: np.ndarray, bounds: np.ndarray) -> "_Range":
        return cls(*np.where(limited[:, None], bounds, (-np.inf, np.inf)).T)

    def clip(self, x: jax.Array) -> jax.Array:
        return clip(x, self.low, self.high)


class _Muscle(NamedTuple):
    """The force-length and force-velocity curves. Other actuators have a peak force of zero."""

    peak: Array
    optimum: Array
    # Lengths are measured from the optimum, in halves of the active range on that side.
    per_shortening: Array
    per_stretch: Array
    per_speed: Array
    passive_peak: Array
    spare: Array  # the share of its peak that lengthening can add
    per_spare: Array

    @classmethod
    def of(cls, model: mujoco.MjModel, chosen: np.ndarray, parameters: np.ndarray) -> "_Muscle":
        parameters = np.where(chosen[:, None], parameters[:, :9], NEUTRAL_MUSCLE)
        low, high, peak, scale, lmin, lmax, vmax, fpmax, fvmax = parameters.T
        shortest, longest = np.where(chosen[:, None], model.actuator_lengthrange, (0, 1)).T
        peak = np.where(peak < 0, scale / _positive(model.actuator_acc0), peak)
        fibre = _positive((longest - shortest) / _positive(high - low))
        return cls(
            peak=peak,
            optimum=shortest + (1 - low) * fibre,
            per_shortening=-2 / _positive(fibre * (1 - lmin)),
            per_stretch=2 / _positive(fibre * (lmax - 1)),
            per_speed=1 / _positive(fibre * vmax),
            passive_peak=peak * fpmax,
            spare=fvmax - 1,
            per_spare=1 / _positive(fvmax - 1),
        )

    def active_force(self, length: jax.Array, velocity: jax.Array) -> jax.Array:
        stretch = length - self.optimum
        x = stretch * jnp.where(stretch < 0, self.per_shortening, self.per_stretch)
        by_length = jnp.where(x < 1, 1 - x * x / 2, _ramp(2 - x) ** 2 / 2)
        speed = velocity * self.per_speed
        lengthening = 1 + self.spare - _ramp(self.spare - speed) ** 2 * self.per_spare
        return self.peak * by_length * jnp.where(speed <= 0, _ramp(speed + 1) ** 2, lengthening)

    def passive_force(self, length: jax.Array) -> jax.Array:
        x = _ramp(length - self.optimum) * self.per_stretch
        return jnp.where(x < 1, x * x / 2, x - 0.5) * self.passive_peak


class _Law(NamedTuple):
    active: _Muscle
    passive: _Muscle
    fixed_gain: Array
    affine_bias: Array
    bounds: _Range

    @jax.jit
    def force_and_slope(
        self, length: jax.Array, velocity: jax.Array, drive: jax.Array, strength: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        def force(velocity: jax.Array) -> jax.Array:
            gain = self.fixed_gain - self.active.active_force(length, velocity)
            constant, by_length, by_velocity = self.affine_bias
            bias = constant + by_length * length + by_velocity * velocity
            # A weak muscle keeps its passive force.
            passive = self.passive.passive_force(length)
            return self.bounds.clip(strength * (gain * drive + bias) - passive)

        return jax.jvp(force, (velocity,), (jnp.ones_like(velocity),))


class _Activation(NamedTuple):
    is_filter: Array
    rise_time: Array
    fall_time: Array
    sharpness: Array  # of a smooth change from falling to rising, or zero for a sudden one
    ctrl_range: _Range

    @jax.jit
    def rate(self, act: jax.Array, ctrl: jax.Array) -> jax.Array:
        ctrl = self.ctrl_range.clip(ctrl)
        excess = clip(ctrl, 0, 1) - act
        slowing = 0.5 + 1.5 * clip(act, 0, 1)
        rise_time, fall_time = self.rise_time * slowing, self.fall_time / slowing
        x = clip(excess * self.sharpness + 0.5, 0, 1)
        smooth = fall_time + (rise_time - fall_time) * x**3 * (3 * x * (2 * x - 5) + 10)
        time = jnp.where(self.sharpness > 0, smooth, jnp.where(excess > 0, rise_time, fall_time))
        is_filter = self.is_filter > 0
        return jnp.where(is_filter, ctrl - act, excess) / jnp.where(is_filter, self.rise_time, time)


def _ramp(x: Array) -> jax.Array:
    return jnp.where(x < 0, 0, x)


def _positive(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, mujoco.mjMINVAL)
