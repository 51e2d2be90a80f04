"""The limb as lines, frame by frame, for the page to draw without OpenGL."""

import math
from typing import Any

import mujoco
import numpy as np

from mjx_envs.tasks.tracking.setup import TrackingSetup
from motorloop.reports.posing import (
    Rollout,
    flattest_axis,
    limb_bounds,
    pose,
    sound_rows,
    to_draw,
    upright,
)

MAX_TRIALS, MAX_FRAMES = 16, 60
MAX_SECONDS = 10.0  # of each trial; so few frames cannot show more
MAX_NUMBERS = 700_000  # about 3 MB of text
# Azimuth and elevation that look along x, y or z.
VIEWS = ((math.pi / 2, 0), (0, 0), (0, math.pi / 2))


class Sketch:
    def __init__(self, setup: TrackingSetup, rollouts: list[Rollout]):
        self.model, self.data = upright(setup.model), mujoco.MjData(setup.model)
        self.marker_bodies = [point.body for point in setup.body_index.marker_points]
        self.centre, self.size = limb_bounds(self.model, rollouts)
        on_tendon = self.model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_TENDON)
        self.muscles = np.flatnonzero(on_tendon)

    def points(self, world: np.ndarray) -> list[int]:
        seen = world.reshape(-1, 3)[np.isfinite(world.reshape(-1, 3)).all(-1)]
        return np.round(1000 * (seen - self.centre) / self.size).astype(int).ravel().tolist()

    def frame(self, rollout: Rollout, row: int) -> dict[str, Any]:
        model, data = self.model, self.data
        pose(model, data, rollout, row)
        moving = np.flatnonzero(model.body_weldid[model.body_parentid])
        bones = [data.xpos[[model.body_parentid[body], body]] for body in moving]
        markers = rollout["marker"][row]
        bones += [
            np.array(pair) for pair in zip(data.xpos[self.marker_bodies], markers, strict=True)
        ]
        tendons = model.actuator_trnid[self.muscles, 0]
        routes = zip(data.ten_wrapadr[tendons], data.ten_wrapnum[tendons], strict=True)
        # A pulley is listed among the points of a tendon, but has no place.
        places = np.where(data.wrap_obj.reshape(-1, 1) == -2, np.nan, data.wrap_xpos.reshape(-1, 3))
        levels = 100 * np.abs(rollout["activation"][row, self.muscles]).clip(0, 1)
        return {
            "bones": list(map(self.points, bones)),
            "muscles": [self.points(places[first : first + count]) for first, count in routes],
            "activation": levels.round().astype(int).tolist(),
            "markers": list(map(self.points, markers)),
            "targets": [point for point in map(self.points, rollout["target"][row]) if point],
        }


def motion(setup: TrackingSetup, rollouts: dict[str, Rollout]) -> dict[str, Any] | None:
    sound = [
        name for name, rollout in rollouts.items() if sound_rows(rollout) == len(rollout["qpos"])
    ]
    if not sound:
        return None
    names = sound[:: -(-len(sound) // MAX_TRIALS)]
    shown = [to_draw(setup.model, rollouts[name]) for name in names]
    sketch, model = Sketch(setup, shown), setup.model
    numbers_per_frame = 6 * (model.nwrap + model.nbody + 2 * len(sketch.marker_bodies))
    frames = np.clip(MAX_NUMBERS // (numbers_per_frame * len(names)), 2, MAX_FRAMES)
    period, trials = setup.playback.repeat * setup.playback.timestep, []
    for name, rollout in zip(names, shown, strict=True):
        scored = np.flatnonzero(rollout["scored"])[: math.ceil(MAX_SECONDS / period)]
        stride = int(-(-len(scored) // frames))
        paths = rollout["target"][scored[::stride]].swapaxes(0, 1)
        trials.append(
            {
                "name": name,
                "start": float(scored[0] * period),
                "period": stride * period,
                "paths": list(map(sketch.points, paths)),
                "frames": [sketch.frame(rollout, row) for row in scored[::stride]],
            }
        )
    return {"view": VIEWS[flattest_axis(shown)], "trials": trials}
