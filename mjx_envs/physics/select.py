"""Chooses the back end for a model and a device, and says why."""

from collections.abc import Sequence

import jax
import mujoco

from mjx_envs.bodies.points import Point
from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.physics.base import Physics

BACKENDS = ("auto", "mjx", "fused", "mujoco", "warp")
LISTED_REASONS = 5
_USE_SAC = "Train with learner.name=sac, which needs no gradients of the physics."


def make_physics(
    model: mujoco.MjModel, points: Sequence[Point], backend: str, *, need_gradients: bool = False
) -> tuple[Physics, str]:
    """The physics, and a sentence that says which back end runs and why."""
    if backend not in BACKENDS:
        raise MotorloopError(unknown_name("physics.backend", backend, BACKENDS))
    if backend == "auto":
        backend, reason = _choose(model, need_gradients)
    else:
        reason = "set by physics.backend"
        if backend == "fused" and (declined := _declined_by_fused(model)):
            raise MotorloopError(
                f"physics.backend=fused cannot run this model; it declines: {declined}. "
                + (_USE_SAC if need_gradients else "Use physics.backend=auto, mujoco or mjx.")
            )
    physics = _build(backend, model, points)
    if need_gradients and not physics.differentiable:
        declined = _declined_by_fused(model)
        raise MotorloopError(
            f"physics.backend={backend} cannot differentiate this model. "
            + (
                f"Nor can fused, which declines: {declined}. {_USE_SAC}"
                if declined
                else "Use physics.backend=fused, or learner.name=sac."
            )
        )
    return physics, f"{backend} ({reason})"


def _choose(model: mujoco.MjModel, need_gradients: bool) -> tuple[str, str]:
    device = jax.default_backend()
    if device != "cpu" and not need_gradients:
        return "mjx", f"the default on a {device.upper()}"
    declined = _declined_by_fused(model)
    if not declined:
        return "fused", "it gives gradients" if need_gradients else "the fastest on a CPU"
    if need_gradients:
        raise MotorloopError(
            f"no back end can differentiate this model: fused declines: {declined}. {_USE_SAC}"
        )
    return "mujoco", f"fused declines: {declined}"


def _declined_by_fused(model: mujoco.MjModel) -> str:
    from mjx_envs.physics.fused import declined

    reasons = declined(model)
    more = [f"and {len(reasons) - LISTED_REASONS} more"] * (len(reasons) > LISTED_REASONS)
    return "; ".join([*reasons[:LISTED_REASONS], *more])


def _build(backend: str, model: mujoco.MjModel, points: Sequence[Point]) -> Physics:
    # Imported late: MJX alone takes seconds to import.
    if backend == "fused":
        from mjx_envs.physics.fused import FusedPhysics

        return FusedPhysics(model, points)
    if backend == "mujoco":
        from mjx_envs.physics.c_engine import CEnginePhysics

        return CEnginePhysics(model, points)
    if backend == "warp":
        from mjx_envs.physics.warp import WarpPhysics

        return WarpPhysics(model, points)
    from mjx_envs.physics.mjx import MjxPhysics

    return MjxPhysics(model, points)
