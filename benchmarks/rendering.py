"""Frames per second of the ray caster, MuJoCo's OpenGL renderer and MJX's rays, in one run.

Without a GPU, OpenGL is Mesa's software renderer. It is given its best case: no shadows,
reflections, sites or tendons, and a buffer no larger than the image.
"""

import argparse
import copy
import os
import statistics
import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

import jax
import mujoco
import numpy as np
from harness import REPOSITORY, print_table

from mjx_envs.physics.mjx import MjxPhysics, mjx
from mjx_envs.senses.vision.camera import Camera, Sphere
from motorloop.builders.compilation import compile_program

TARGET = Sphere(0.02, (0.9, 0.2, 0.2))
CAMERA = "top"


class Workload(NamedTuple):
    model: mujoco.MjModel
    size: int
    qpos: np.ndarray
    targets: np.ndarray


def arm(extra_geoms: int) -> mujoco.MjModel:
    """The built-in arm, with beads of every solid kind on its forearm."""
    spec = mujoco.MjSpec.from_file(
        str(REPOSITORY / "mjx_envs" / "bodies" / "models" / "primate_arm.xml")
    )
    spec.add_material(name="unused")  # `mjx.ray` fails on a model that has none
    rng = np.random.default_rng(0)
    kinds = ("SPHERE", "CAPSULE", "ELLIPSOID", "CYLINDER", "BOX")
    for index in range(extra_geoms):
        kind = getattr(mujoco.mjtGeom, f"mjGEOM_{kinds[index % len(kinds)]}")
        spec.body("forearm").add_geom(type=kind, size=[0.01] * 3, pos=rng.uniform(-0.1, 0.1, 3))
    return spec.compile()


def make_workload(model: mujoco.MjModel, size: int, envs: int) -> Workload:
    rng = np.random.default_rng(0)
    qpos = rng.uniform(*model.jnt_range.T, (envs, model.nq))
    return Workload(model, size, qpos, rng.uniform((-0.15, 0.1, 0), (0.15, 0.3, 0), (envs, 1, 3)))


def frames_per_second(run: Callable[[], object], frames: int, seconds: float) -> float:
    run()
    times, end = [], time.perf_counter() + seconds
    while (began := time.perf_counter()) < end or len(times) < 3:
        run()
        times.append(time.perf_counter() - began)
    return frames / statistics.median(times)


def ray_caster(work: Workload, samples: int, seconds: float) -> tuple[float, float]:
    """Frames per second, and the seconds that compiling takes."""
    camera = Camera(work.model, CAMERA, work.size, [TARGET], samples=samples)
    inputs = jax.device_put((work.qpos, work.targets))
    began = time.perf_counter()
    program = compile_program(jax.jit(camera.render).lower(*inputs))
    compiling = time.perf_counter() - began
    rate = frames_per_second(
        lambda: jax.block_until_ready(program(*inputs)), len(work.qpos), seconds
    )
    return rate, compiling


def mjx_rays(work: Workload, seconds: float) -> float:
    """Distances alone, with no target and no shading."""
    model, blank = mjx.put_model(work.model, impl="jax"), mjx.make_data(work.model, impl="jax")
    directions = Camera(work.model, CAMERA, work.size).lens.rays()[1].T
    origin = work.model.camera(CAMERA).pos

    def distances(qpos: jax.Array) -> jax.Array:
        data = mjx.kinematics(model, blank.replace(qpos=qpos))
        return jax.vmap(lambda direction: mjx.ray(model, data, origin, direction))(directions)

    qpos = jax.device_put(work.qpos)
    lowered = jax.jit(jax.vmap(distances)).lower(qpos)
    programs = [compile_program(lowered, options) for options in ({}, MjxPhysics.cpu_options)]
    return max(
        frames_per_second(lambda run=run: jax.block_until_ready(run(qpos)), len(qpos), seconds)
        for run in programs
    )


def opengl(work: Workload, samples: int, seconds: float) -> float:
    model = copy.copy(work.model)
    model.vis.global_.offwidth = model.vis.global_.offheight = work.size
    model.vis.quality.shadowsize, model.vis.quality.offsamples = 0, samples * (samples > 1)
    context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
    data, scene, options = mujoco.MjData(model), mujoco.MjvScene(model, 1000), mujoco.MjvOption()
    options.sitegroup[:] = options.tendongroup[:] = 0
    scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
    camera, area = mujoco.MjvCamera(), mujoco.MjrRect(0, 0, work.size, work.size)
    camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, model.camera(CAMERA).id
    rgb, depth = np.empty((work.size, work.size, 3), "B"), np.empty((work.size, work.size), "f")
    ball = mujoco.mjtGeom.mjGEOM_SPHERE, np.full(3, TARGET.radius)
    upright, rgba = np.eye(3).ravel(), np.array([*TARGET.colour, 1], "f")

    def run() -> None:
        for qpos, (target,) in zip(work.qpos, work.targets, strict=True):
            data.qpos[:] = qpos
            mujoco.mj_kinematics(model, data)
            mujoco.mj_camlight(model, data)
            mujoco.mjv_updateScene(
                model, data, options, None, camera, mujoco.mjtCatBit.mjCAT_ALL, scene
            )
            mujoco.mjv_initGeom(scene.geoms[scene.ngeom], *ball, target, upright, rgba)
            scene.ngeom += 1
            mujoco.mjr_render(area, scene, context)
            mujoco.mjr_readPixels(rgb, depth, area, context)

    rate = frames_per_second(run, len(work.qpos), seconds)
    context.free()
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=32)
    parser.add_argument("--envs", type=int, nargs="+", default=[8, 32])
    parser.add_argument("--samples", type=int, nargs="+", default=[1, 4], help="per pixel")
    parser.add_argument("--extra-geoms", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=1.0, help="for each measurement")
    args = parser.parse_args()

    jax.config.update("jax_enable_compilation_cache", False)
    headless = sys.platform == "linux" and "MUJOCO_GL" not in os.environ
    gl = import_module("mujoco.egl" if headless else "mujoco").GLContext(args.size, args.size)
    gl.make_current()
    api = import_module("OpenGL.GL")
    print(f"OpenGL: {api.glGetString(api.GL_RENDERER).decode()}; JAX: {jax.default_backend()}")

    model, rows = arm(args.extra_geoms), []
    for envs in args.envs:
        work = make_workload(model, args.size, envs)
        for samples in args.samples:
            ours, compiling = ray_caster(work, samples, args.seconds)
            row = [envs, samples, f"{compiling:.1f}", f"{ours:,.0f}"]
            rival = mjx_rays(work, args.seconds) if samples == 1 else None
            for rate in (opengl(work, samples, args.seconds), rival):
                row += ["", ""] if rate is None else [f"{rate:,.0f}", f"{ours / rate:.1f}×"]
            rows.append(row)
    gl.free()
    print(f"{args.size}×{args.size}, {model.ngeom} geoms and a target, in frames per second")
    rates = ["Ray caster", "OpenGL", "Ratio", "`mjx.ray`", "Ratio"]
    print_table(["Environments", "Samples", "Compiling (s)", *rates], rows)


if __name__ == "__main__":
    main()
