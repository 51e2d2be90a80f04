"""The host's memory. A container's or a job's limit can be far below that of its machine."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import psutil

from mjx_envs.core.errors import MotorloopError

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
NEW_OBJECTS = 50_000  # between two searches for cycles


class DoesNotFit(MotorloopError):
    """A run needs more memory, or other devices, than there are."""


def _cgroup_limits() -> Iterator[int]:
    """Of this process's group and of all above it, in either version of cgroups."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        own = PurePosixPath(group.lstrip("/"))
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for path in (CGROUPS / controllers / place / name for place in (own, *own.parents)):
            if os.access(path, os.R_OK) and (limit := path.read_text().strip()).isdigit():
                yield int(limit)


def _slurm_limits() -> Iterator[int]:
    """Some clusters enforce these by watching the job, without a cgroup. 0 means the whole node."""
    per_node, per_cpu, cpus = (
        int(value) if (value := os.environ.get(f"SLURM_{name}", "")).isdigit() else 0
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    if megabytes := per_node or per_cpu * cpus:
        yield megabytes * 2**20


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Importing and tracing make a million objects that last, which Python would keep searching."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0] and max(usual[0], NEW_OBJECTS))  # 0 means never
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def total_bytes() -> int:
    return min([psutil.virtual_memory().total, *_cgroup_limits(), *_slurm_limits()])


def free_bytes() -> int:
    return min(psutil.virtual_memory().available, total_bytes())
