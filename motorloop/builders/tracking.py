"""Following movements with a MuJoCo body."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import jax

from agents.networks.controller import Controller
from mjx_envs.core.env import Env
from mjx_envs.physics.base import Physics
from mjx_envs.physics.select import make_physics
from mjx_envs.senses.noise import with_noise
from mjx_envs.tasks.tracking.env import TrackingTask, tracking_spec
from mjx_envs.tasks.tracking.setup import to_ctrl
from motorloop.builders.prepared import PreparedTask, prepare
from motorloop.builders.stored import load_inputs, save_inputs
from motorloop.builders.task import Engine
from motorloop.config.schema import Config
from motorloop.evaluation.tracking import Evaluator
from motorloop.training.inheritance import with_start


def choose_physics(config: Config, inputs: PreparedTask) -> tuple[Physics, str]:
    """The physics, and a sentence on which back end it is and why."""
    return make_physics(
        inputs.setup.model,
        inputs.setup.body_index.points,
        config.physics.backend,
        need_gradients=config.learner.needs_gradients,
    )


def make_task(config: Config, inputs: PreparedTask) -> TrackingTask:
    physics, _ = choose_physics(config, inputs)
    return TrackingTask(inputs.setup, inputs.calibration, physics, config.task)


class TrackingProblem:
    def __init__(self, config: Config, stored: Path | None, say: Callable[[str], None]):
        self.config = config
        self.inputs = (
            load_inputs(config, stored) if stored else with_start(config, prepare(config, say))
        )
        self.start = self.inputs.start
        self.spec = tracking_spec(self.inputs.setup, self.inputs.calibration, config.task)

    @cached_property
    def _physics(self) -> tuple[Physics, str]:
        """Made late: a trained policy runs without its back end."""
        return choose_physics(self.config, self.inputs)

    @property
    def engine(self) -> Engine:
        physics, reason = self._physics
        return Engine(physics.name, reason, physics.cpu_options, physics.name in ("mujoco", "warp"))

    def task(self, config: Config) -> TrackingTask:
        inputs = self.inputs
        return TrackingTask(inputs.setup, inputs.calibration, self._physics[0], config.task)

    def env(self, config: Config) -> Env:
        return with_noise(self.task(config), self.inputs.setup, config.task)

    def evaluator(self, actor: Controller) -> Evaluator:
        return Evaluator(self.task(self.config), actor)

    def to_ctrl(self, action: jax.Array) -> jax.Array:
        return to_ctrl(action, self.inputs.setup.ctrl_range)

    def save(self, folder: Path) -> None:
        save_inputs(self.inputs, folder)
