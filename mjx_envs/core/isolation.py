"""Runs a compiled parser in another process, where a damaged file may crash or hang it."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from mjx_envs.core.errors import MotorloopError

Arrays = dict[str, np.ndarray]

BASE_MEMORY = 3 * 2**30
MEMORY_PER_BYTE = 64
_REFUSED = 3


def in_another_process(path: Path, seconds: float, *functions: str) -> Arrays:
    """What `functions`, each named as "module:function", make in turn of `path`."""
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    program = f"from {__name__} import serve; serve(*{functions!r})"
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


def serve(*functions: str) -> None:
    path, reply = map(Path, sys.argv[1:])
    if sys.platform == "linux":
        import resource

        limit = BASE_MEMORY + MEMORY_PER_BYTE * path.stat().st_size
        if resource.getrlimit(resource.RLIMIT_DATA)[1] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    result: Any = path
    try:
        for function in functions:
            result = resolve_name(function)(result)
    except MotorloopError as error:
        reply.write_text(str(error), encoding="utf-8")
        sys.exit(_REFUSED)
    with reply.open("wb") as file:
        np.savez(file, *result.values(), names=list(result))
