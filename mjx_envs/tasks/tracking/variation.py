"""Draws movements near the recorded ones, steady loads and changed bodies, for training."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.prescribed_joints import prescribed_joints
from mjx_envs.core.movements import Movements
from mjx_envs.core.trials import Shifts, Trials
from mjx_envs.senses.body_index import BodyIndex
from mjx_envs.tasks.tracking.settings import BODY_FACTORS, Vary

FLATNESS = 0.1  # the most that paths may spread out of their plane, over their spread within it
LEAST_ROOM = 0.03  # rad; a joint that is nearer to a limit takes no part in a shift
NUDGE = 1e-4  # m
SHIFT_CONDITIONING = 0.05  # a direction in which the markers move less easily than this is left out


class Varied(NamedTuple):
    """How each episode departs from its recording. Space is changed about the first sample."""

    slowing: jax.Array  # [envs]; a factor on the duration
    size: jax.Array  # [envs]
    turn: jax.Array  # [envs, 3, 3]
    shift: jax.Array  # [envs, markers, 3]
    pose_shift: jax.Array  # [envs, nq]
    load: jax.Array  # [envs, 3]
    is_recorded: jax.Array  # [envs]; nothing is changed
    # [envs]; factors on the body. One that does not vary is None, and so is in no checkpoint.
    strength: jax.Array | None = None
    mass: jax.Array | None = None
    damping: jax.Array | None = None

    def markers(self, first: jax.Array, now: jax.Array) -> jax.Array:
        turned = jnp.sum(self.turn[:, None] * (now - first)[:, :, None], -1)
        return first + self.size[:, None, None] * turned + self.shift

    def pose(self, first: jax.Array, now: jax.Array) -> jax.Array:
        return first + self.size[:, None] * (now - first) + self.pose_shift


def plane_normal(movements: Movements) -> np.ndarray | None:
    """Of the plane in which the one marker moves, if there is such a plane."""
    if len(movements.marker_names) > 1 or movements.levers is not None:
        return None
    (axes,) = movements.recorded_axes
    if axes.sum() == 2:
        return (~axes).astype(float)
    paths = np.concatenate([c.markers.values[:, 0] for c in movements.training])
    power, directions = np.linalg.eigh(np.cov(paths[~np.isnan(paths).any(1)].T))
    is_flat = power[0] < FLATNESS**2 * power[1] and power[1] > 1e-6 * power[2]
    return directions[:, 0] if is_flat else None


def shifts_at(body: BodyIndex, poses: np.ndarray) -> Shifts:
    """The markers move as the joints carry them, so that a shifted start can be reached."""
    linkage, count = Linkage(body.model, body.marker_points), len(body.markers)
    pose_shifts, marker_shifts = [], []
    for pose in poses.astype(float):
        room = linkage.room(pose, linkage.limits)
        jacobian = linkage.jacobians(pose)[0] * (np.minimum(-room.lower, room.upper) > LEAST_ROOM)
        steps = np.linalg.pinv(jacobian, SHIFT_CONDITIONING) @ np.tile(np.eye(3), (count, 1))
        start = linkage.allowed(pose, linkage.limits)
        moved = [linkage.moved(start, NUDGE * step, linkage.limits) for step in steps.T]
        pose_shifts.append(np.array(moved) - start)
        marker_shifts.append([linkage.positions(one) - linkage.positions(start) for one in moved])
    return Shifts(*(np.array(x, np.float32) / NUDGE for x in (pose_shifts, marker_shifts)))


def _possible(body: BodyIndex, movements: Movements) -> Vary:
    """Without what would part a movement from its prescribed joints or its measured loads."""
    keys: tuple[str, ...]
    vary, in_space = body.task.vary, ("size", "turn_degrees", "shift")
    if movements.loads:
        keys, why = ("time", *in_space), "data.loads holds only for the movement as it was recorded"
    elif movements.feet:
        keys, why = ("time", *in_space), "a walk keeps its balance only as it was recorded"
    elif prescribed_joints(body.model).any():
        keys, why = in_space, "prescribed joints keep to their recorded paths"
    else:
        return vary
    unvaried = {key: getattr(Vary(), key) for key in keys}
    if dropped := [f"task.vary.{key}" for key in keys if getattr(vary, key) != unvaried[key]]:
        body.notices.append(f"Warning: training leaves out {', '.join(dropped)}, because {why}.")
    return vary.model_copy(update=unvaried)


class Variation:
    def __init__(self, body: BodyIndex, movements: Movements):
        self.settings = _possible(body, movements)
        self.axes = movements.recorded_axes.any(0)
        self.shapes = (len(movements.marker_names), 3), (body.model.nq,)
        normal = plane_normal(movements) if self.settings.turn_degrees else None
        if self.settings.turn_degrees and normal is None:
            body.notices.append(
                "Warning: task.vary.turn_degrees is left out, because it turns the path of one "
                "marker within its plane, and these movements are not of that kind."
            )
        self.size = self.settings.size
        if self.size != (1, 1) and len(body.markers) > 1 and not body.tracks_angles:
            self.size = (1, 1)
            body.notices.append(
                "Warning: task.vary.size is left out, because scaling the paths of several "
                "markers would change the lengths of the bones between them."
            )
        self.turns = normal is not None
        self.cross = np.cross(np.eye(3), np.zeros(3) if normal is None else normal).astype("f4")

    def unchanged(self, envs: int) -> Varied:
        ones, turn = jnp.ones(envs), jnp.tile(jnp.eye(3), (envs, 1, 1))
        shift, pose, load = (jnp.zeros((envs, *shape)) for shape in (*self.shapes, (3,)))
        return Varied(ones, ones, turn, shift, pose, load, ones > 0)

    def draw(self, key: jax.Array, trials: Trials, condition: jax.Array) -> Varied | None:
        """None unless something is varied."""
        vary, envs = self.settings, len(condition)
        if not vary.is_on:
            return None
        uniform_key, normal_key = jax.random.split(key)
        chance, time, size, turn, *lengths = jax.random.uniform(uniform_key, (6, envs))
        on = chance < vary.chance

        def factor(span: tuple[float, float], share: jax.Array) -> jax.Array:
            return jnp.where(on, span[0] + share * (span[1] - span[0]), 1)

        directions = jax.random.normal(normal_key, (2, envs, 3)) * self.axes
        directions /= jnp.linalg.norm(directions, axis=-1, keepdims=True) + 1e-9
        offset, load = directions * (on * jnp.stack(lengths))[..., None]
        shift, pose_shift = (jnp.zeros((envs, *shape)) for shape in self.shapes)
        if vary.shift:
            pose, marker = (jnp.asarray(table)[condition] for table in trials.shifts)
            pose_shift = vary.shift * jnp.sum(offset[..., None] * pose, 1)
            shift = vary.shift * jnp.sum(offset[..., None, None] * marker, 1)
        angle = (on * np.radians(vary.turn_degrees) * (2 * turn - 1))[:, None, None]
        # Rodrigues's formula.
        rotation = jnp.sin(angle) * self.cross + (1 - jnp.cos(angle)) * (self.cross @ self.cross)
        # Splitting in two has used the keys that folding in 0 and 1 would give.
        shares = jax.random.uniform(jax.random.fold_in(key, 2), (len(BODY_FACTORS), envs))
        share_of = dict(zip(BODY_FACTORS, shares, strict=True))
        body = {name: factor(span, share_of[name]) for name, span in vary.of_the_body.items()}
        return Varied(
            factor(vary.time, time), factor(self.size, size), jnp.eye(3) + rotation,
            shift, pose_shift, vary.load * load, ~on, **body,
        )  # fmt: skip
