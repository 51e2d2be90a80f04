"""A trained run, as users hold it."""

import math
from pathlib import Path
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from mjx_envs.core.errors import MotorloopError
from motorloop.runs.opening import OpenedRun


class Policy:
    """A run's deterministic controller. It takes one observation, or a batch of them."""

    def __init__(self, run: OpenedRun):
        self._params = jax.device_put(run.params)
        self._inputs = run.task.spec.obs_size
        self._actor = actor = run.task.actor

        @jax.jit
        def step(params: Any, obs: jax.Array, hidden: jax.Array) -> tuple[jax.Array, jax.Array]:
            action, _, hidden = actor.act(params, obs, hidden)
            return run.task.env.to_ctrl(action), hidden

        self._step = step

    def initial_state(self) -> np.ndarray:
        """The hidden state at the start of an episode, as one vector."""
        return np.array(self._actor.initial_state())

    def __call__(self, obs: ArrayLike, hidden: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The command and the new hidden state, for `obs` as a rollout stores it."""
        seen, state = np.asarray(obs, np.float32), np.asarray(hidden, np.float32)
        batch, size = seen.shape[:-1], self._actor.state_size
        if seen.shape[-1:] != (self._inputs,) or state.shape not in ((size,), (*batch, size)):
            raise MotorloopError(
                f"the policy takes obs [..., {self._inputs}] and hidden [..., {size}], "
                f"but got shapes {seen.shape} and {state.shape}"
            )
        states = np.broadcast_to(state, (*batch, size)).reshape(math.prod(batch), size)
        ctrl, new_states = self._step(self._params, seen.reshape(-1, self._inputs), states)
        return np.array(ctrl).reshape(*batch, -1), np.array(new_states).reshape(*batch, size)


class Run:
    """A trained run, as `load_run` gives it.

    Attributes:
        path: Its folder.
        config: Its whole config, as nested dicts.
        policy: The best checkpoint's `Policy`.
        step: The step of training at which that checkpoint was reached.
        network: The controller's `Network`, or None if the learner has no controller.
        params: That network's trained parameters, as its `step` takes them.
        read_out: The trained weights from its units to the muscles, [units, muscles].
    """

    def __init__(self, run: OpenedRun):
        self.path: Path = run.folder.path
        self.config: dict[str, Any] = run.config.model_dump(mode="json")
        self.policy = Policy(run)
        self.step: int = run.step
        self.network: Any = None
        self.params: Any = None
        self.read_out: Any = None
        if (controller := run.task.actor.controller) is not None:
            params = run.task.actor.controller_params(run.params)
            self.network, self.params = controller.network, params["params"]["network"]
            self.read_out = np.array(controller.read_out(params)[0])
