"""Recovers the marker positions between a rollout's rows, by replaying it in C MuJoCo."""

from collections.abc import Mapping

import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.tasks.tracking.motion import is_driven
from mjx_envs.tasks.tracking.setup import TrackingSetup


def replay_markers(
    setup: TrackingSetup, rollout: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, float]:
    """[physics steps, markers, 3], and the furthest that the replay lands from a row, in metres.

    Each command starts from its own row, so rounding never builds up. Diverged rows give NaN.
    """
    model, points, repeat = setup.model, setup.body_index.marker_points, setup.playback.repeat
    if anatomy_of(model) or is_driven(setup):  # MuJoCo alone cannot step it, so lines join the rows
        rows, share = rollout["marker"], np.arange(repeat)[:, None, None] / repeat
        steps = np.diff(rows, axis=0, append=rows[-1:])
        return (rows[:, None] + share * steps[:, None]).reshape(-1, len(points), 3), 0.0
    data = mujoco.MjData(model)
    bodies, offsets = map(np.array, zip(*points, strict=True))

    def markers() -> np.ndarray:
        mujoco.mj_kinematics(model, data)
        turned = data.xmat[bodies].reshape(-1, 3, 3) @ offsets[..., None]
        return data.xpos[bodies] + turned[..., 0]

    rows = np.hstack([rollout["qpos"], rollout["qvel"], rollout["ctrl"]])
    path = np.full((len(rows), repeat + 1, len(points), 3), np.nan)
    for row in np.flatnonzero(np.isfinite(rows).all(1)):
        data.qpos, data.qvel, data.ctrl = (rollout[name][row] for name in ("qpos", "qvel", "ctrl"))
        for step in range(repeat):
            path[row, step] = markers()
            mujoco.mj_step(model, data)
        path[row, repeat] = markers()
    misses = np.linalg.norm(path[:-1, repeat] - rollout["marker"][1:], axis=-1)
    return path[:, :repeat].reshape(-1, len(points), 3), float(np.nanmax(misses, initial=0))
