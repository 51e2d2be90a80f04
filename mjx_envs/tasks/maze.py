"""The actuator maze of Chandak et al. (2019): a point that on/off actuators push around walls."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.env import ActionSet, switches_of
from mjx_envs.tasks.episodic import Episodic
from mjx_envs.tasks.pattern_settings import MazeSettings

START = (0.25, 0.1)
# Boxes, as their lowest and highest corners.
SQUARE = ((0.0, 0.0), (1.0, 1.0))
WALLS = (((0.0, 0.25), (0.5, 0.3)), ((0.5, 0.25), (0.55, 0.8)))
GOAL = ((0.25, 0.45), (0.3, 0.5))
# Drawn around the square.
EDGES = (
    ((-0.01, -0.01), (0, 1.01)), ((1, -0.01), (1.01, 1.01)),
    ((0, -0.01), (1, 0)), ((0, 1), (1, 1.01)),
)  # fmt: skip
MOVES, MOVE_LENGTH, NOISE_DIVISOR = 4, 0.045, 1.415
STEP_REWARD, GOAL_REWARD = -0.05, 100.0


def motions(actuators: int) -> np.ndarray:
    """[patterns, 2]: the sum of each pattern's unit vectors, over the longest such sum."""
    angles = 2 * np.pi * np.arange(actuators) / actuators
    on = switches_of(np.arange(2**actuators), actuators)
    sums = on @ np.stack([np.cos(angles), np.sin(angles)], -1)
    return (sums / np.linalg.norm(sums, axis=-1).max()).astype(np.float32)


def arrivals(patterns: int, count: int) -> np.ndarray:
    """[count, patterns]: each arrival adds an equal share, evenly strided through the rest."""
    available = np.zeros((count, patterns), bool)
    for arrival in range(count):
        rest = np.flatnonzero(~available[arrival])
        share = len(rest) // (count - arrival)
        available[arrival:, rest[np.arange(share) * len(rest) // share]] = True
    return available


def _inside(position: jax.Array, box: Any) -> jax.Array:
    (left, bottom), (right, top) = box
    x, y = position
    return (left <= x) & (x <= right) & (bottom <= y) & (y <= top)


class Maze:
    """The rules of an episode, whose state is the position."""

    def __init__(self, settings: MazeSettings):
        self.settings = settings
        self.action_size = settings.actuators
        self.episode_steps = settings.episode_steps
        self.motions = motions(settings.actuators)

    def reset(self, key: jax.Array) -> jax.Array:
        return jnp.array(START)

    def step(self, state: jax.Array, action: jax.Array, key: jax.Array) -> tuple[Any, Any, Any]:
        draws = jax.random.uniform(key, (MOVES, 3))
        # As in the paper's code, noise only ever pushes up and to the right.
        slips, intended = draws[:, :1] < self.settings.noise, jnp.asarray(self.motions)[action]
        position, stopped = state, jnp.bool_(False)
        for move in MOVE_LENGTH * jnp.where(slips, draws[:, 1:] / NOISE_DIVISOR, intended):
            ahead = position + move
            stopped |= ~_inside(ahead, SQUARE) | _inside(ahead, WALLS[0]) | _inside(ahead, WALLS[1])
            position = jnp.where(stopped, position, ahead)
            stopped |= _inside(position, GOAL)
        arrived = _inside(position, GOAL)
        return position, STEP_REWARD + GOAL_REWARD * arrived, arrived

    def observe(self, state: jax.Array) -> jax.Array:
        return state

    def describe(self, state: jax.Array) -> dict[str, Any]:
        return {"position": state, "goal": jnp.array(GOAL).mean(0), "success": _inside(state, GOAL)}


def make_maze(settings: MazeSettings) -> Episodic:
    rules = Maze(settings)
    actions = ActionSet(
        effects=MOVES * MOVE_LENGTH * rules.motions,
        starts=(0, *settings.action_changes),
        available=arrivals(len(rules.motions), settings.arrivals),
    )
    return Episodic(rules, actions=actions, obs_range=(0.0, 1.0))
