"""Runs a compiled parser in another process, where a damaged file may crash or hang it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.checks import check_size

Arrays = dict[str, np.ndarray]

BASE_SECONDS = 60
SECONDS_PER_BYTE = 2e-6
BASE_MEMORY = 3 * 2**30
MEMORY_PER_BYTE = 64
_REFUSED = 3


def isolated(parse: Callable[[Path], Arrays], path: Path) -> Arrays:
    """`parse(path)`, for a function at the top level of its module."""
    seconds = BASE_SECONDS + SECONDS_PER_BYTE * path.stat().st_size
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    program = f"from {__name__} import serve; serve({parse.__module__!r}, {parse.__name__!r})"
    with tempfile.TemporaryDirectory() as folder:
        reply = Path(folder) / "reply"
        command = [sys.executable, "-P", "-c", program, str(path), str(reply)]
        try:
            ended = subprocess.run(
                command, env=os.environ | settings, capture_output=True, timeout=seconds
            )
        except subprocess.TimeoutExpired:
            raise MotorloopError(f"is damaged: it was not read in {seconds:.0f} s.") from None
        if ended.returncode == _REFUSED:
            raise MotorloopError(reply.read_text(encoding="utf-8"))
        if ended.returncode:
            last_words = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise MotorloopError(f"is damaged or cut short ({last_words or 'its parser crashed'}).")
        with np.load(reply) as arrays:
            return {str(name): arrays[f"arr_{i}"] for i, name in enumerate(arrays["names"])}


def serve(module: str, function: str) -> None:
    path, reply = map(Path, sys.argv[1:])
    if sys.platform == "linux":
        import resource

        limit = BASE_MEMORY + MEMORY_PER_BYTE * path.stat().st_size
        if resource.getrlimit(resource.RLIMIT_DATA)[1] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    try:
        arrays = getattr(import_module(module), function)(path)
        check_size("its arrays", sum(array.size for array in arrays.values()))
    except MotorloopError as error:
        reply.write_text(str(error), encoding="utf-8")
        sys.exit(_REFUSED)
    with reply.open("wb") as file:
        np.savez(file, *arrays.values(), names=list(arrays))
