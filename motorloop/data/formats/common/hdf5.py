"""Opens HDF5 that stays within its own file, and reads arrays of a bounded size."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.checks import check_size
from motorloop.data.formats.common.format import Request

SUFFIXES = (".h5", ".hdf5", ".hdf")
_MAX_COMPRESSION = 100  # beyond this, even an array that is not read must be within the limit


def is_hdf5_with(request: Request, member: str | None = None, attribute: str = "") -> bool:
    """Whether the root has that member, or a member with that attribute."""
    if not request.head.startswith(b"\x89HDF"):
        return False
    import h5py

    with h5py.File(request.path, "r") as file:
        if member:
            return member in list(file)
        own = [name for name in file if isinstance(file.get(name, getlink=True), h5py.HardLink)]
        return any(attribute in file[name].attrs for name in own)


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    import h5py

    with h5py.File(path, "r") as file:
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        for name, link in links.items():
            if isinstance(link, h5py.ExternalLink):
                raise MotorloopError(f"'{name}' links to another file, which is not followed.")
            if isinstance(link, h5py.HardLink) and isinstance(item := file[name], h5py.Dataset):
                _check_dataset(item)
        yield file


def read_array(dataset: Any) -> np.ndarray:
    check_size(f"'{dataset.name}'", _size(dataset, dataset.shape))
    return np.asarray(dataset[()])


def read_strings(dataset: Any) -> tuple[str, ...]:
    return tuple(item.decode(errors="backslashreplace") for item in read_array(dataset).ravel())


def _check_dataset(dataset: Any) -> None:
    if dataset.is_virtual or dataset.external:
        raise MotorloopError(f"'{dataset.name}' keeps its data in another file, which is not read.")
    check_size(f"a chunk of '{dataset.name}'", _size(dataset, dataset.chunks))
    if dataset.nbytes > _MAX_COMPRESSION * dataset.id.get_storage_size():
        check_size(f"'{dataset.name}'", _size(dataset, dataset.shape))


def _size(dataset: Any, shape: tuple[int, ...] | None) -> float:
    """In numbers, of which a record or a string counts as several."""
    return prod(shape or ()) * max(1, dataset.dtype.itemsize / 8)
