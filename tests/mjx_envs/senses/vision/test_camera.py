"""Images of models, against C MuJoCo's rays and its OpenGL renderer."""

import os
import sys
from importlib import import_module

import jax
import mujoco
import numpy as np
import pytest

from mjx_envs.bodies.builtin import load_builtin
from mjx_envs.core.errors import MotorloopError
from mjx_envs.senses.vision.camera import Camera, Sphere
from mjx_envs.senses.vision.raycast import AMBIENT
from mjx_envs.senses.vision.viewpoint import View

HEIGHT, WIDTH, POSES = 36, 48, 6
# Every primitive, on every kind of joint.
MODEL = """
<mujoco>
  <asset><material name="teal" rgba="0 0.6 0.6 1"/><material name="air" rgba="1 1 1 0"/></asset>
  <worldbody>
    <camera name="plan" pos="0 0 2" projection="orthographic" fovy="1.4"/>
    <geom type="plane" size="0.6 0.4 1" pos="0 0 -0.5" euler="10 5 30" material="teal"/>
    <geom size="0.3" pos="0 0 0.6" rgba="1 1 1 0"/>
    <geom size="0.3" pos="0.3 0 0.6" material="air"/>
    <geom size="0.3" pos="-0.3 0 0.6" group="3"/>
    <body pos="-0.5 0.2 0" euler="20 30 40">
      <freejoint/>
      <geom type="box" size="0.1 0.15 0.2" pos="0.05 0 0" euler="0 20 0" rgba="1 0 0 1"/>
    </body>
    <body pos="0.1 0.1 0" euler="0 70 10">
      <joint type="slide" axis="1 2 0" ref="0.05"/>
      <joint type="ball" pos="0 0.05 0.1"/>
      <geom type="capsule" size="0.08 0.2" material="teal" rgba="0 1 0 1"/>
      <body pos="0.1 0 0.3">
        <joint axis="1 1 0" pos="0 0.1 0" ref="20"/>
        <geom type="cylinder" size="0.12 0.15" rgba="0 0 1 1"/>
        <body pos="0 -0.3 0"><geom type="ellipsoid" size="0.1 0.15 0.25" rgba="1 1 0 1"/></body>
      </body>
    </body>
    <body mocap="true" pos="-0.2 -0.3 0"><geom size="0.15" rgba="1 0 1 1"/></body>
    <body pos="0 -0.6 1.6">
      <joint axis="0.2 0 1"/>
      <inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>
      <camera name="head" pos="0.05 0 0" euler="20 0 0" fovy="50"/>
    </body>
  </worldbody>
</mujoco>
"""
COLOURS = {
    0: (0, 0.6, 0.6),
    4: (1, 0, 0),
    5: (0, 1, 0),
    6: (0, 0, 1),
    7: (1, 1, 0),
    8: (1, 0, 1),
}


def posed(model, qpos):
    data = mujoco.MjData(model)
    data.qpos[:] = qpos
    mujoco.mj_forward(model, data)
    return data


def render(camera, *inputs):
    lowered = jax.jit(camera.render).lower(*inputs)
    return jax.device_get(lowered.compile({"xla_backend_optimization_level": 0})(*inputs))


@pytest.fixture(scope="module", params=["head", "plan"])
def filmed(request):
    """The first pose is as drawn, where ball joints are in gimbal lock."""
    model, rng = mujoco.MjModel.from_xml_string(MODEL), np.random.default_rng(0)
    reach = np.array([0.1] * 3 + [3] * 3 + [0.1] + [3] * 4 + [0.5])
    qpos = np.tile(model.qpos0, (POSES, 1))
    for pose in qpos[1:]:
        mujoco.mj_integratePos(model, pose, rng.uniform(-reach, reach), 1)
    camera = Camera(model, request.param, (HEIGHT, WIDTH))
    return model, request.param, qpos, camera, render(camera, qpos)


def mujoco_rays(model, data, name):
    """Each pixel's geom, depth, and cosine between ray and surface."""
    camera, geom, normal = data.camera(name), np.zeros(1, np.int32), np.zeros(3)
    rotation, fovy = camera.xmat.reshape(3, 3), model.camera(name).fovy[0]
    groups, found = np.array([1, 1, 1, 0, 0, 0], np.uint8), []
    for row, column in np.ndindex(HEIGHT, WIDTH):
        offset = rotation[:, :2] @ [column - (WIDTH - 1) / 2, (HEIGHT - 1) / 2 - row] / HEIGHT
        if name == "plan":
            origin, direction = camera.xpos + offset * fovy, -rotation[:, 2]
        else:
            origin, direction = (
                camera.xpos,
                2 * np.tan(np.radians(fovy / 2)) * offset - rotation[:, 2],
            )
        depth = mujoco.mj_ray(model, data, origin, direction, groups, True, -1, geom, normal)
        found.append((geom[0], depth, -normal @ direction / np.linalg.norm(direction)))
    return np.reshape(np.transpose(found), (3, HEIGHT, WIDTH))


def test_depth_and_colour_agree_with_mujocos_rays(filmed):
    model, name, qpos, camera, image = filmed
    rays = [mujoco_rays(model, posed(model, pose), name) for pose in qpos]
    geom, depth, facing = np.stack(rays, 1)
    assert set(geom.ravel()) == {-1, *COLOURS} and not camera.notices
    np.testing.assert_allclose(image.depth[geom < 0], camera.lens.far, rtol=1e-6)
    assert not image.rgb[geom < 0].any()
    for index, colour in COLOURS.items():
        here = geom == index
        assert here.sum() > 100
        np.testing.assert_allclose(image.depth[here], depth[here], atol=2e-4)
        light = AMBIENT + (1 - AMBIENT) * facing[here]
        np.testing.assert_allclose(image.rgb[here], 255 * np.outer(light, colour), atol=1.5)


@pytest.fixture(scope="module")
def opengl():
    headless = sys.platform == "linux" and "MUJOCO_GL" not in os.environ
    try:
        gl = import_module("mujoco.egl" if headless else "mujoco").GLContext(WIDTH, HEIGHT)
        gl.make_current()
    except Exception as error:  # each OpenGL binding fails in its own way
        pytest.skip(f"no OpenGL: {error}")
    yield
    gl.free()


def opengl_silhouettes(model, name, qpos):
    model.vis.quality.shadowsize = model.vis.quality.offsamples = 0
    context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
    scene, options, camera = mujoco.MjvScene(model, 100), mujoco.MjvOption(), mujoco.MjvCamera()
    options.sitegroup[:] = options.tendongroup[:] = 0
    camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, model.camera(name).id
    area = mujoco.MjrRect(0, 0, WIDTH, HEIGHT)
    images = np.empty((len(qpos), HEIGHT, WIDTH, 3), np.uint8)
    for pose, image in zip(qpos, images, strict=True):
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(model, posed(model, pose), options, None, camera, everything, scene)
        mujoco.mjr_render(area, scene, context)
        mujoco.mjr_readPixels(image, None, area, context)
    context.free()
    return images[:, ::-1].any(-1)


def overlaps(ours, theirs):
    return (ours & theirs).sum((1, 2)) / (ours | theirs).sum((1, 2))


def test_silhouettes_overlap_mujocos(filmed, opengl):
    model, name, qpos, _, image = filmed
    assert overlaps(image.rgb.any(-1), opengl_silhouettes(model, name, qpos)).min() >= 0.9


def test_the_arms_thin_silhouette_overlaps_mujocos(opengl):
    model = load_builtin("primate_arm", contacts=False).model
    qpos = np.random.default_rng(0).uniform(*model.jnt_range.T, (POSES, 2))
    ours = render(Camera(model, "top", (HEIGHT, WIDTH)), qpos).rgb.any(-1)
    assert overlaps(ours, opengl_silhouettes(model, "top", qpos)).min() >= 0.9


def test_samples_place_a_target_within_a_fraction_of_a_pixel():
    """Seen from +x with z up, +y is to the right. A pixel is 0.01 wide at the target."""
    view = View((10, 0, 0), (0, 0, 0), fovy=np.degrees(2 * np.arctan(0.08 / 10)))
    empty = mujoco.MjModel.from_xml_string("<mujoco/>")
    camera = Camera(empty, view, 16, [Sphere(0.01, (1, 0, 0))], samples=4, background=(0, 0, 1))
    centres = np.random.default_rng(0).uniform(-0.05, 0.05, (50, 1, 3))
    image = render(camera, np.zeros((50, 0)), centres)
    cover = 1 - image.rgb[..., 2] / 255
    assert np.array_equal(image.rgb[..., 0] > 0, cover > 0)
    np.testing.assert_allclose(cover.sum((1, 2)).mean(), np.pi, rtol=0.05)
    found = np.einsum("ers,krs->ek", cover, np.indices((16, 16))) / cover.sum((1, 2))[:, None]
    expected = 7.5 + centres[:, 0, [2, 1]] * (-100, 100)
    assert np.sqrt(np.mean((found - expected) ** 2)) < 0.1
    nearest = 10 - centres[:, 0, 0] - 0.01
    np.testing.assert_allclose(image.depth.min((1, 2)), nearest, atol=2e-3)


@pytest.mark.parametrize(
    ("view", "size", "message"),
    [
        ("haed", 8, "unknown camera 'haed'. Did you mean 'head'.*plan, head"),
        ("plan", 8, "'plan' has mode=\"track\""),
        ("head", (8, 0), "not 8×0"),
        (View((0, 0, 1), (0, 0, 0)), 8, "up must not lie along"),
        (View((1, 0, 0), (0, 0, 0), fovy=180), 8, "fovy must be between 0 and 180"),
    ],
)
def test_a_camera_that_cannot_be_used_is_refused(view, size, message):
    model = mujoco.MjModel.from_xml_string(MODEL.replace('name="plan"', 'name="plan" mode="track"'))
    with pytest.raises(MotorloopError, match=message):
        Camera(model, view, size)
