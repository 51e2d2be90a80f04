"""Makes a batched, self-restarting environment from the rules of one episode."""

from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.env import EnvSpec, Timestep, select, switches_of
from mjx_envs.core.part import calling, expect_alike, fault, shapes


class Rules(Protocol):
    """Pure functions of one environment, whose state is any pytree.

    Critics and decoders read `simulator_state(state)` if there is one, and otherwise `observe`.
    """

    @property
    def action_size(self) -> int: ...

    @property
    def episode_steps(self) -> int: ...

    def reset(self, key: jax.Array) -> Any: ...

    def step(self, state: Any, action: jax.Array, key: jax.Array) -> tuple[Any, Any, Any]:
        """The next state, the reward, and whether the episode terminates there."""
        ...

    def observe(self, state: Any) -> jax.Array: ...

    def describe(self, state: Any) -> dict[str, Any]: ...


class EpisodicState(NamedTuple):
    world: Any
    age: jax.Array
    ended: jax.Array


class Episodic:
    def __init__(self, rules: Rules, **spec: Any):
        """`spec` gives any of the optional fields of `EnvSpec`."""
        self.rules = rules
        self._simulator_state = getattr(rules, "simulator_state", rules.observe)
        world = jax.eval_shape(rules.reset, np.zeros(2, np.uint32))
        self.spec = EnvSpec(
            obs_size=jax.eval_shape(rules.observe, world).size,
            state_size=jax.eval_shape(self._simulator_state, world).size,
            action_size=rules.action_size,
            action_leverage=np.eye(rules.action_size, dtype=np.float32),
            episode_steps=rules.episode_steps,
            **spec,
        )

    def reset(self, key: jax.Array, num_envs: int) -> tuple[EpisodicState, Timestep]:
        world = jax.vmap(self.rules.reset)(jax.random.split(key, num_envs))
        zeros = jnp.zeros(num_envs)
        return self._arrive(world, zeros.astype(int), zeros, zeros.astype(bool))

    def step(
        self, state: EpisodicState, action: jax.Array, key: jax.Array
    ) -> tuple[EpisodicState, Timestep]:
        step_keys, reset_keys = jax.random.split(key, (2, len(state.age)))
        moved, reward, terminated = jax.vmap(self.rules.step)(state.world, action, step_keys)
        world = select(state.ended, jax.vmap(self.rules.reset)(reset_keys), moved)
        age, reward = (jnp.where(state.ended, 0, x) for x in (state.age + 1, reward))
        return self._arrive(world, age, reward.astype(float), terminated & ~state.ended)

    def describe(self, state: EpisodicState) -> dict[str, jax.Array]:
        return jax.vmap(self.rules.describe)(state.world)

    def to_ctrl(self, action: jax.Array) -> jax.Array:
        if self.spec.actions is None:
            return jnp.clip(action, -1, 1)
        return switches_of(action, self.spec.action_size).astype(float)

    def _arrive(
        self, world: Any, age: jax.Array, reward: jax.Array, terminated: jax.Array
    ) -> tuple[EpisodicState, Timestep]:
        state = EpisodicState(world, age, terminated | (age >= self.spec.episode_steps))
        obs, known = (
            jax.vmap(read)(world).reshape(len(age), -1).astype(float)
            for read in (self.rules.observe, self._simulator_state)
        )
        return state, Timestep(
            obs=obs,
            state=known,
            reward=reward,
            costs={"task": -reward},
            first=age == 0,
            last=state.ended,
            terminated=terminated,
            neurons=obs[:, :0],
            has_neurons=jnp.zeros_like(terminated),
            metrics={
                "task/reward": reward.mean(),
                "task/episode_count": state.ended.sum(),
                "task/success_count": jnp.sum(state.ended & self.describe(state)["success"]),
            },
        )


def check_rules(task: Any) -> None:
    """Traces a user's task once, so that a mistake names its method."""

    def trial(key: jax.Array) -> None:
        with calling(task, "reset"):
            state = jax.tree.map(jnp.asarray, task.reset(key))
        with calling(task, "observe"):
            jnp.asarray(task.observe(state))
        with calling(task, "describe"):
            if "success" not in task.describe(state):
                raise fault(task, "describe", "must give a dict that holds 'success'")
        with calling(task, "step"):
            after, reward, terminated = task.step(state, jnp.zeros(task.action_size), key)
        # Episodic promotes types as it restarts episodes, so only shapes must agree.
        expect_alike(task, "step", *jax.tree.map(lambda x: jnp.zeros(jnp.shape(x)), (state, after)))
        if jnp.ndim(reward) or jnp.ndim(terminated):
            found = shapes((reward, terminated))
            raise fault(task, "step", f"must give one reward and one flag, but gave {found}")

    jax.eval_shape(trial, np.zeros(2, np.uint32))
