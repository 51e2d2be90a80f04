"""Images of a model, and of targets around it, for a batch of poses."""

from collections.abc import Sequence
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.senses.vision.geoms import visible_geoms
from mjx_envs.senses.vision.lens import Lens
from mjx_envs.senses.vision.mounts import Mounts
from mjx_envs.senses.vision.raycast import BLACK, Frame, Image, Shapes, Triple, draw
from mjx_envs.senses.vision.viewpoint import View, find_viewpoint


class Sphere(NamedTuple):
    """Not part of the model; each image says where it is."""

    radius: float
    colour: Triple


class Camera:
    def __init__(
        self,
        model: mujoco.MjModel,
        view: str | View,
        size: int | tuple[int, int],
        spheres: Sequence[Sphere] = (),
        *,
        samples: int = 1,
        background: Triple = BLACK,
    ) -> None:
        """`size` is a side, or height and width. `samples` rays per pixel smooth the edges."""
        eye = find_viewpoint(model, view)
        height, width = (size, size) if isinstance(size, int) else size
        far = float(model.vis.map.zfar * model.stat.extent)
        self.lens = Lens(height, width, eye.fovy, eye.orthographic, samples, far)
        self._geoms, self.notices = visible_geoms(model)
        self._mounts = Mounts(model, [*(geom.mount for geom in self._geoms), eye.mount])
        self._spheres, self._background, self._nq = tuple(spheres), background, model.nq

    def render(self, qpos: jax.Array, sphere_centres: jax.Array | None = None) -> Image:
        """For `qpos` [envs, nq] and `sphere_centres` [envs, spheres, 3]. Pure and jittable."""
        centres = jnp.zeros((len(qpos), 0, 3)) if sphere_centres is None else sphere_centres
        chex.assert_shape(qpos, (None, self._nq))
        chex.assert_shape(centres, (len(qpos), len(self._spheres), 3))
        with jax.named_scope("rendering"):
            return jax.vmap(self._draw)(self._mounts.at(qpos), centres)

    def _draw(self, posed: Frame, centres: jax.Array) -> Image:
        def frames(which: int | np.ndarray) -> Frame:
            # Constants are not batched, so a still camera draws still geoms once for all.
            source = posed if self._mounts.moves[which].any() else self._mounts.at_rest
            return Frame(source.position[which], source.rotation[which])

        groups: dict[tuple[bool, str], list[int]] = {}
        for index, geom in enumerate(self._geoms):
            groups.setdefault((self._mounts.moves[index], geom.kind), []).append(index)
        scene = []
        for (_, kind), members in sorted(groups.items()):
            size = np.array([self._geoms[index].size for index in members])
            colour = np.array([self._geoms[index].colour for index in members])
            scene.append(Shapes(kind, size, colour, frames(np.array(members))))
        if self._spheres:
            radii, colours = (np.array(field, float) for field in zip(*self._spheres, strict=True))
            upright = np.tile(np.eye(3), (len(radii), 1, 1))
            scene.append(
                Shapes("sphere", np.outer(radii, np.ones(3)), colours, Frame(centres, upright))
            )
        return draw(self.lens, frames(-1), scene, self._background)
