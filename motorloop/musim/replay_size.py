"""How much replay this machine can hold, estimated before JAX has started."""

from motorloop.builders.memory import total_bytes

# Leaves room for the copy that a checkpoint takes, for other programs, and for a smaller GPU.
REPLAY_SHARE = 1 / 16


def steps_that_fit(numbers_per_step: int) -> int:
    """By all the memory, not what is free, so that a resumed run arrives at the same size."""
    return int(total_bytes() * REPLAY_SHARE) // (4 * numbers_per_step)
