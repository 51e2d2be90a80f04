"""The robot and the screen of a reaching experiment: what they do to the hand and its image."""

from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import upward
from mjx_envs.core.moment import Moment
from mjx_envs.core.movements import Movements
from mjx_envs.physics.forces import Forces, Wall
from mjx_envs.senses.body_index import BodyIndex
from mjx_envs.tasks.tracking.events import FAR
from mjx_envs.tasks.tracking.paradigm.settings import Paradigm
from mjx_envs.tasks.tracking.paradigm.staged import Staged, Timed
from mjx_envs.tasks.tracking.playback import Playback
from mjx_envs.tasks.tracking.variation import plane_normal

# A wall's k dt² / m and c dt / m. It is stable while the first plus twice the second is under 4.
WALL_STIFFNESS, WALL_DAMPING = 0.8, 0.7
STIFFEST_WALL = 6000.0  # N/m, as in a robot for people


def _dot(a: Any, b: Any) -> jax.Array:
    return jnp.sum(a * b, -1, keepdims=True)


class Apparatus:
    def __init__(
        self, paradigm: Paradigm, body: BodyIndex, movements: Movements, playback: Playback
    ):
        self.body, self.timestep = body, playback.timestep
        self.correction_steps = round(paradigm.correction / self.timestep)
        reaches = playback.goals - playback.markers.values[playback.markers.first]
        furthest = body.markers[np.linalg.norm(reaches, axis=-1).mean(0).argmax()]
        name = body.task.push_at if body.task.push_at in body.markers else furthest
        self.hand = body.markers.index(name)
        self.reaches = reaches[:, self.hand]
        self.is_active = playback.trials.events["go"] != FAR  # of each condition
        self.longest_reach = float(np.linalg.norm(self.reaches, axis=-1).max())
        normal = plane_normal(movements)
        self.up = upward(body.model) if normal is None else normal * np.sign(max(normal, key=abs))
        has_forces = any(kind.has_forces for kind in paradigm.kinds.values())
        self.handle: Any = body.handle(body.task.push_at or name) if has_forces else None

    def frame(self, start: jax.Array, goal: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The hand's start, and the directions that are forward and left for its reach."""
        reach = (goal - start)[:, self.hand]
        axes = (reach, jnp.cross(self.up, reach))
        forward, left = (x / jnp.sqrt(_dot(x, x) + 1e-18) for x in axes)
        return start[:, self.hand], forward, left

    def wall(self, poses: np.ndarray) -> np.ndarray:
        """The stiffness and damping of the hardest channel that the timestep keeps stable."""
        model, point = self.body.model, self.body.points[self.handle.point]
        data, mobility = mujoco.MjData(model), 1e-9
        jacobian, solved = np.zeros((2, 3, model.nv))
        for pose in poses:
            data.qpos = pose
            mujoco.mj_forward(model, data)
            place = data.xpos[point.body] + data.xmat[point.body].reshape(3, 3) @ point.offset
            mujoco.mj_jac(model, data, jacobian, None, place, point.body)
            mujoco.mj_solveM(model, data, solved, jacobian)
            mobility = max(mobility, np.linalg.eigvalsh(solved @ jacobian.T)[-1])
        hardest = (
            np.array([WALL_STIFFNESS / self.timestep, WALL_DAMPING]) / self.timestep / mobility
        )
        return hardest * min(1, STIFFEST_WALL / hardest[0]) ** np.array([1, 0.5])

    def forces(self, staged: Staged, ages: jax.Array) -> tuple[Forces, Wall | None]:
        """On the handle, at `ages` [substeps, envs]."""
        none = jnp.zeros((*ages.shape, 3))
        constant = none if staged.push is None else staged.push.at(ages)
        curl = none
        if staged.curl is not None:
            curl += staged.outside_channels(staged.curl[:, None] * self.up)
        wall = None if staged.wall is None else Wall(staged.start, staged.left, *staged.wall.T)
        return Forces(constant[:, :, None], curl[:, :, None]), wall

    def force(self, staged: Staged, moment: Moment, age: jax.Array) -> jax.Array:
        """All that it applies to the hand at this moment, [envs, 3]."""
        if not staged.has_forces:
            return jnp.zeros_like(staged.start)
        (constant, curl), wall = self.forces(staged, age[None])
        place, velocity = (x[:, self.handle.point] for x in (moment.point, moment.point_velocity))
        force = constant[0, :, 0] + jnp.cross(curl[0, :, 0], velocity)
        return force if wall is None else force + wall.force(place, velocity)

    def watch(self, staged: Staged, moment: Moment, age: jax.Array) -> Staged:
        """Sets off what was waiting for the hand to come this far."""
        travelled = _dot(moment.marker[:, self.hand] - staged.start, staged.forward)[:, 0]
        return staged.with_timed(lambda timed: timed.set_off(travelled, age))

    def show(self, staged: Staged, moment: Moment, age: jax.Array) -> Moment:
        """With the cursor, the goal and the cues as the trial has them."""
        reference = moment.reference
        steps = {k: jnp.round(v / self.timestep).astype(int) for k, v in reference.events.items()}
        is_released, is_shown = age > steps["go"], age >= steps["cue"]
        if staged.goal_steps is not None:
            is_shown &= age - steps["cue"] < staged.goal_steps
        cursor, velocity = self._cursor(staged, moment, age)
        target, goal, is_free = moment.target, reference.goal, jnp.zeros_like(is_shown)
        is_under_way = is_released & (age < steps["arrive"])
        # A jump shows just after its onset, because one that the hand sets off is known only then.
        if staged.goal_jump is not None:
            jump = staged.goal_jump.at(age - 1)[:, None]
            target, goal = target + jump * is_released[:, None, None], goal + jump
            is_free |= is_released & self._is_correcting(staged.goal_jump, age, is_under_way)
        if staged.cursor_jump is not None:
            is_free |= self._is_correcting(staged.cursor_jump, age, is_under_way)
        width = reference.goal_width
        if staged.width is not None:
            # The target is the nearest point of the bar.
            half, left = (is_released * staged.width / 2)[:, None, None], staged.left[:, None]
            target += jnp.clip(_dot(cursor - target, left), -half, half) * left
            width = is_shown * staged.width / self.longest_reach
        reference = reference._replace(
            target=target,
            recorded=reference.recorded & ~is_free[:, None],
            has_neurons=reference.has_neurons & staged.is_plain,
            goal=goal * is_shown[:, None, None],
            goal_width=width,
            go=reference.go if staged.go_signal is None else reference.go & staged.go_signal,
        )
        return moment._replace(
            target=target, cursor=cursor, cursor_velocity=velocity, reference=reference
        )

    def _cursor(self, staged: Staged, moment: Moment, age: jax.Array) -> tuple[Any, Any]:
        cursor, velocity = moment.marker, moment.marker_velocity
        if staged.rotation is not None:
            start, angle = staged.start[:, None], staged.rotation[:, None, None]

            def turned(vector: jax.Array) -> jax.Array:
                level = vector - _dot(vector, self.up) * self.up
                return (
                    vector
                    + (jnp.cos(angle) - 1) * level
                    + jnp.sin(angle) * jnp.cross(self.up, level)
                )

            cursor, velocity = start + turned(cursor - start), turned(velocity)
        if staged.cursor_jump is not None:
            cursor += staged.cursor_jump.at(age - 1)[:, None]
        return cursor, velocity

    def _is_correcting(self, jumps: Timed, age: jax.Array, is_under_way: jax.Array) -> jax.Array:
        """No path is given for a correction, so no error counts until there was time for it."""
        since = age[:, None] - jumps.onset
        latest = jnp.where(since > jumps.lasting, since - jumps.lasting, since)
        return ((since > 0) & ((latest < self.correction_steps) | is_under_way[:, None])).any(1)
