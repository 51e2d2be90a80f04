"""JAX's threads do not survive a fork, so a forked process would wait for them for ever."""

import os

from mjx_envs.core.errors import MotorloopError

_users: set[int] = set()  # the processes in which an environment has started JAX


def note_use() -> None:
    _users.add(os.getpid())


def is_forked() -> bool:
    return bool(_users - {os.getpid()})


def fork_error() -> MotorloopError:
    return MotorloopError(
        "this process was forked from one that has started JAX, and would hang. Start it with "
        '"spawn", as in gymnasium.vector.AsyncVectorEnv(makers, context="spawn").'
    )
