"""The easy reacher of DeepMind Control: put the fingertip on a target, and keep it there."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.bodies.points import find_point
from mjx_envs.core.env import ImageSpec
from mjx_envs.physics.base import PhysicsState
from mjx_envs.physics.select import make_physics
from mjx_envs.senses.vision.sight import Sight
from mjx_envs.tasks.episodic import Episodic
from mjx_envs.tasks.reach_settings import ReacherSettings

MODEL = Path(__file__).parents[1] / "bodies" / "models" / "reacher.xml"
NEAREST, FURTHEST, REACHED = 0.05, 0.2, 0.06
# Bring observations to the order of 1.
LENGTH, SPEED = 0.12, 5.0


class World(NamedTuple):
    body: PhysicsState  # a batch of one
    goal: jax.Array


class Reacher:
    """The rules of an episode."""

    action_size = 2

    def __init__(self, settings: ReacherSettings):
        self.settings = settings
        self.episode_steps = settings.episode_steps
        model = mujoco.MjModel.from_xml_path(str(MODEL))
        self.limits = np.array([np.pi, model.jnt_range[1, 1]], np.float32)
        self.physics, _ = make_physics(model, [find_point(model, "finger")], "fused")
        self.sight = Sight(model, settings.camera, targets=1)

    def reset(self, key: jax.Array) -> World:
        draws = jax.random.uniform(key, (4,))
        qpos, still = (2 * draws[None, :2] - 1) * self.limits, jnp.zeros((1, 2))
        angle, distance = 2 * jnp.pi * draws[2], NEAREST + (FURTHEST - NEAREST) * draws[3]
        goal = distance * jnp.array([jnp.cos(angle), jnp.sin(angle)])
        return World(PhysicsState(qpos, still, still[:, :0], still), goal)

    def step(self, state: World, action: jax.Array, key: jax.Array) -> tuple[Any, Any, Any]:
        with jax.named_scope("physics"):
            ctrl = jnp.clip(action, -1, 1)[None]
            bodies = self.physics.step(state.body, ctrl, self.settings.action_repeat)
        misses = self._fingers(jax.tree.map(lambda x: x[:, 0], bodies)) - state.goal
        reward = jnp.sum(jnp.linalg.norm(misses, axis=-1) <= REACHED)
        return World(jax.tree.map(lambda x: x[-1], bodies), state.goal), reward, jnp.bool_(False)

    def observe(self, state: World) -> jax.Array:
        return jnp.concatenate([self._sense(name, state) for name in self.settings.senses])

    def simulator_state(self, state: World) -> jax.Array:
        return jnp.concatenate([self._sense(name, state) for name in ("joints", "target")])

    def describe(self, state: World) -> dict[str, Any]:
        finger = self._fingers(state.body)[0]
        return {
            "position": finger,
            "goal": state.goal,
            "qpos": state.body.qpos[0],
            "success": jnp.linalg.norm(finger - state.goal) <= REACHED,
        }

    def _fingers(self, bodies: PhysicsState) -> jax.Array:
        with jax.named_scope("physics"):
            return self.physics.read(bodies, jnp.zeros_like(bodies.qvel)).point_position[:, 0, :2]

    def _sense(self, name: str, state: World) -> jax.Array:
        qpos = state.body.qpos
        if name == "camera":
            return self.sight(qpos, jnp.append(state.goal, 0)[None, None])[0]
        if name == "joints":
            return jnp.hstack([jnp.cos(qpos), jnp.sin(qpos), state.body.qvel / SPEED])[0]
        return (state.goal - self._fingers(state.body)[0]) / LENGTH


@cache
def make_reacher(settings: ReacherSettings) -> Episodic:
    image = ImageSpec(settings.camera.shape) if "camera" in settings.senses else ImageSpec()
    return Episodic(Reacher(settings), image=image)
