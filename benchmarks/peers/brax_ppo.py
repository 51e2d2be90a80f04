"""Brax's PPO on MJX, timed on the monkey's cycling task."""

import contextlib
import functools
import math
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from brax.envs.base import State
from brax.training.agents.ppo import train as ppo
from brax.training.agents.ppo.networks import PPONetworks, make_ppo_networks
from course import Race, parse_arguments

from mjx_envs.core.env import Timestep
from mjx_envs.tasks.tracking.env import TrackingState, TrackingTask
from motorloop.builders.task import BuiltTask

INITIAL_STD = 0.4  # before the tanh
HEAD_GAIN = 0.1  # shrinks the policy's output, so that it starts near the resting command
HIDDEN_LAYERS = (256, 256)
SETTINGS: dict[str, Any] = {
    # 1,024 steps a batch: MJX is slow on a CPU, and a GPU-sized batch would leave few updates.
    "num_envs": 64,
    "unroll_length": 16,
    "batch_size": 16,
    "num_minibatches": 4,
    "num_updates_per_batch": 8,  # reusing a batch costs little beside simulating it
    "discounting": 0.9,  # as ours
    "gae_lambda": 0.9,
    "learning_rate": 5e-4,
    "clipping_epsilon": 0.3,
    "entropy_cost": 1e-3,
    "max_grad_norm": 1.0,
    "normalize_observations": False,  # the task has scaled them already
}
# Brax hands back control once an epoch. One batch an epoch lets the race stop on time.
MAX_EPOCHS = 1_000_000
PACKAGES = ("brax", "jax", "mujoco-mjx")


class CyclingEnv:
    """Our batched, self-restarting task, in the form that Brax's wrappers would give it."""

    def __init__(self, task: TrackingTask):
        self.task = task
        self.action_size = task.spec.action_size

    def reset(self, keys: jax.Array) -> State:
        start_key, key = jax.random.split(keys[0])
        return self._for_brax(*self.task.reset(start_key, len(keys)), key)

    def step(self, state: State, action: jax.Array) -> State:
        tracking, key = state.pipeline_state
        step_key, key = jax.random.split(key)
        return self._for_brax(*self.task.step(tracking, action, step_key), key)

    @staticmethod
    def _for_brax(tracking: TrackingState, timestep: Timestep, key: jax.Array) -> State:
        # Our task spends a step on restarting. Brax leaves a truncated step out of its targets
        # and advantages, so marking that one also makes a time limit bootstrap, as it should.
        info = {
            "truncation": timestep.first.astype(float),
            "episode_done": timestep.last.astype(float),
            "episode_metrics": {},
        }
        # Like our critics, the value network reads the simulator's state.
        obs = {"senses": timestep.obs, "simulator": timestep.state}
        done = (timestep.terminated | timestep.first).astype(float)
        return State((tracking, key), obs, timestep.reward, done, {}, info)


class UnusedEnv:
    """Brax compiles the reset of an evaluation environment even when told not to evaluate."""

    def reset(self, keys: jax.Array) -> State:
        nothing = jnp.zeros(len(keys))
        return State(None, nothing, nothing, nothing)


class RaceOver(Exception):
    """Brax has no other way to stop early."""


def make_networks(
    obs_size: Any, action_size: int, resting_action: float, **options: Any
) -> PPONetworks:
    """Brax's networks, with the policy's output shifted to start at rest."""
    networks = make_ppo_networks(
        obs_size,
        action_size,
        policy_hidden_layer_sizes=HIDDEN_LAYERS,
        value_hidden_layer_sizes=HIDDEN_LAYERS,
        policy_obs_key="senses",
        value_obs_key="simulator",
        **options,
    )
    # The outputs are means, then deviations before a softplus.
    offset = np.repeat([math.atanh(resting_action), math.log(math.expm1(INITIAL_STD))], action_size)
    policy = networks.policy_network
    shifted = replace(policy, apply=lambda *inputs: offset + HEAD_GAIN * policy.apply(*inputs))
    return replace(networks, policy_network=shifted)


def replicate(tree: Any, devices: list[jax.Device]) -> Any:
    """`jax.device_put_replicated`, which Brax still calls and JAX 0.10 has removed."""
    mesh = jax.sharding.Mesh(np.array(devices), (ppo._PMAP_AXIS_NAME,))
    sharding = jax.NamedSharding(mesh, jax.P(*mesh.axis_names))
    return jax.device_put(jax.tree.map(lambda x: jnp.stack([x] * len(devices)), tree), sharding)


@functools.partial(jax.jit, static_argnums=0)
def act(make_policy: Callable[..., Any], params: Any, obs: np.ndarray) -> jax.Array:
    return make_policy(params, deterministic=True)({"senses": obs}, None)[0]


def main() -> None:
    arguments = parse_arguments(__doc__)
    # As for our own `mjx` back end. Without it, JAX 0.10 runs this arm a thousand times slower.
    os.environ["XLA_FLAGS"] = "--xla_cpu_opt_preset=FAST_COMPILE"
    race = Race(arguments, PACKAGES)
    built = BuiltTask(race.config, race.inputs, physics=("mjx", False))
    task = TrackingTask(built.rig, race.config.task)

    def report(step: int, make_policy: Callable[..., Any], params: Any) -> None:
        if not race.goes_on(step, lambda obs: np.asarray(act(make_policy, params, obs))):
            raise RaceOver

    if not hasattr(jax, "device_put_replicated"):
        jax.device_put_replicated = replicate
    batch_steps = SETTINGS["batch_size"] * SETTINGS["num_minibatches"] * SETTINGS["unroll_length"]
    with contextlib.suppress(RaceOver):
        ppo.train(
            CyclingEnv(task),
            num_timesteps=MAX_EPOCHS * batch_steps,
            num_evals=MAX_EPOCHS + 1,
            episode_length=task.spec.episode_steps,
            wrap_env=False,
            network_factory=functools.partial(make_networks, resting_action=race.resting_action),
            seed=arguments.seed,
            run_evals=False,
            eval_env=UnusedEnv(),
            policy_params_fn=report,
            **SETTINGS,
        )


if __name__ == "__main__":
    main()
