"""Meshes become the primitives that they were made from, and the notices say so."""

import mujoco
import numpy as np
import pytest

from mjx_envs.senses.vision.geoms import visible_geoms
from mjx_envs.senses.vision.mounts import rotation_of

POSITION, QUATERNION = np.array([0.3, -0.2, 0.1]), np.array([1, 2, 3, 4]) / np.sqrt(30)


def surface(kind, size):
    around, up = np.meshgrid(np.linspace(0, 2 * np.pi, 24, False), np.linspace(-1.55, 1.55, 16))
    ring = np.stack([np.cos(around), np.sin(around), 0 * up], -1)
    ball = ring * np.cos(up)[..., None] + np.sin(up)[..., None] * [0, 0, 1]
    ends = np.sign(ball) * [0, 0, size[1]]
    points = {
        "box": (2 * np.array(list(np.ndindex(2, 2, 2))) - 1) * size,
        "ellipsoid": ball * size,
        "capsule": ball * size[0] + ends,
        "cylinder": ring * size[0] + ends,
    }
    return np.unique(points[kind].reshape(-1, 3), axis=0)


@pytest.mark.parametrize(
    ("kind", "size"),
    [
        ("box", (0.1, 0.2, 0.3)),
        ("ellipsoid", (0.1, 0.2, 0.3)),
        ("capsule", (0.05, 0.2, 0)),
        ("cylinder", (0.2, 0.05, 0)),
    ],
)
def test_a_mesh_is_drawn_as_the_primitive_that_it_samples(kind, size):
    turn, spec = rotation_of(QUATERNION), mujoco.MjSpec()
    spec.add_mesh(name="shape", uservert=(surface(kind, size) @ turn.T + POSITION).ravel())
    spec.worldbody.add_geom(name="bone", type=mujoco.mjtGeom.mjGEOM_MESH, meshname="shape")
    (geom,), notices = visible_geoms(spec.compile())
    assert notices == [f"the camera draws meshes as fitted primitives: bone ({kind})."]
    np.testing.assert_allclose(geom.mount.position, POSITION, atol=1e-3)
    # The axes may come in any order, so compare where the surface's points reach along each.
    reach = surface(kind, size) @ turn.T @ geom.mount.rotation
    np.testing.assert_allclose(reach.max(0), surface(geom.kind, geom.size).max(0), rtol=0.03)


def test_what_is_not_drawn_is_named():
    model = mujoco.MjModel.from_xml_string("""
    <mujoco>
      <asset>
        <hfield name="hills" nrow="2" ncol="2" size="1 1 1 1"/>
        <texture name="tiles" type="2d" builtin="checker" width="4" height="4"/>
        <material name="tiled" texture="tiles"/>
      </asset>
      <worldbody>
        <geom name="ground" type="hfield" hfield="hills"/>
        <geom name="hidden" type="hfield" hfield="hills" group="4"/>
        <geom name="floor" type="plane" size="0 0 1" material="tiled"/>
      </worldbody>
    </mujoco>""")
    geoms, notices = visible_geoms(model)
    assert [geom.kind for geom in geoms] == ["plane"]
    assert notices == [
        "the camera draws no textures on: floor.",
        "the camera leaves out: ground (hfield).",
    ]
