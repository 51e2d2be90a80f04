"""A trained run, opened for use."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from agents.core.learner import Acting
from agents.networks.controller import Params
from mjx_envs.core.errors import MotorloopError
from motorloop.builders.learner import make_actor, make_controller
from motorloop.builders.prepared import PreparedTask
from motorloop.builders.registry import open_problem
from motorloop.builders.stored import load_inputs
from motorloop.builders.task import BuiltTask
from motorloop.config.schema import BaseConfig, Config
from motorloop.runs.checkpoints import Checkpoints
from motorloop.runs.folder import RunFolder


class Policy:
    """The deterministic controller. It takes one observation, or a batch of them."""

    def __init__(self, actor: Acting, params: Params, problem: BuiltTask):
        self._params = jax.device_put(params)
        self._inputs = problem.spec.obs_size
        self._units = actor.state_size

        @jax.jit
        def step(params: Params, obs: jax.Array, hidden: jax.Array) -> tuple[jax.Array, jax.Array]:
            action, _, hidden = actor.act(params, obs, hidden)
            return problem.to_ctrl(action), hidden

        self._step = step

    def initial_state(self) -> np.ndarray:
        return np.zeros(self._units, np.float32)

    def __call__(self, obs: ArrayLike, hidden: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The command and the new hidden state, for `obs` as a rollout stores it."""
        seen, state = np.asarray(obs, np.float32), np.asarray(hidden, np.float32)
        batch = seen.shape[:-1]
        if seen.shape[-1:] != (self._inputs,) or state.shape not in (
            (self._units,),
            (*batch, self._units),
        ):
            raise MotorloopError(
                f"the policy takes obs [..., {self._inputs}] and hidden [..., {self._units}], "
                f"but got shapes {seen.shape} and {state.shape}"
            )
        states = np.broadcast_to(state, (*batch, self._units)).reshape(-1, self._units)
        ctrl, new_states = self._step(self._params, seen.reshape(-1, self._inputs), states)
        return np.array(ctrl).reshape(*batch, -1), np.array(new_states).reshape(*batch, -1)


class Run:
    """Made by `load_run`. `policy` is the best checkpoint, and `step` is when it was reached."""

    def __init__(self, folder: RunFolder):
        config, problem, actor, params, self.step = open_best(folder)
        self.path = folder.path
        self.config: dict[str, Any] = config.model_dump(mode="json")
        self.policy = Policy(actor, params, problem)


def open_best(folder: RunFolder) -> tuple[BaseConfig, BuiltTask, Acting, Params, int]:
    """Of any run: the config, the task, and the best policy with its step."""
    config = folder.read_config()
    problem = open_problem(config, folder.inputs, print)
    actor, checkpoints = make_actor(config, problem.spec), Checkpoints(folder.checkpoints)
    params = checkpoints.best_policy(actor.param_shapes(problem.spec.obs_size))
    return config, problem, actor, params, checkpoints.best.step or 0


def open_run(folder: RunFolder) -> tuple[Config, PreparedTask, Params, int]:
    """Of a tracking run: the config, the stored inputs, and the best policy with its step."""
    config = folder.read_tracking_config()
    inputs = load_inputs(config, folder.inputs)
    actor, obs_size = make_controller(config, inputs), len(inputs.setup.obs_names)
    checkpoints = Checkpoints(folder.checkpoints)
    params = checkpoints.best_policy(actor.param_shapes(obs_size))
    return config, inputs, params, checkpoints.best.step or 0


def load_run(path: str | Path) -> Run:
    """Open a run folder on any device. Needs neither the training state nor the original data."""
    return Run(RunFolder(Path(path)))
