"""Which combinations of commands move the markers.

Of a limb's dozens of commands, most combinations only stiffen it. A critic that must find the
few that matter from noisy returns learns slowly, so it is shown commands with those stretched.
"""

from collections.abc import Sequence

import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.bodies.effort import moment_arms, settled_forces
from mjx_envs.bodies.kinematics import Linkage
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
    if anatomy_of(model):
        return _through_linkage(model, data, Linkage(model, markers))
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


def _through_linkage(model: mujoco.MjModel, data: mujoco.MjData, linkage: Linkage) -> np.ndarray:
    """For a body whose muscles and couplings MuJoCo cannot compute."""
    qpos = data.qpos.copy()
    idle, full = (settled_forces(model, data, np.full(model.nu, level)) for level in (0.0, 1.0))
    torques = linkage.independent(qpos, (full - idle)[:, None] * moment_arms(model, data))
    freedoms, momenta = linkage.independent(qpos, np.eye(model.nv)).T.copy(), np.zeros(model.nv)
    inertia = []
    for freedom in freedoms:
        mujoco.mj_mulM(model, data, momenta, freedom)
        inertia.append(freedoms @ momenta)
    return (linkage.jacobians(qpos)[0] @ np.linalg.solve(inertia, torques.T)).T


def leverage(model: mujoco.MjModel, markers: Sequence[Point], poses: np.ndarray) -> np.ndarray:
    """A [nu, nu] matrix that stretches each direction by how much it moves the markers."""
    model = with_heavy_joints(model)
    effects = np.hstack([marker_accelerations(model, markers, qpos) for qpos in poses])
    directions, strengths, _ = np.linalg.svd(effects, full_matrices=False)
    share = np.sqrt(strengths / max(strengths[0], np.finfo(float).tiny))
    return (FLOOR * np.eye(model.nu) + STRETCH * (directions * share) @ directions.T).astype(
        np.float32
    )
