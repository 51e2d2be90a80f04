"""Drawing with no model, and rays that a random pose never gives."""

import jax
import numpy as np

from mjx_envs.senses.vision.lens import Lens
from mjx_envs.senses.vision.primitives import PRIMITIVES
from mjx_envs.senses.vision.raycast import Frame, Shapes, draw
from mjx_envs.senses.vision.viewpoint import View


def test_cubes_take_their_colours_at_run_time():
    """The eye is inside the first cube, which it does not see. The third is beyond `far`."""
    eye = View((0, 0, 0), (1, 0, 0)).frame()
    centres = np.array([[0, 0, 0], [1.5, 0.5, 0], [4, -0.5, 0]])
    frames = Frame(centres, np.tile(np.eye(3), (3, 1, 1)))

    def view(colours):
        return draw(
            Lens(8, 8, 90, far=3), eye, [Shapes("box", np.full((3, 3), 0.5), colours, frames)]
        )

    image = jax.device_get(jax.jit(jax.vmap(view))(np.array([np.eye(3), np.eye(3)[[1, 2, 0]]])))
    seen = np.zeros((8, 8), bool)
    seen[2:6, :4] = True
    np.testing.assert_allclose(image.depth, [np.where(seen, 1, 3)] * 2, rtol=1e-6)
    assert np.array_equal(image.rgb > 0, seen[..., None] & np.eye(3, dtype=bool)[1:, None, None])


def test_rays_along_an_axis():
    """Down z: through the middle, off the middle, past the side, and from below."""
    origins = np.array([[0, 0, 5], [0, 0.6, 5], [0, 2.5, 5], [0, 0, -5]], "f").T
    down, size = np.array([0, 0, -1], "f"), np.array([1, 2, 3], "f")

    @jax.jit
    def distances(*ray):
        return {kind: hit(*map(tuple, ray)).distance for kind, hit in PRIMITIVES.items()}

    expected = {
        "plane": (5, 5),
        "sphere": (4, 4.2),
        "capsule": (2, 2.2),
        "ellipsoid": (2, 5 - 3 * np.sqrt(1 - 0.3**2)),
        "cylinder": (3, 3),
        "box": (2, 2),
    }
    for kind, found in distances(size, origins, down).items():
        np.testing.assert_allclose(found, [*expected[kind], np.inf, np.inf], 1e-6, err_msg=kind)
