"""The host's memory. A container's limit can be far below that of its machine."""

from pathlib import Path

import psutil

from mjx_envs.core.errors import MotorloopError

CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


class DoesNotFit(MotorloopError):
    """A run needs more memory, or other devices, than there are."""


def total_bytes() -> int:
    limit = CGROUP_LIMIT.read_text().strip() if CGROUP_LIMIT.exists() else "max"
    return min(psutil.virtual_memory().total, int(limit) if limit.isdigit() else 2**63)


def free_bytes() -> int:
    return min(psutil.virtual_memory().available, total_bytes())
