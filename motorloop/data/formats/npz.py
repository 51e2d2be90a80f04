"""NumPy's arrays, and archives of them."""

import zipfile
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import IO

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.checks import check_size
from motorloop.data.formats.common.format import Format, Request
from motorloop.data.formats.common.tables import Contents, contents_of, flattened
from motorloop.data.formats.common.variables import from_variables
from motorloop.data.recording import Recording


def read(request: Request) -> Recording:
    return from_variables(request, FORMAT.name, read_arrays(request.path))


def read_contents(path: Path) -> Contents:
    return contents_of(dict(flattened(read_arrays(path))))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    variables: dict[str, np.ndarray] = {}
    total = 0.0
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            name = member.removesuffix(".npy")
            with archive.open(member) as file:
                variables[name] = array = _read_array(file, name, total)
            total += array.size * max(1, array.itemsize / 8)
    return variables


def read_npy(request: Request) -> Recording:
    """Its one array is named for the kind that is asked for, so that every trial's is alike."""
    with request.path.open("rb") as file:
        array = _read_array(file, request.path.stem, 0)
    name = request.kind or ("markers" if array.ndim > 2 else "signals")
    return from_variables(replace(request, select=None), NPY_FORMAT.name, {name: array})


def _read_array(file: IO[bytes], name: str, already_read: float) -> np.ndarray:
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    shape, _, dtype = (
        np.lib.format.read_array_header_1_0(file)
        if is_first_version
        else np.lib.format.read_array_header_2_0(file)
    )
    if dtype.hasobject:
        raise MotorloopError(
            f"'{name}' holds pickled objects, which are not read. "
            "Save numbers with numpy.savez, and text as numpy.array(words, dtype=str)."
        )
    size = abs(prod(shape)) * max(1, dtype.itemsize / 8)
    check_size(f"its arrays up to '{name}'", already_read + size)
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def _recognises(request: Request) -> bool:
    return request.head.startswith(b"PK\3\4") and b".npy" in request.head


FORMAT = Format("NPZ", (".npz",), _recognises, read, selects=True, contents=read_contents)
NPY_FORMAT = Format(
    "NPY", (".npy",), lambda request: request.head.startswith(b"\x93NUMPY"), read_npy
)
