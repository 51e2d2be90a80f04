"""How fast a back end steps many bodies, spread over the devices as training spreads them."""

import statistics
import time

import jax
import mujoco

from mjx_envs.physics.base import Physics
from motorloop.builders.prepared import PreparedTask
from motorloop.builders.stepping import compile_control_step, sample_states
from motorloop.training import devices
from motorloop.training.kernels import count_kernels
from motorloop.training.sizing import useful_devices

LEAST_TIMINGS = 3


def time_physics(
    prepared: PreparedTask, physics: Physics, envs: int, seconds: float
) -> dict[str, float]:
    """The median of timings that last that many `seconds` together, from the data's poses."""
    useful = 1 if physics.name in ("mujoco", "warp") else useful_devices(envs)
    sharding = devices.sharding(devices.make_mesh(None, envs, "the width", useful), split=True)
    substeps, began = prepared.setup.playback.repeat, time.perf_counter()
    program = compile_control_step(physics, prepared.setup.model, envs, substeps, sharding)
    compiling = time.perf_counter() - began
    inputs = jax.device_put(sample_states(prepared, envs), sharding)
    jax.block_until_ready(program(*inputs))
    timings: list[float] = []
    while len(timings) < LEAST_TIMINGS or sum(timings) < seconds:
        began = time.perf_counter()
        jax.block_until_ready(program(*inputs))
        timings.append(time.perf_counter() - began)
    return {
        "steps_per_second": envs * substeps / statistics.median(timings),
        "kernels": count_kernels(program.as_text() or ""),
        "compile_seconds": compiling,
    }


def kernels_of_physics(physics: Physics, model: mujoco.MjModel, substeps: int) -> int:
    """In one control step of 64 environments. A loop that ends on a condition counts once."""
    program = compile_control_step(physics, model, 64, substeps)
    return count_kernels(program.as_text() or "")
