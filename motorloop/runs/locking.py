"""Keeps two processes from training into one folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from mjx_envs.core.errors import MotorloopError

LOCK = ".lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Creates the folder. If nothing is written into it meanwhile, it leaves no trace."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    is_new = not (folder / LOCK).exists()
    try:
        lock = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout as error:
        raise MotorloopError(f"another process is training into {folder}") from error
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # a folder that is not empty stays
                if is_new:
                    (folder / LOCK).unlink()
                for path in made:
                    path.rmdir()
