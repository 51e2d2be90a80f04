"""Plays a run's best controller in MuJoCo's viewer, and follows the run while it trains."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import mujoco

from mjx_envs.core.errors import MotorloopError
from motorloop.builders.compilation import cache_on_disk
from motorloop.evaluation.tracking import Outcome, TrackingEvaluator, worst_errors
from motorloop.reports.posing import aim, draw_targets, pose, sound_rows, to_draw, upright
from motorloop.runs.opening import OpenedRun

FRAME_SECONDS = 1 / 30


class Follower:
    """The run's trials in turn, without end, each from the best checkpoint so far."""

    def __init__(self, folder: Path, say: Callable[[str], None]):
        run = OpenedRun(folder, stepping=True)
        self.setup, self.say, self.checkpoints = run.setup, say, run.checkpoints
        self.evaluator = TrackingEvaluator(run.task)
        self._take(run.params, run.step)

    def _take(self, params: object, step: int) -> None:
        self.params, self.step, self.outcomes = params, step, self.evaluator(params)
        self.say(f"Showing step {step:,}: error {worst_errors(self.outcomes)['rmse_mm']:.2f} mm")

    def __iter__(self) -> Iterator[Outcome]:
        while True:
            for index in range(len(self.outcomes)):
                if (step := self.checkpoints.best.step) not in (None, self.step):
                    # Training may replace it while it is read; there is a newer one next time.
                    with suppress(MotorloopError):
                        self._take(self.checkpoints.best_policy(self.params), step or 0)
                yield self.outcomes[index]


def _require_window() -> None:
    try:
        import glfw
        import mujoco.viewer

        with warnings.catch_warnings(action="ignore"):
            started = glfw.init()
    except ImportError:
        started = False
    if not started:
        raise MotorloopError(
            "the viewer needs a screen and OpenGL (on Debian or Ubuntu: apt install libgl1 "
            "libgl1-mesa-dri). Without a screen, use --video or `motorloop report`."
        )
    if sys.platform == "darwin" and mujoco.viewer._MJPYTHON is None:
        raise MotorloopError("on macOS the viewer needs: mjpython -m motorloop evaluate RUN --view")


def view(folder: Path, say: Callable[[str], None]) -> None:
    """Returns when the window is closed."""
    _require_window()
    cache_on_disk()
    follower = Follower(folder, say)
    model, playback = upright(follower.setup.model), follower.setup.playback
    data, period = mujoco.MjData(model), playback.repeat * playback.timestep
    with mujoco.viewer.launch_passive(
        model, data, show_left_ui=False, show_right_ui=False
    ) as window:
        with window.lock():
            radius = aim(window.cam, model, [to_draw(model, o.arrays) for o in follower.outcomes])
        for outcome in follower:
            began, rollout = time.monotonic(), to_draw(model, outcome.arrays)
            while (row := int((time.monotonic() - began) / period)) < max(1, sound_rows(rollout)):
                if not window.is_running():
                    return
                with window.lock():
                    pose(model, data, rollout, row)
                    window.user_scn.ngeom = 0
                    draw_targets(window.user_scn, rollout["target"][row], radius)
                window.sync()
                time.sleep(FRAME_SECONDS)
