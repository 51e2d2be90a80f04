"""The model's tree, reduced to one rigid link per joint. NumPy, run once."""

from collections.abc import Sequence

import mujoco
import numpy as np

WORLD = -1


class Skeleton:
    """Link `j` moves with joint `j`. Its frame has the joint's anchor as origin and axis as z.

    A frame is four rows: three axes and an origin. A point is a row (x, y, z, 1) and a direction
    (x, y, z, 0), so `row @ frame` places either. Arrays indexed by link that have one entry more
    keep the world last, where `WORLD` finds it.
    """

    def __init__(self, model: mujoco.MjModel) -> None:
        self.size: int = model.nv
        self.parent: np.ndarray = model.dof_parentid.copy()
        self.is_hinge: np.ndarray = model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE
        self.qpos0: np.ndarray = model.qpos0.copy()
        self._site_body = model.site_bodyid.copy()

        self.rest = mujoco.MjData(model)
        mujoco.mj_kinematics(model, self.rest)
        frames = map(_frame_along, self.rest.xaxis, self.rest.xanchor)
        self.rest_frames = np.array([*frames, np.eye(4)])

        self.body_link = np.full(model.nbody, WORLD)
        for body in range(1, model.nbody):
            last_joint = model.body_jntadr[body] + model.body_jntnum[body] - 1
            inherited = self.body_link[model.body_parentid[body]]
            self.body_link[body] = last_joint if model.body_jntnum[body] else inherited

        # moves[link, joint] is 1 where the joint is between the link and the world.
        self.moves = np.eye(self.size)
        for link, parent in enumerate(self.parent):
            if parent != WORLD:
                self.moves[link] += self.moves[parent]

        # Each tree is computed about its first anchor, which keeps float32's digits for the limb.
        self.origin = np.zeros((self.size + 1, 3))
        self.origin[:-1] = self.rest.xanchor[self.moves.argmax(axis=1)]
        self.mount = self.rest_frames[:-1] @ np.linalg.inv(self.rest_frames[self.parent])
        self.mount[self.parent == WORLD, 3, :3] = 0

        self.moments = np.zeros((self.size, 4, 4))
        for body in np.flatnonzero(self.body_link != WORLD).tolist():
            self.moments[self.body_link[body]] += self._mass_moments(model, body)

    def local(self, link: int, rows: np.ndarray) -> np.ndarray:
        """Rows given in the world at rest, in the frame of `link`."""
        return rows @ np.linalg.inv(self.rest_frames[link])

    def point(self, body: int, position: np.ndarray) -> np.ndarray:
        """The probe of the point of `body` that is at `position` when the model is at rest."""
        return self._probe(self.body_link[body], np.append(position, 1))

    def offset_point(self, body: int, offset: Sequence[float]) -> np.ndarray:
        """The probe of a point given in the frame of `body`."""
        return self.point(body, self.rest.xpos[body] + self.rest.xmat[body].reshape(3, 3) @ offset)

    def site(self, site: int) -> np.ndarray:
        return self.point(self._site_body[site], self.rest.site_xpos[site])

    def direction(self, body: int, direction: np.ndarray) -> np.ndarray:
        """The probe of a direction that turns with `body`."""
        return self._probe(self.body_link[body], np.append(direction, 0))

    def _probe(self, link: int, row: np.ndarray) -> np.ndarray:
        """Weights [links + 1, 4] on the rows of all frames, whose sum is `row` in the world."""
        weights = np.zeros((self.size + 1, 4))
        weights[link] = self.local(link, row)
        weights[WORLD, :3] += row[3] * self.origin[link]
        return weights

    def _mass_moments(self, model: mujoco.MjModel, body: int) -> np.ndarray:
        """The integral of r rᵀ dm over a body, with r = (x, y, z, 1) in its link's frame."""
        principal = np.eye(4)
        principal[:3, :3] = self.rest.ximat[body].reshape(3, 3).T
        principal[3, :3] = self.rest.xipos[body]
        principal = self.local(self.body_link[body], principal)
        inertia = model.body_inertia[body]
        spread = np.append(inertia.sum() / 2 - inertia, model.body_mass[body])
        return principal.T @ np.diag(spread) @ principal


def _frame_along(axis: np.ndarray, origin: np.ndarray) -> np.ndarray:
    across = np.cross(np.eye(3)[np.abs(axis).argmin()], axis)
    across /= np.linalg.norm(across)
    frame = np.eye(4)
    frame[:, :3] = across, np.cross(axis, across), axis, origin
    return frame
