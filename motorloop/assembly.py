"""Wires a config and its inputs into a task and a learner."""

from collections.abc import Callable

from agents.actor import Params
from agents.bptt import Bptt
from agents.learner import Learner
from agents.sac import Sac
from agents.td3 import Ddpg, Td3
from mjx_envs.noise import with_noise
from mjx_envs.physics.select import make_physics
from mjx_envs.tracking import TrackingTask
from motorloop.config.schema import Config
from motorloop.inputs import Inputs

LEARNERS: dict[str, Callable[..., Learner]] = {"sac": Sac, "td3": Td3, "ddpg": Ddpg, "bptt": Bptt}


def make_task(config: Config, inputs: Inputs) -> tuple[TrackingTask, str]:
    """The task, and a sentence on which back end runs it and why."""
    scenario = inputs.scenario
    physics, reason = make_physics(
        scenario.model,
        scenario.anatomy.points,
        config.physics.backend,
        need_gradients=config.learner.needs_gradients,
    )
    return TrackingTask(scenario, inputs.calibration, physics, config.task), reason


def make_learner(config: Config, task: TrackingTask, start: Params | None = None) -> Learner:
    """Cheap and traceable: `config` may hold the traced values of a sweep."""
    task = TrackingTask(task.scenario, task.calibration, task.physics, config.task)
    env = with_noise(task, task.scenario, config.task)
    return LEARNERS[config.learner.name](
        env, config.train.num_envs, config.learner, config.controller, config.penalties, start
    )
