"""A config's task, built: its environment, its policy, and the job that its learner is given."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from agents.core.policy import Acting
from agents.core.trees import from_named
from agents.learners.learner import Job
from agents.terms.loss import Loss
from mjx_envs.core.env import Env
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.part import calling, require
from mjx_envs.physics.select import make_physics
from mjx_envs.tasks.tracking.rig import Rig, trials_of
from motorloop.builders.prepared import PreparedTask
from motorloop.builders.stored import save_inputs
from motorloop.config.schema import Config


class Engine(NamedTuple):
    """What steps the environments."""

    name: str
    reason: str
    cpu_options: Mapping[str, str] | None = None  # for XLA
    has_threads: bool = False  # it spreads its own work over the cores


class BuiltTask:
    def __init__(
        self,
        config: Config,
        prepared: PreparedTask | None,
        stored: Path | None = None,
        *,
        physics: tuple[str, bool] | None = None,
        device: str | None = None,
    ):
        """`stored` is a run's folder of inputs.

        `physics` is a back end and whether it needs gradients, in place of the config's.
        `device` is the kind that `auto` chooses for, if not the one at hand.
        """
        self.config, self.prepared, self.stored = config, prepared, stored
        self.rig: Any = None
        self.trials: Any = None
        self.engine = Engine("jax", "the task's own")
        if prepared is not None:
            setup, calibration = prepared.setup, prepared.calibration
            backend, gradients = physics or (config.physics.backend, config.learner.needs_gradients)
            made, why = make_physics(
                setup.model, setup.points, backend, need_gradients=gradients, device=device
            )
            self.engine = Engine(made.name, why, made.cpu_options, made.name in ("mujoco", "warp"))
            self.trials = trials_of(setup, calibration)
            self.rig = Rig(setup, calibration, made, self.trials, config.data)
        elif own := config.task.own_physics():
            self.engine = Engine(own.name, f"{own.name} (the task's own)", own.cpu_options)
        self.env: Env = config.task.build_env(self.rig)
        self.spec = self.env.spec

    def rig_with(self, trials: Any) -> Any:
        """`trials` are `self.trials`, as a compiled program is given them."""
        return self.rig and self.rig._replace(trials=trials)

    @cached_property
    def actor(self) -> Acting:
        return self._policy(self.config)

    @cached_property
    def start(self) -> Any:
        if self.prepared and self.prepared.start:
            return from_named(self.prepared.start, self.actor.param_shapes())
        return self.config.learner.read_start(self.spec, self.stored)

    def job(self, config: Config, trials: Any) -> Job:
        """Traceable: `config` may hold the traced values of a sweep."""
        env, train = config.task.build_env(self.rig_with(trials)), config.train
        is_own = (
            config.learner is self.config.learner and config.controller is self.config.controller
        )
        actor = self.actor if is_own else self._policy(config)
        loss = Loss(config.penalties, actor.controller, env.spec.command_scale)
        return Job(env, train.num_envs, train.max_steps, actor, loss, self.start)

    def check(self) -> list[str]:
        """Refuses what cannot be trained, and gives notices about the rest."""
        config, controller = self.config, self.actor.controller
        if controller is not None:
            controller.check_gradient()
            neurons = self.trials.neurons.values.shape[-1] if config.penalties.neural else 0
            if neurons > controller.units:
                raise MotorloopError(
                    f"penalties.neural ties one unit to each of {neurons} neurons, "
                    f"but controller.units is {controller.units}"
                )
        job = self.job(config, self.trials)
        with calling(config.learner, "check"):
            notices = list(config.learner.check(job) or ())
        return notices + config.task.start_up_notices(self.rig)

    def save(self, folder: Path) -> None:
        """Write what the run needs to stand alone."""
        if self.prepared:
            save_inputs(self.prepared, folder)
        self.config.learner.save_start(self.start, folder)

    def _policy(self, config: Config) -> Acting:
        require(config.learner)
        with calling(config.learner, "build_policy"):
            return config.learner.build_policy(self.spec, config.controller)
