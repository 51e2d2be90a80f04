"""Puts a row of a rollout into MuJoCo, and draws its targets."""

import copy
from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.bodies.shown import Shown

Rollout = Mapping[str, np.ndarray]
TARGET_COLOUR = np.array([1.0, 0.75, 0.1, 0.7], np.float32)
TARGET_SHARE = 0.035  # of the limb's size
Y_TO_Z = np.array([1, 1, 0, 0]) / np.sqrt(2)  # a quarter turn about X


def upright(model: mujoco.MjModel) -> mujoco.MjModel:
    """A copy to draw, with Z up as MuJoCo's cameras need it. OpenSim's world has Y up."""
    model = copy.copy(model)
    if anatomy_of(model):
        bodies = np.flatnonzero(model.body_parentid == 0)[1:]
        for kind, own in (
            ("body", bodies),
            ("geom", np.flatnonzero(model.geom_bodyid == 0)),
            ("site", np.flatnonzero(model.site_bodyid == 0)),
        ):
            places, turns = getattr(model, f"{kind}_pos"), getattr(model, f"{kind}_quat")
            places[own] = _turned(places[own])
            for index in own:
                mujoco.mju_mulQuat(turns[index], Y_TO_Z, turns[index].copy())
    return model


def to_draw(model: mujoco.MjModel, rollout: Rollout) -> Rollout:
    """For an `upright` model, and with every one of its joints."""
    if anatomy_of(model) is None:
        return rollout
    turned = {key: _turned(rollout[key]) for key in ("marker", "target")}
    return {**rollout, **turned, "qpos": Shown(model).whole_pose(rollout["qpos"])}


def _turned(points: np.ndarray) -> np.ndarray:
    return points[..., [0, 2, 1]] * (1, -1, 1)


def pose(model: mujoco.MjModel, data: mujoco.MjData, rollout: Rollout, row: int) -> None:
    """With the activations, by which MuJoCo shades muscles that have no colour of their own."""
    data.qpos, data.ctrl = rollout["qpos"][row], rollout["ctrl"][row]
    has_state = model.actuator_actadr >= 0
    last = model.actuator_actadr + model.actuator_actnum - 1
    data.act[last[has_state]] = rollout["activation"][row, has_state]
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
