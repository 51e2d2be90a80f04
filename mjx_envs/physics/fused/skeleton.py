"""The model's tree, reduced to one rigid link for each degree of freedom. NumPy, run once."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

WORLD = -1
FREE, BALL = int(mujoco.mjtJoint.mjJNT_FREE), int(mujoco.mjtJoint.mjJNT_BALL)
HINGE = int(mujoco.mjtJoint.mjJNT_HINGE)
# Smaller parts of an axis or an offset are rounding errors, and as zeros they cost nothing.
NEGLIGIBLE = 1e-14


class Place(NamedTuple):
    """A point (x, y, z, 1) or a direction (x, y, z, 0) in a link's frame; or arrays of them."""

    link: np.ndarray
    row: np.ndarray


class Skeleton:
    """Link `j` moves with `qvel[j]`. At rest, its frame is the world's, moved to its anchor.

    A ball joint is three links in one place, and a free joint is three slides and a ball. Arrays
    indexed by link that have one entry more keep the world last, where `WORLD` finds it.
    """

    def __init__(self, model: mujoco.MjModel) -> None:
        self.size: int = model.nv
        self.parent: np.ndarray = model.dof_parentid.copy()
        self._site_body = model.site_bodyid.copy()
        self.rest = rest = mujoco.MjData(model)
        mujoco.mj_kinematics(model, rest)

        joints = model.dof_jntid
        kind, part = model.jnt_type[joints], np.arange(self.size) - model.jnt_dofadr[joints]
        self.in_ball: np.ndarray = (kind == BALL) | ((kind == FREE) & (part >= 3))
        self.turns: np.ndarray = self.in_ball | (kind == HINGE)
        self.balls = np.flatnonzero(self.in_ball)[::3]  # the first link of each
        self.address: np.ndarray = model.jnt_qposadr[joints] + part  # in qpos
        body_axes = rest.xmat[model.dof_bodyid].reshape(-1, 3, 3)[range(self.size), :, part % 3]
        axis = np.where((kind == FREE)[:, None], np.eye(3)[part % 3], rest.xaxis[joints])
        self.axis = tidy(np.where(self.in_ball[:, None], body_axes, axis))

        self.body_link = np.full(model.nbody, WORLD)
        for body in range(1, model.nbody):
            last = model.body_dofadr[body] + model.body_dofnum[body] - 1
            inherited = self.body_link[model.body_parentid[body]]
            self.body_link[body] = last if model.body_dofnum[body] else inherited

        # moves[link, j] is 1 where link j is the link itself, or is between it and the world.
        self.moves = np.eye(self.size + 1, self.size)
        for link, parent in enumerate(self.parent):
            self.moves[link] += self.moves[parent]

        # Positions are measured from the first link that turns, which saves float32's digits.
        self.centre = int(self.turns.argmax())
        self.anchor: np.ndarray = rest.xanchor[joints[[*range(self.size), self.centre]]]

    def point(self, body: int | np.ndarray, position: np.ndarray) -> Place:
        """The point of `body` that is at `position` when the model is at rest."""
        link = self.body_link[body]
        return Place(link, np.insert(tidy(position - self.anchor[link]), 3, 1, axis=-1))

    def direction(self, body: int | np.ndarray, direction: np.ndarray) -> Place:
        return Place(self.body_link[body], np.insert(tidy(direction), 3, 0, axis=-1))

    def site(self, site: np.ndarray) -> Place:
        return self.point(self._site_body[site], self.rest.site_xpos[site])

    def offset_points(self, points: Sequence[tuple[int, Sequence[float]]]) -> Place:
        """Points that are each given as a body, and a position in that body's frame."""
        bodies = np.array([body for body, _ in points], int)
        offsets = np.reshape([offset for _, offset in points], (-1, 3, 1))
        turned = self.rest.xmat[bodies].reshape(-1, 3, 3) @ offsets
        return self.point(bodies, self.rest.xpos[bodies] + turned[..., 0])


def tidy(values: np.ndarray) -> np.ndarray:
    nearest = np.round(values)
    return np.where(np.abs(values - nearest) < NEGLIGIBLE, nearest, values)
