"""MATLAB's variables. A struct's fields are named 'struct.field'."""

from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from motorloop.data.formats.common.checks import check_size
from motorloop.data.formats.common.format import Format, Request
from motorloop.data.formats.common.hdf5 import open_hdf5, read_array
from motorloop.data.formats.common.isolation import Arrays, isolated
from motorloop.data.formats.common.variables import from_variables
from motorloop.data.recording import Recording

# Stands in for what is neither numbers nor text, which matters only if it is needed.
_OTHER = np.zeros(0, complex)


def read(request: Request) -> Recording:
    is_hdf5 = request.head.startswith(b"MATLAB 7.3")
    variables = _parse_v73(request.path) if is_hdf5 else isolated(_parse_v5, request.path)
    return from_variables(request, FORMAT.name, variables)


def _parse_v5(path: Path) -> Arrays:
    import scipy.io

    declared = scipy.io.whosmat(path)
    check_size("its arrays", sum(prod(shape) for _, shape, _ in declared))
    contents = scipy.io.loadmat(path)
    return dict(pair for name, _, _ in declared for pair in _flatten(name, contents.get(name)))


def _flatten(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if type(value) is not np.ndarray:
        yield name, _OTHER
    elif value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _flatten(f"{name}.{field}", value[field].item())
    elif value.dtype == object:
        yield name, _words(list(value.ravel()))
    else:
        yield name, _OTHER if value.dtype.hasobject else value


def _parse_v73(path: Path) -> Arrays:
    with open_hdf5(path) as file:
        items: dict[str, Any] = {}
        file.visititems(items.__setitem__)
        datasets = {name: item for name, item in items.items() if hasattr(item, "dtype")}
        check_size("its arrays", sum(dataset.size for dataset in datasets.values()))
        return {
            name.replace("/", "."): _decode(dataset)
            for name, dataset in datasets.items()
            if not name.startswith("#")  # where cells keep their contents
        }


def _decode(dataset: Any) -> np.ndarray:
    matlab_class = dataset.attrs.get("MATLAB_class")
    if {"MATLAB_empty", "MATLAB_object_decode"} & set(dataset.attrs) or matlab_class is None:
        return _OTHER
    array = read_array(dataset).T
    if matlab_class == b"char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in array])
    if matlab_class == b"cell":
        cells = [dataset.file[reference] for reference in array.ravel()]
        is_text = all(cell.attrs.get("MATLAB_class") == b"char" for cell in cells)
        return _words([_decode(cell) for cell in cells]) if is_text else _OTHER
    return array


def _words(cells: list[Any]) -> np.ndarray:
    if all(isinstance(cell, np.ndarray) and cell.dtype.kind == "U" for cell in cells):
        return np.array(["".join(cell.ravel()) for cell in cells], dtype=str)
    return _OTHER


def _recognises(request: Request) -> bool:
    return request.head.startswith((b"MATLAB 5.0 MAT-file", b"MATLAB 7.3 MAT-file"))


FORMAT = Format("MAT", (".mat",), _recognises, read, selects=True)
