"""Films saved rollouts, with no screen."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import mujoco
import numpy as np

from mjx_envs.core.errors import MotorloopError
from mjx_envs.tasks.tracking.setup import TrackingSetup
from motorloop.evaluation.sampling import pick
from motorloop.reports.posing import Rollout, aim, draw_targets, pose, sound_rows, to_draw, upright
from motorloop.runs.rollouts import SavedRollouts

WIDTH, HEIGHT, FRAME_RATE = 640, 480, 25
MAX_SECONDS = 4.0  # of each trial, up to its end
MAX_TRIALS = 30
MAX_GEOMS = 20_000


class Camera:
    """Making one checks that a video can be written."""

    def __init__(self, setup: TrackingSetup):
        if find_spec("imageio_ffmpeg") is None:
            raise MotorloopError('a video needs an extra; in the checkout: pip install ".[video]"')
        self.trials, self.model = pick(setup.trials, MAX_TRIALS), upright(setup.model)
        self.period = setup.playback.repeat * setup.playback.timestep
        self.model.vis.global_.offwidth, self.model.vis.global_.offheight = WIDTH, HEIGHT
        # Both cost software rendering more than all the rest.
        self.model.vis.quality.shadowsize = self.model.vis.quality.offsamples = 0
        headless = sys.platform == "linux" and "MUJOCO_GL" not in os.environ
        try:
            self.gl = import_module("mujoco.egl" if headless else "mujoco").GLContext(WIDTH, HEIGHT)
            self.gl.make_current()
            self.context = mujoco.MjrContext(self.model, mujoco.mjtFontScale.mjFONTSCALE_100)
        except Exception as error:  # each OpenGL binding fails in its own way
            raise MotorloopError(
                f"a video needs OpenGL, which did not start ({error!s:.200}). On Debian or Ubuntu: "
                "apt install libegl1 libgl1 libgl1-mesa-dri. `motorloop report` shows the movement "
                "without it."
            ) from error
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self.context)

    def film(self, folders: Sequence[Path]) -> None:
        """Write `video.mp4` beside the rollouts in each folder, and then let go of OpenGL."""
        from imageio_ffmpeg import write_frames

        for folder in folders:
            saved = SavedRollouts(folder, [trial.name for trial in self.trials])
            rollouts = {name: to_draw(self.model, rollout) for name, rollout in saved.items()}
            path = str((folder / "video.mp4").absolute())
            with closing(write_frames(path, (WIDTH, HEIGHT), fps=FRAME_RATE)) as writer:
                writer.send(None)
                for frame in self._frames(rollouts):
                    writer.send(frame)
        self.context.free()
        self.gl.free()

    def _frames(self, rollouts: Mapping[str, Rollout]) -> Iterator[np.ndarray]:
        model, data, camera = self.model, mujoco.MjData(self.model), mujoco.MjvCamera()
        scene, view = mujoco.MjvScene(model, MAX_GEOMS), mujoco.MjrRect(0, 0, WIDTH, HEIGHT)
        scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        radius, pixels = (
            aim(camera, model, list(rollouts.values())),
            np.empty((HEIGHT, WIDTH, 3), "B"),
        )
        options, everything = mujoco.MjvOption(), mujoco.mjtCatBit.mjCAT_ALL
        font, corner = mujoco.mjtFont.mjFONT_NORMAL, mujoco.mjtGridPos.mjGRID_TOPLEFT
        for name, rollout in rollouts.items():
            end = sound_rows(rollout)
            start = max(int(rollout["scored"].argmax()), end - MAX_SECONDS / self.period)
            for row in np.arange(start, end, 1 / (FRAME_RATE * self.period)).astype(int):
                pose(model, data, rollout, row)
                mujoco.mjv_updateScene(model, data, options, None, camera, everything, scene)
                draw_targets(scene, rollout["target"][row], radius)
                mujoco.mjr_render(view, scene, self.context)
                mujoco.mjr_overlay(
                    font, corner, view, name, f"{row * self.period:.2f} s", self.context
                )
                mujoco.mjr_readPixels(pixels, None, view, self.context)
                yield np.ascontiguousarray(pixels[::-1])
