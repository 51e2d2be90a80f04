"""Whether a search's goal can be reached, and whether a camera has the targets in view."""

from collections.abc import Iterator, Sequence

import mujoco
import numpy as np

from mjx_envs.bodies.ik import fit_poses
from mjx_envs.senses.vision.sight import view_of
from mjx_envs.senses.vision.viewpoint import find_viewpoint
from mjx_envs.tasks.exploration_settings import SearchSettings
from mjx_envs.tasks.tracking.motion import Motion
from mjx_envs.tasks.tracking.setup import TrackingSetup
from motorloop.checks.findings import Finding
from motorloop.config.data import CentreOutData
from motorloop.config.schema import Config


def check_targets(
    config: Config, setup: TrackingSetup, motions: Sequence[Motion]
) -> Iterator[Finding]:
    if isinstance(config.task, SearchSettings):
        assert isinstance(config.data, CentreOutData)
        yield _check_goal(config.task, config.data, setup, motions[0].qpos[0])
    elif any(sense.name == "camera" for sense in config.task.senses):
        yield _check_view(config, setup, motions[0].qpos[0])


def _check_goal(
    task: SearchSettings, data: CentreOutData, setup: TrackingSetup, start: np.ndarray
) -> Finding:
    goal = data.center + np.array(task.goal) @ np.array(data.axes)
    points = setup.body_index.marker_points
    miss = fit_poses(setup.model, points, goal[None, None], start=start)[1].item()
    if miss <= task.success_radius:
        return Finding("goal", "ok", "A pose of the model reaches task.goal.")
    message = (
        f"No pose comes nearer than {miss:.3g} m to task.goal={list(task.goal)}, which is in "
        f"metres from data.center; task.success_radius is {task.success_radius}."
    )
    return Finding("goal", "error", message)


def _check_view(config: Config, setup: TrackingSetup, start: np.ndarray) -> Finding:
    """From the first pose, and whatever may stand in the way."""
    model, posed = setup.model, mujoco.MjData(setup.model)
    posed.qpos = start
    mujoco.mj_kinematics(model, posed)
    (body, position, rotation), fovy, orthographic = find_viewpoint(
        model, view_of(model, config.task.camera)
    )
    targets = np.concatenate([c.markers.values for c in setup.movements.conditions])
    targets = targets[np.isfinite(targets).all(-1)]
    on_body = (targets - posed.xpos[body]) @ posed.xmat[body].reshape(3, 3)
    right, up, back = ((on_body - position) @ rotation).T
    half_side = fovy / 2 if orthographic else -back * np.tan(np.radians(fovy) / 2)
    is_seen = (back < 0) & (np.maximum(abs(right), abs(up)) < half_side)
    if is_seen.all():
        return Finding("camera", "ok", "The targets are in the camera's view.")
    message = (
        f"{1 - is_seen.mean():.0%} of the targets' places are outside the camera's view; they lie "
        f"around {targets.mean(0).round(3).tolist()}. Check task.camera."
    )
    return Finding("camera", "warning", message)
