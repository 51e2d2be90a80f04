"""Which models the specialised step accepts."""

import mujoco


def declined(model: mujoco.MjModel) -> list[str]:
    """Each feature of `model` that the specialised step lacks; empty if it is accepted."""
    reasons = []
    if (model.jnt_type < int(mujoco.mjtJoint.mjJNT_SLIDE)).any():
        reasons.append("free or ball joints")
    if model.jnt_limited.any():
        reasons.append("joint limits")
    if (model.wrap_type != mujoco.mjtWrap.mjWRAP_SITE).any():
        reasons.append("tendons that are not routed through sites alone")
    if model.opt.integrator != mujoco.mjtIntegrator.mjINT_EULER:
        reasons.append("an integrator other than Euler")
    if model.eq_active0.any():
        reasons.append("active equalities")
    return reasons
