"""Actuator forces and activation dynamics, after MuJoCo's muscle model."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.physics.fused.algebra import mix

# Stands in for the parameters of actuators that are not muscles, to keep unused branches finite.
NEUTRAL_MUSCLE = (0.75, 1.05, 0.0, 0.0, 0.5, 1.6, 1.5, 1.3, 1.2)


class Actuators:
    """Force is gain × (activation, or control if there is none) + bias. Arrays are [n, envs]."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._ctrl_range = _Range(model.actuator_ctrllimited, model.actuator_ctrlrange)
        self._force_range = _Range(model.actuator_forcelimited, model.actuator_forcerange)

        muscle_gain = model.actuator_gaintype == int(mujoco.mjtGain.mjGAIN_MUSCLE)
        muscle_bias = model.actuator_biastype == int(mujoco.mjtBias.mjBIAS_MUSCLE)
        affine_bias = model.actuator_biastype == int(mujoco.mjtBias.mjBIAS_AFFINE)
        self._active = _Muscles(model, muscle_gain, model.actuator_gainprm)
        self._passive = _Muscles(model, muscle_bias, model.actuator_biasprm)
        self._fixed_gain = model.actuator_gainprm[:, :1] * ~muscle_gain[:, None]
        self._affine_bias = (model.actuator_biasprm[:, :3] * affine_bias[:, None]).T[..., None]

        stateful = model.actuator_actnum > 0
        self._activated = np.eye(model.nu)[stateful]
        self._stateless = ~stateful[:, None]
        self.act_range = _Range(
            model.actuator_actlimited[stateful], model.actuator_actrange[stateful]
        )
        self._is_filter = model.actuator_dyntype[stateful, None] == int(mujoco.mjtDyn.mjDYN_FILTER)
        rise, fall, smoothing = model.actuator_dynprm[stateful, :3].T[..., None]
        self._rise_time, self._fall_time = _positive(rise), _positive(fall)
        self._is_smooth = smoothing >= mujoco.mjMINVAL
        self._smoothing = np.where(self._is_smooth, smoothing, 1)

    def force(
        self, length: jax.Array, velocity: jax.Array, act: jax.Array, ctrl: jax.Array
    ) -> jax.Array:
        drive = act
        if self._stateless.any():
            drive = jnp.where(
                self._stateless, self._ctrl_range.clip(ctrl), mix(self._activated.T, act)
            )
        force = jnp.zeros_like(length)
        if self._active.peak.any():
            force -= self._active.active_force(length, velocity) * drive
        if self._passive.peak.any():
            force -= self._passive.passive_force(length)
        if self._fixed_gain.any():
            force += self._fixed_gain * drive
        if self._affine_bias.any():
            constant, by_length, by_velocity = self._affine_bias
            force += constant + by_length * length + by_velocity * velocity
        return self._force_range.clip(force)

    def act_rate(self, act: jax.Array, ctrl: jax.Array) -> jax.Array:
        ctrl = self._ctrl_range.clip(ctrl)
        if self._stateless.any():
            ctrl = mix(self._activated, ctrl)
        excess = _clip(ctrl, 0, 1) - act
        slowing = 0.5 + 1.5 * _clip(act, 0, 1)
        rise_time, fall_time = self._rise_time * slowing, self._fall_time / slowing
        time = jnp.where(excess > 0, rise_time, fall_time)
        if self._is_smooth.any():
            x = _clip(excess / self._smoothing + 0.5, 0, 1)
            rising = x**3 * (3 * x * (2 * x - 5) + 10)
            time = jnp.where(self._is_smooth, fall_time + (rise_time - fall_time) * rising, time)
        if self._is_filter.any():
            excess = jnp.where(self._is_filter, ctrl - act, excess)
            time = jnp.where(self._is_filter, self._rise_time, time)
        return excess / time


class _Muscles:
    """The force-length and force-velocity curves. Other actuators have a peak force of zero."""

    def __init__(self, model: mujoco.MjModel, chosen: np.ndarray, parameters: np.ndarray) -> None:
        parameters = np.where(chosen[:, None], parameters[:, :9], NEUTRAL_MUSCLE)
        low, high, peak, scale, lmin, lmax, vmax, fpmax, fvmax = parameters.T[..., None]
        shortest, longest = np.where(chosen[:, None], model.actuator_lengthrange, (0, 1)).T[
            ..., None
        ]
        self.peak = np.where(peak < 0, scale / _positive(model.actuator_acc0[:, None]), peak)
        fibre = _positive((longest - shortest) / _positive(high - low))
        self._optimum = shortest + (1 - low) * fibre
        # Lengths are measured from the optimum, in halves of the active range on that side.
        self._per_shortening = -2 / _positive(fibre * (1 - lmin))
        self._per_stretch = 2 / _positive(fibre * (lmax - 1))
        self._per_speed = 1 / _positive(fibre * vmax)
        self._passive_peak = self.peak * fpmax
        self._fvmax = fvmax

    def active_force(self, length: jax.Array, velocity: jax.Array) -> jax.Array:
        stretch = length - self._optimum
        x = stretch * jnp.where(stretch < 0, self._per_shortening, self._per_stretch)
        by_length = jnp.where(x < 1, 1 - x * x / 2, _ramp(2 - x) ** 2 / 2)
        speed, spare = velocity * self._per_speed, self._fvmax - 1
        lengthening = self._fvmax - _ramp(spare - speed) ** 2 * (1 / _positive(spare))
        by_velocity = jnp.where(speed <= 0, _ramp(speed + 1) ** 2, lengthening)
        return self.peak * by_length * by_velocity

    def passive_force(self, length: jax.Array) -> jax.Array:
        x = _ramp(length - self._optimum) * self._per_stretch
        return self._passive_peak * jnp.where(x < 1, x * x / 2, x - 0.5)


class _Range:
    def __init__(self, limited: np.ndarray, bounds: np.ndarray) -> None:
        self._any = limited.any()
        self._low, self._high = np.where(limited[:, None], bounds, (-np.inf, np.inf)).T[..., None]

    def clip(self, x: jax.Array) -> jax.Array:
        return _clip(x, self._low, self._high) if self._any else x


def _clip(x: jax.Array, low: np.ndarray | float, high: np.ndarray | float) -> jax.Array:
    """Unlike `jnp.clip`, passes the whole derivative at a bound, where controls often sit."""
    return jnp.where(x < low, low, jnp.where(x > high, high, x))


def _ramp(x: jax.Array) -> jax.Array:
    return jnp.where(x < 0, 0, x)


def _positive(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, mujoco.mjMINVAL)
