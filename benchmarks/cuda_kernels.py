"""Compiles the specialised step for an A100, with no GPU present, and counts its kernels.

JAX_PLATFORMS=cpu python benchmarks/cuda_kernels.py MODEL.xml [--checkout FOLDER]

It needs JAX's CUDA plugin and `ptxas`, as `pip install ".[cuda]"` gives. Nothing is run.
"""

import argparse
import runpy
import sys
import time
from collections.abc import Callable
from pathlib import Path

import jax
import mujoco
import numpy as np
from jax.experimental import topologies

HERE = Path(__file__).resolve().parent.parent
ENVS, STEPS = 1024, 10
A100 = """
    platform_name: "CUDA" device_description_str: "A100" dnn_version_info { major: 9 minor: 10 }
    gpu_device_info {
      cuda_compute_capability { major: 8 } core_count: 108 fpus_per_core: 64 clock_rate_ghz: 1.41
      threads_per_block_limit: 1024 threads_per_warp: 32 threads_per_core_limit: 2048
      shared_memory_per_block: 49152 shared_memory_per_block_optin: 166912
      shared_memory_per_core: 167936 l2_cache_size: 41943040 device_memory_size: 79050250240
      memory_bandwidth: 2039000000000 registers_per_core_limit: 65536
      registers_per_block_limit: 65536
      block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
    }"""


def counter() -> Callable[..., int]:
    """This checkout's `count_kernels`, whichever checkout's physics is imported."""
    return runpy.run_path(str(HERE / "motorloop/training/kernels.py"))["count_kernels"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path, help="an MJCF file; its contacts are turned off")
    parser.add_argument("--checkout", type=Path, default=HERE)
    options = parser.parse_args()
    sys.path.insert(0, str(options.checkout))
    from mjx_envs.physics.base import PhysicsState
    from mjx_envs.physics.fused import FusedPhysics

    jax.default_backend = lambda: "gpu"  # earlier checkouts ask, and step a CPU's batch in blocks
    target = topologies.get_topology_desc("a100", "cuda", target_config=A100, topology="1x1x1")
    place = jax.sharding.SingleDeviceSharding(target.devices[0])
    model = mujoco.MjModel.from_xml_path(str(options.model))
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    *state, ctrl = (
        jax.ShapeDtypeStruct((ENVS, size), np.float32, sharding=place)
        for size in (model.nq, model.nv, model.na, model.nv, model.nu)
    )
    physics = FusedPhysics(model, [])

    def step(state: PhysicsState, ctrl: jax.Array) -> tuple[jax.Array, ...]:
        return physics.step(state, ctrl, STEPS)[:3]

    gradient = jax.grad(lambda *inputs: sum((x[-1] ** 2).sum() for x in step(*inputs)), (0, 1))
    for name, function in {"step": step, "gradient": gradient}.items():
        start = time.perf_counter()
        lowered = jax.jit(function).lower(PhysicsState(*state), ctrl)
        program, count = lowered.compile({"xla_gpu_autotune_level": 0}).as_text(), counter()
        held, launched = count(program, unrolled=False), count(program)
        took = time.perf_counter() - start
        print(
            f"{name}: {held} kernels, {launched} launches in {STEPS} steps, {took:.1f} s to compile"
        )


if __name__ == "__main__":
    main()
