"""Spreads training over devices and hosts, and checks that it fits their memory."""

import os
from contextlib import suppress
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from mjx_envs.core.cores import usable_cores
from motorloop.builders.memory import DoesNotFit, free_bytes

AXIS = "devices"


def cores_as_devices() -> None:
    """XLA keeps most small kernels on one core, so give each core a JAX device of its own.

    A count that the user chose stands, as does that of a JAX which has already started.
    """
    forced = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if forced or jax.config.values["jax_num_cpu_devices"] > 0 or jax.distributed.is_initialized():
        return
    with suppress(RuntimeError):
        jax.config.update("jax_num_cpu_devices", usable_cores())


def on_accelerator() -> bool:
    return jax.default_backend() != "cpu"


def is_leader() -> bool:
    """Whether this is the process that evaluates, logs and saves."""
    return jax.process_index() == 0


def make_mesh(wanted: int | None, parts: int, what: str, useful_cores: int) -> Mesh:
    """Devices that share `parts` things evenly: by default, as many as can and are of use."""
    available = jax.devices()
    if jax.process_count() > 1 and wanted not in (None, len(available)):
        raise DoesNotFit(
            f"a distributed run uses all {len(available)} devices; unset train.devices"
        )
    if wanted is None:
        most = len(available) if on_accelerator() else min(len(available), max(1, useful_cores))
        sharing_evenly = max(count for count in range(1, most + 1) if parts % count == 0)
        wanted = len(available) if jax.process_count() > 1 else sharing_evenly
    if wanted > len(available):
        raise DoesNotFit(f"train.devices={wanted}, but JAX sees only {len(available)}")
    if parts % wanted:
        raise DoesNotFit(f"{what} ({parts}) must be a multiple of the {wanted} devices")
    return Mesh(np.array(available[:wanted]), (AXIS,))


def sharding(mesh: Mesh, split: bool) -> NamedSharding:
    """Split along the first axis, or copied to every device."""
    return NamedSharding(mesh, PartitionSpec(AXIS) if split else PartitionSpec())


def to_devices(tree: Any, shardings: Any, read_only: bool = False) -> Any:
    """Every process holds all of `tree`, and places its own part. A CPU may share `read_only`."""
    place = np.asarray if read_only else np.array
    return jax.tree.map(
        lambda whole, where: jax.make_array_from_callback(
            whole.shape, where, lambda index: place(whole[index])
        ),
        tree,
        shardings,
    )


def to_host(tree: Any) -> Any:
    """Whole NumPy arrays. In a distributed run, every process must make this call."""

    def fetch(array: jax.Array) -> np.ndarray:
        if array.is_fully_addressable or array.is_fully_replicated:
            return np.asarray(array)
        return np.asarray(multihost_utils.process_allgather(array, tiled=True))

    return jax.tree.map(fetch, tree)


def largest_over_processes(*values: int) -> list[int]:
    """Processes must agree on when to stop, and on how many iterations to run."""
    if jax.process_count() == 1:
        return list(values)
    return list(map(int, multihost_utils.process_allgather(np.array(values, np.int32)).max(0)))


def check_memory(mesh: Mesh, state_bytes: int, advice: str) -> None:
    """The state lives on the devices, and a checkpoint takes a copy of it on the host."""
    needs = [("host memory, with a copy to save", 2 * state_bytes, free_bytes())]
    if on_accelerator() and (stats := mesh.local_devices[0].memory_stats()):
        needs.append(("memory on each device", state_bytes // mesh.size, stats["bytes_limit"]))
    for place, needed, free in needs:
        if needed > free:
            raise DoesNotFit(
                f"the replay and networks need {needed / 1e9:,.1f} GB of {place}, "
                f"and {free / 1e9:,.1f} GB is free. {advice}"
            )
