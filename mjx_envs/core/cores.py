"""How many cores this process may use."""

import os


def usable_cores() -> int:
    """A cluster job's share, where the system tells it, and not the whole machine."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
