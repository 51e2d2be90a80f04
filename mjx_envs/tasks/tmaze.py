"""The biased T-maze of Tinker, Doya and Tani (2024): a sure, near exit and a richer, far one."""

import colorsys
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.env import ImageSpec
from mjx_envs.senses.vision.lens import Lens
from mjx_envs.senses.vision.raycast import Frame, Shapes, draw
from mjx_envs.senses.vision.sight import with_depth
from mjx_envs.tasks.episodic import Episodic
from mjx_envs.tasks.exploration_settings import (
    CUBES,
    FAR_EXIT,
    NEAR_EXIT,
    OPEN,
    START,
    TRAPS,
    TMazeSettings,
    centre_of,
)
from mjx_envs.tasks.visits import Mapped

TOP_SPEED, RADIUS, SIGHT = 0.31, 0.1, 3.0  # in cells
NEAR_PRIZE, FAR_PRIZE, PRIZE_DECAY = 1.0, 10.0, 0.99
# Steps of the golden ratio keep neighbours' hues apart.
COLOURS = np.array(
    [colorsys.hsv_to_rgb(0.618 * n % 1, 1 - n % 2 / 2, 1) for n in range(len(CUBES))], np.float32
)
CENTRES = np.array([centre_of(cell) for cell in OPEN], np.float32)
CORNERS = RADIUS * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)], np.float32)


class World(NamedTuple):
    position: jax.Array
    heading: jax.Array  # anticlockwise from +x
    speed: jax.Array
    age: jax.Array
    colours: jax.Array  # [cubes, 3]


def _is_in(position: jax.Array, centres: Any) -> jax.Array:
    return jnp.all(jnp.abs(position - np.asarray(centres)) <= 0.5, -1)


def _fits(position: jax.Array) -> jax.Array:
    return _is_in((position + CORNERS)[:, None], CENTRES).any(-1).all()


class TMaze:
    """The rules of an episode. An action is a turn to the left, and a speed."""

    action_size = 2

    def __init__(self, settings: TMazeSettings):
        self.settings = settings
        self.episode_steps = settings.episode_steps
        self.lens = Lens(settings.size, settings.size, 90, far=SIGHT)

    def reset(self, key: jax.Array) -> World:
        start, zero = jnp.array(centre_of(START), float), jnp.zeros(())
        return World(start, zero + jnp.pi / 2, zero, zero, self._colours(key))

    def step(self, state: World, action: jax.Array, key: jax.Array) -> tuple[Any, Any, Any]:
        prize_key, trap_key = jax.random.split(key)
        turn, throttle = jnp.clip(action, -1, 1)
        heading, speed = state.heading + turn * jnp.pi / 2, TOP_SPEED * (throttle + 1) / 2
        position, bumped = state.position, jnp.bool_(False)
        # One axis at a time, so that the agent slides along a wall.
        for move in jnp.diag(speed * jnp.array([jnp.cos(heading), jnp.sin(heading)])):
            fits = _fits(position + move)
            position, bumped = position + fits * move, bumped | ~fits
        age = state.age + 1
        near, far = _is_in(position, [centre_of(NEAR_EXIT), centre_of(FAR_EXIT)])
        prize = near * NEAR_PRIZE + far * FAR_PRIZE * jax.random.bernoulli(prize_key)
        timed_out = (age >= self.episode_steps) & ~near & ~far
        reward = prize * PRIZE_DECAY**age - bumped - timed_out
        after = World(position, heading, speed, age, self._colours(trap_key))
        return after, reward, near | far | timed_out

    def observe(self, state: World) -> jax.Array:
        cos, sin, count = jnp.cos(state.heading), jnp.sin(state.heading), len(CUBES)
        # The eye's axes are right, up and back.
        axes = jnp.array([[sin, 0, -cos], [-cos, 0, -sin], [0, 1, 0]])
        places = np.array([(*centre_of(cell), 0) for cell in CUBES], np.float32)
        upright = Frame(places, np.tile(np.eye(3, dtype=np.float32), (count, 1, 1)))
        cubes = Shapes("box", np.full((count, 3), 0.5, np.float32), state.colours, upright)
        with jax.named_scope("rendering"):
            image = draw(self.lens, Frame(jnp.append(state.position, 0), axes), [cubes])
        return jnp.append(with_depth(image, SIGHT) / 255, 2 * state.speed / TOP_SPEED - 1)

    def simulator_state(self, state: World) -> jax.Array:
        facing = [jnp.cos(state.heading), jnp.sin(state.heading)]
        return jnp.hstack([state.position / 2, *facing, state.age / self.episode_steps])

    def describe(self, state: World) -> dict[str, Any]:
        goal = jnp.array(centre_of(FAR_EXIT), float)
        return {
            "position": state.position,
            "heading": state.heading,
            "goal": goal,
            "success": _is_in(state.position, centre_of(FAR_EXIT)),
        }

    def _colours(self, key: jax.Array) -> jax.Array:
        colours = jnp.asarray(COLOURS)
        if not self.settings.traps:
            return colours
        traps = np.array([CUBES.index(cell) for cell in TRAPS])
        return colours.at[traps].set(jax.random.bernoulli(key, shape=(len(traps), 3)).astype(float))


def make_tmaze(settings: TMazeSettings) -> Mapped:
    maze = Episodic(TMaze(settings), image=ImageSpec((settings.size, settings.size, 4)))
    return Mapped(maze, lambda state: state.world.position, settings.mapped_territory.area)
