"""Scores of a walk, over all of its rollout up to any fall."""

import numpy as np

from mjx_envs.bodies.metabolism import BASAL
from mjx_envs.bodies.walker import UP
from mjx_envs.senses.body_index import BodyIndex
from motorloop.evaluation.scores import UPRIGHT


def gait_scores(body: BodyIndex, arrays: dict[str, np.ndarray]) -> dict[str, float]:
    walker, fallen = body.walker, arrays["fallen"]
    rows = int(fallen.argmax()) if fallen.any() else len(fallen)
    found = {UPRIGHT: rows * body.period}
    if rows < 2:
        return found
    first, last = walker.along_floor(body.shown.whole_pose(arrays["qpos"][[0, rows - 1]]))
    found["speed"] = speed = float(np.linalg.norm(last - first)) / ((rows - 1) * body.period)
    power = BASAL + float(arrays["metabolic_power"][:rows].sum(1).mean()) / walker.mass
    found["cost_of_transport"] = power / speed if speed else np.nan
    if "target_ground_force" in arrays:
        error = (arrays["ground_force"] - arrays["target_ground_force"])[:rows] @ UP
        found["vertical_force_error"] = float(np.sqrt(np.mean(error**2))) / walker.weight
    return found
