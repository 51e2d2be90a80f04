"""Gathers columns of x, y, z and confidence into markers, by name."""

from collections.abc import Callable, Sequence

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.checks import Place

Groups = dict[str, dict[str, int]]  # by marker, the column of each part


def group_parts(parts: dict[int, tuple[str, str]], place: Place) -> Groups:
    """`parts` has each column's marker, and 'x', 'y', 'z' or 'confidence'."""
    groups: Groups = {}
    for column, (name, part) in parts.items():
        first = groups.setdefault(name, {}).setdefault(part, column)
        if first != column:
            raise MotorloopError(
                f"{place(column)}: duplicate name '{name}' ({part}), first seen at {place(first)}."
            )
    groups = {name: group for name, group in groups.items() if set(group) != {"confidence"}}
    axes = _axes(groups)
    for name, group in groups.items():
        if absent := [axis for axis in axes if axis not in group]:
            where = place(min(group.values()))
            raise MotorloopError(f"{where}: the marker '{name}' has no column for {absent[0]}.")
    return groups


def stack_markers(
    groups: Groups, take: Callable[[Sequence[int]], np.ndarray]
) -> tuple[np.ndarray, np.ndarray | None]:
    """Positions, and confidence if any marker has it; the others' is then 1."""
    axes = _axes(groups)
    values = take([group[axis] for group in groups.values() for axis in axes])
    values = values.reshape(len(values), len(groups), len(axes))
    rated = {i: g["confidence"] for i, g in enumerate(groups.values()) if "confidence" in g}
    if not rated:
        return values, None
    confidence = np.ones(values.shape[:2])
    confidence[:, list(rated)] = take(list(rated.values()))
    return values, confidence


def _axes(groups: Groups) -> str:
    return "xyz" if any("z" in group for group in groups.values()) else "xy"
