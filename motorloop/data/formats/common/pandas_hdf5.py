"""A pandas frame with several levels of column names. pandas itself would unpickle them."""

from typing import Any

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.checks import check_size
from motorloop.data.formats.common.hdf5 import read_array, read_strings
from motorloop.data.safe_pickle import parse_pickle

Labels = list[tuple[str, ...]]


def read_frame(group: Any) -> tuple[np.ndarray, Labels, np.ndarray]:
    """The index, the columns' labels, and the values. A block holds the columns of one dtype."""
    index, blocks = _table(group) if "table" in group else _fixed(group)
    for labels, block in blocks:
        if block.dtype.kind not in "fiu" or block.shape != (len(index), len(labels)):
            raise MotorloopError(
                f"'{group.name}' has {block.dtype} of shape {block.shape}, "
                f"where {len(index)} rows of {len(labels)} numbers belong."
            )
    labels = [label for block_labels, _ in blocks for label in block_labels]
    return index, labels, np.hstack([block for _, block in blocks], dtype=float)


def _table(group: Any) -> tuple[np.ndarray, list[tuple[Labels, np.ndarray]]]:
    rows = read_array(group["table"])
    fields = _unpickled(group, "values_cols")
    blocks = [(_unpickled(group["table"], f"{field}_kind"), rows[field]) for field in fields]
    return rows["index"], blocks


def _unpickled(item: Any, attribute: str) -> Any:
    return parse_pickle(bytes(item.attrs[attribute]), f"attribute '{attribute}' of '{item.name}'")


def _fixed(group: Any) -> tuple[np.ndarray, list[tuple[Labels, np.ndarray]]]:
    if "axis1" not in group or "axis0_nlevels" not in group.attrs:
        raise MotorloopError(f"'{group.name}' is not a table of frames by body parts.")
    names = [f"block{number}" for number in range(min(group.attrs["nblocks"], len(group)))]
    check_size(f"'{group.name}'", sum(group[f"{name}_values"].size for name in names))
    blocks = [(_labels(group, f"{n}_items"), read_array(group[f"{n}_values"])) for n in names]
    return read_array(group["axis1"]), blocks


def _labels(group: Any, axis: str) -> Labels:
    levels = []
    for level in range(group.attrs[f"{axis}_nlevels"]):
        words = read_strings(group[f"{axis}_level{level}"])
        levels.append([words[code] for code in read_array(group[f"{axis}_label{level}"])])
    return list(zip(*levels, strict=True))
