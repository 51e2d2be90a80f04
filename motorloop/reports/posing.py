"""Puts a row of a rollout into MuJoCo, and draws its targets."""

from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

Rollout = Mapping[str, np.ndarray]
TARGET_COLOUR = np.array([1.0, 0.75, 0.1, 0.7], np.float32)
TARGET_SHARE = 0.035  # of the limb's size


def pose(model: mujoco.MjModel, data: mujoco.MjData, rollout: Rollout, row: int) -> None:
    """With the activations, by which MuJoCo shades muscles that have no colour of their own."""
    data.qpos, data.ctrl = rollout["qpos"][row], rollout["ctrl"][row]
    has_state = model.actuator_actadr >= 0
    data.act[model.actuator_actadr[has_state]] = rollout["activation"][row, has_state]
    mujoco.mj_fwdPosition(model, data)


def sound_rows(rollout: Rollout) -> int:
    """How many rows there are before the simulation diverged, if it did."""
    return int(np.cumprod(np.isfinite(np.hstack([rollout["qpos"], rollout["ctrl"]])).all(1)).sum())


def limb_bounds(model: mujoco.MjModel, rollouts: Sequence[Rollout]) -> tuple[np.ndarray, float]:
    """The centre and diameter of the joints and the targets."""
    data = mujoco.MjData(model)
    pose(model, data, rollouts[0], 0)
    targets = [rollout["target"].reshape(-1, 3) for rollout in rollouts]
    points = np.vstack([data.xanchor, *targets])
    low, high = np.nanmin(points, 0), np.nanmax(points, 0)
    return (low + high) / 2, float(np.linalg.norm(high - low))


def flattest_axis(rollouts: Sequence[Rollout]) -> int:
    """The world axis along which the targets move least, which is the one to look along."""
    targets = np.concatenate([rollout["target"] for rollout in rollouts])
    return int(np.ma.masked_invalid(targets).var(0).sum(0).argmin())


def aim(camera: mujoco.MjvCamera, model: mujoco.MjModel, rollouts: Sequence[Rollout]) -> float:
    """Returns the radius to draw targets with."""
    camera.lookat, size = limb_bounds(model, rollouts)
    camera.distance = 1.8 * size
    camera.azimuth, camera.elevation = ((180, -10), (90, -10), (90, -89))[flattest_axis(rollouts)]
    return TARGET_SHARE * size


def draw_targets(scene: mujoco.MjvScene, targets: np.ndarray, radius: float) -> None:
    for target in targets[np.isfinite(targets).all(-1)].astype(float):
        sphere, size = mujoco.mjtGeom.mjGEOM_SPHERE, np.full(3, radius)
        geom = scene.geoms[scene.ngeom]
        mujoco.mjv_initGeom(geom, sphere, size, target, np.eye(3).ravel(), TARGET_COLOUR)
        scene.ngeom += 1
