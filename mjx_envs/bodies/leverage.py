"""Which combinations of commands move the markers.

Of a limb's dozens of commands, most combinations only stiffen it. A critic that must find the
few that matter from noisy returns learns slowly, so it is shown commands with those stretched.
"""

from collections.abc import Sequence

import mujoco
import numpy as np

from mjx_envs.bodies.points import Point
from mjx_envs.bodies.prescribed_joints import with_heavy_joints

FLOOR, STRETCH = 0.3, 4.0


def marker_accelerations(
    model: mujoco.MjModel, markers: Sequence[Point], qpos: np.ndarray
) -> np.ndarray:
    """[nu, 3 × markers]: what each actuator adds at full command, with the body at rest."""
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_forward(model, data)
    resting = data.qacc.copy()
    jacobians = np.zeros((len(markers), 3, model.nv))
    for jacobian, (body, offset) in zip(jacobians, markers, strict=True):
        place = data.xpos[body] + data.xmat[body].reshape(3, 3) @ offset
        mujoco.mj_jac(model, data, jacobian, None, place, body)
    added = np.zeros((model.nu, model.nv))
    for actuator, (first, count) in enumerate(
        zip(model.actuator_actadr, model.actuator_actnum, strict=True)
    ):
        data.ctrl[:], data.act[:] = 0, 0
        data.ctrl[actuator], data.act[first : first + count] = 1, 1
        mujoco.mj_fwdActuation(model, data)
        mujoco.mj_fwdAcceleration(model, data)
        mujoco.mj_fwdConstraint(model, data)
        added[actuator] = data.qacc - resting
    return added @ jacobians.reshape(-1, model.nv).T


def leverage(model: mujoco.MjModel, markers: Sequence[Point], poses: np.ndarray) -> np.ndarray:
    """A [nu, nu] matrix that stretches each direction by how much it moves the markers."""
    model = with_heavy_joints(model)
    effects = np.hstack([marker_accelerations(model, markers, qpos) for qpos in poses])
    directions, strengths, _ = np.linalg.svd(effects, full_matrices=False)
    share = np.sqrt(strengths / max(strengths[0], np.finfo(float).tiny))
    return (FLOOR * np.eye(model.nu) + STRETCH * (directions * share) @ directions.T).astype(
        np.float32
    )
