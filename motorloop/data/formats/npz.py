"""NumPy's archives of arrays."""

import zipfile
from math import prod

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.checks import check_size
from motorloop.data.formats.common.format import Format, Request
from motorloop.data.formats.common.variables import from_variables
from motorloop.data.recording import Recording


def read(request: Request) -> Recording:
    variables, total = {}, 0.0
    with zipfile.ZipFile(request.path) as archive:
        for member in archive.namelist():
            name = member.removesuffix(".npy")
            with archive.open(member) as file:
                is_first_version = np.lib.format.read_magic(file) == (1, 0)
                shape, _, dtype = (
                    np.lib.format.read_array_header_1_0(file)
                    if is_first_version
                    else np.lib.format.read_array_header_2_0(file)
                )
                if dtype.hasobject:
                    raise MotorloopError(
                        f"'{name}' holds pickled objects, which are not read. "
                        "Save numbers, and text as numpy.array(words, dtype=str)."
                    )
                total += abs(prod(shape)) * max(1, dtype.itemsize / 8)
                check_size(f"its arrays up to '{name}'", total)
                file.seek(0)
                variables[name] = np.lib.format.read_array(file, allow_pickle=False)
    return from_variables(request, FORMAT.name, variables)


def _recognises(request: Request) -> bool:
    return request.head.startswith(b"PK\3\4") and b".npy" in request.head


FORMAT = Format("NPZ", (".npz",), _recognises, read, selects=True)
