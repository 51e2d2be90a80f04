"""What the peers share: the shipped task in NumPy on C MuJoCo, and its score."""

import argparse
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import clock
import mujoco
import numpy as np

from motorloop.api.configs import prepare
from motorloop.config.loading import Request
from motorloop.evaluation.scores import rmse_mm

if TYPE_CHECKING:
    from mjx_envs.tasks.tracking.settings import TrackingSettings
    from motorloop.builders.prepared import PreparedTask

CONFIG = "monkey_cycling"
EVALUATION_SECONDS = 4.0
SENSES = ["muscle_length", "muscle_velocity", "difference", "condition"]

# Observations [conditions, 82] to deterministic actions from −1 to 1.
Policy = Callable[[np.ndarray], np.ndarray]


def check_supported(settings: "TrackingSettings", inputs: "PreparedTask") -> None:
    """Numbers follow the config, but a change of form must not quietly become another task."""
    setup = inputs.setup
    senses = [
        sense.model_dump(exclude_defaults=True) | {"name": sense.name} for sense in settings.senses
    ]
    assumptions = {
        "the benchmark's senses": senses == [{"name": name} for name in SENSES],
        "no delay or noise": not (settings.delay or settings.sensory_noise or settings.motor_noise),
        "the kernel reward": settings.reward == "kernels",
        "a fixed error bound": settings.error_bound != "musim",
        "looping conditions in turn": settings.loop and settings.conditions == "round_robin",
        "one marker": len(setup.body_index.markers) == 1,
        "no gaps": not any(np.isnan(c.markers.values).any() for c in setup.movements.conditions),
        "no RK4": setup.model.opt.integrator != mujoco.mjtIntegrator.mjINT_RK4,
    }
    if broken := [name for name, holds in assumptions.items() if not holds]:
        raise SystemExit(f"The peers' copy of {CONFIG} needs: {', '.join(broken)}.")


class Arm:
    """One episode of `TrackingTask` at a time, with no JAX in its steps."""

    def __init__(self, settings: "TrackingSettings", inputs: "PreparedTask"):
        # Imported late, off the clock: these modules load JAX, which a PyTorch peer would not.
        from mjx_envs.physics.general import without
        from mjx_envs.tasks.tracking.observer import OBSERVATION_LIMIT

        self.settings, self.calibration = settings, inputs.calibration
        self.playback, self.ctrl_range = inputs.setup.playback, inputs.setup.ctrl_range
        self.difference_gain = 1 / settings.difference_width
        self.observation_limit = OBSERVATION_LIMIT
        (self.point,) = inputs.setup.body_index.marker_points
        self.model = without(inputs.setup.model, mujoco.mjtDisableBit.mjDSBL_SENSOR)
        self.data = mujoco.MjData(self.model)
        self.begin(0, 0)

    def begin(self, condition: int, phase: int) -> None:
        """Phase 0 is the start of the hold; later ones are spread over the movement."""
        starts = self.calibration.starts
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos = starts.qpos[condition, phase]
        self.data.qvel = starts.qvel[condition, phase]
        self.condition, self.clock = condition, int(starts.clock[condition, phase])
        self.diverged = False
        self._sense()

    def advance(self, action: np.ndarray) -> None:
        model, data, repeat = self.model, self.data, self.settings.action_repeat
        low, high = self.ctrl_range.T
        data.ctrl = low + (np.clip(action, -1, 1) + 1) / 2 * (high - low)
        due = data.time + repeat * model.opt.timestep
        # Sensing has already done the first half of a step.
        mujoco.mj_step2(model, data)
        mujoco.mj_step(model, data, repeat - 1)
        self.clock += repeat
        self._sense()
        # MuJoCo answers divergence by resetting, clock included.
        self.diverged |= abs(data.time - due) > model.opt.timestep / 2

    def observe(self) -> np.ndarray:
        values = np.concatenate(
            [
                self.data.actuator_length,
                self.data.actuator_velocity,
                np.tanh(self.difference_gain * (self.marker - self.target)),
                [self.playback.trials.condition[self.condition]],
            ]
        )
        limit = self.observation_limit
        return self.calibration.obs.apply(values).clip(-limit, limit).astype(np.float32)

    def judge(self) -> tuple[float, bool]:
        """The reward for the last command, and whether the episode has failed."""
        settings = self.settings
        distance = float(np.linalg.norm(self.marker - self.target))
        tracking = np.exp(-distance / np.array(settings.reward_widths)).mean()
        effort = settings.effort_cost * np.mean(self.data.ctrl**2)
        strayed = settings.error_bound is not None and distance > float(settings.error_bound)
        return float(tracking - effort), strayed or self.diverged

    def _sense(self) -> None:
        mujoco.mj_step1(self.model, self.data)
        body, offset = self.point
        self.marker = self.data.xpos[body] + self.data.xmat[body].reshape(3, 3) @ offset
        track = self.playback.markers
        played = max(self.clock - self.playback.hold_steps, 0)
        row, fraction = divmod(played * float(track.samples_per_step[self.condition]), 1)
        rows = np.array([row, row + 1], int) % track.lengths[self.condition]
        before, after = track.values[track.first[self.condition] + rows, 0]
        self.target = before + fraction * (after - before)


def score(policy: Policy, arms: Sequence[Arm], inputs: "PreparedTask") -> np.ndarray:
    """Each condition's `rmse_mm` from the initial pose, with no early end; NaN if it diverged."""
    setup = inputs.setup
    markers, targets = np.zeros((2, len(arms), setup.evaluation_steps, 1, 3))
    for condition, arm in enumerate(arms):
        arm.begin(condition, 0)
    for row in range(setup.evaluation_steps):
        actions = policy(np.stack([arm.observe() for arm in arms]))
        for condition, arm in enumerate(arms):
            if row < setup.scored_rows[condition].stop:
                markers[condition, row] = np.nan if arm.diverged else arm.marker
                targets[condition, row] = arm.target
                arm.advance(actions[condition])
    return np.array(
        [
            rmse_mm(marker[rows], target[rows], setup.movements.recorded_axes)
            for marker, target, rows in zip(markers, targets, setup.scored_rows, strict=True)
        ]
    )


def parse_arguments(description: str | None) -> argparse.Namespace:
    parser = clock.parser(description, goal_mm=2)
    parser.add_argument("--data", required=True, help="a clone of µSim's repository")
    return parser.parse_args()


class Race:
    def __init__(self, arguments: argparse.Namespace, packages: Sequence[str]):
        self._clock = clock.Clock(arguments, packages, EVALUATION_SECONDS)
        with self._clock.stopped():
            import jax

            jax.config.update("jax_enable_compilation_cache", False)
            self.config = Request.read(CONFIG, {"data.root": arguments.data}).resolve(False)
            self.inputs = prepare(self.config, print)
            check_supported(self.config.task, self.inputs)
            self._arms = [self.new_arm() for _ in self.inputs.setup.movements.conditions]

    @property
    def resting_action(self) -> float:
        """Where our own controller starts, from −1 to 1."""
        return 2 * self.config.controller.initial_command - 1

    def new_arm(self) -> Arm:
        return Arm(self.config.task, self.inputs)

    def goes_on(self, step: int, policy: Policy) -> bool:
        """Call this often: it evaluates and logs when due, and says whether to keep training."""

        def worst() -> dict[str, float]:
            errors = score(policy, self._arms, self.inputs)
            training = errors[: self.inputs.setup.playback.training_count]
            return {"rmse_mm": training.max(), "worst_rmse_mm": errors.max()}

        return self._clock.goes_on(step, worst)
