"""Chooses the back end for a model and a device, and says why."""

import warnings
from collections.abc import Callable, Sequence
from typing import TypeVar

import jax
import mujoco

from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.bodies.points import Point
from mjx_envs.core.errors import MotorloopError, some, unknown_name
from mjx_envs.physics.base import Physics

BACKENDS = ("auto", "mjx", "fused", "mujoco", "warp")
# For a few read-outs: the C engine, which needs no compiling, wherever it takes the model.
PLAINEST = "plainest"
LISTED_REASONS = 5
_USE_SAC = "Train with learner.name=sac, which needs no gradients of the physics."

Built = TypeVar("Built")


def make_physics(
    model: mujoco.MjModel,
    points: Sequence[Point],
    backend: str,
    *,
    need_gradients: bool = False,
    device: str | None = None,
) -> tuple[Physics, str]:
    """The physics, and a sentence that says which back end runs and why.

    `auto` chooses for `device`, which is "cpu", "gpu" or "tpu"; by default, for the one at hand.
    """
    if backend == PLAINEST:
        backend = "fused" if anatomy_of(model) else "mujoco"
    if backend not in BACKENDS:
        raise MotorloopError(unknown_name("physics.backend", backend, BACKENDS))
    if anatomy_of(model) and backend not in ("auto", "fused"):
        raise MotorloopError(
            f"physics.backend={backend} cannot run an OpenSim model, since MuJoCo lacks its "
            "muscles and its splines. Use physics.backend=auto or fused."
        )
    if backend == "auto":
        physics, reason = _fastest(model, points, need_gradients, device or jax.default_backend())
        return physics, f"{physics.name} ({reason})"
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
    return physics, f"{backend} (set by physics.backend)"


def falling_back(
    backend: str, build: Callable[[str], Built], notice: Callable[[Built], str]
) -> Built:
    """What `build` makes on `backend` or, if that refuses, on `auto`, with a warning."""
    try:
        return build(backend)
    except MotorloopError as error:
        if backend == "auto":
            raise
        built = build("auto")
        warnings.warn(f"{error} {notice(built)}", stacklevel=2)
        return built


def _fastest(
    model: mujoco.MjModel, points: Sequence[Point], need_gradients: bool, device: str
) -> tuple[Physics, str]:
    if not (declined := _declined_by_fused(model)):
        reason = "it gives gradients" if need_gradients else "the fastest that takes this model"
        reason = "the only one for OpenSim's models" if anatomy_of(model) else reason
        return _build("fused", model, points), reason
    if need_gradients:
        raise MotorloopError(
            f"no back end can differentiate this model: fused declines: {declined}. {_USE_SAC}"
        )
    reason = f"fused declines: {declined}"
    if device != "cpu":
        try:
            return _build("mjx", model, points), reason
        except MotorloopError as error:
            reason += f"; {error.__cause__}; so the {device.upper()} waits for the CPU at each step"
    return _build("mujoco", model, points), reason


def _declined_by_fused(model: mujoco.MjModel) -> str:
    from mjx_envs.physics.fused import declined

    return some(declined(model), LISTED_REASONS, "; ")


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
