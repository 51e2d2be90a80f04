"""How much replay this machine can hold, estimated before JAX has started."""

from pathlib import Path

import psutil

CGROUP_MEMORY_LIMIT = Path("/sys/fs/cgroup/memory.max")
# Leaves room for the copy that a checkpoint takes, for other programs, and for a smaller GPU.
REPLAY_SHARE = 1 / 16


def memory_bytes() -> int:
    """All of it, not what is free, so that a resumed run arrives at the same size."""
    limit = CGROUP_MEMORY_LIMIT.read_text().strip() if CGROUP_MEMORY_LIMIT.exists() else "max"
    return min(psutil.virtual_memory().total, int(limit) if limit.isdigit() else 2**63)


def steps_that_fit(numbers_per_step: int) -> int:
    return int(memory_bytes() * REPLAY_SHARE) // (4 * numbers_per_step)
