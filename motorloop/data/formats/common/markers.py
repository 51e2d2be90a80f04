"""Gathers columns of x, y, z and confidence into markers, by name."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.data.formats.common.checks import Place

Groups = list[tuple[str, dict[str, int]]]  # each marker's name, and the column of each part


def group_parts(parts: dict[int, tuple[str, str]], place: Place) -> Groups:
    """`parts` has each column's marker, and 'x', 'y', 'z' or 'confidence'.

    A column that recurs begins another marker of the same name.
    """
    seen: Counter[tuple[str, str]] = Counter()
    found: dict[tuple[str, int], dict[str, int]] = {}
    for column, (name, part) in parts.items():
        seen[name, part] += 1
        found.setdefault((name, seen[name, part]), {})[part] = column
    groups = [(name, found[name, 1] | group) for (name, _), group in found.items()]
    groups = [(name, group) for name, group in groups if set(group) != {"confidence"}]
    axes = _axes(groups)
    for name, group in groups:
        if absent := [axis for axis in axes if axis not in group]:
            where = place(min(group.values()))
            raise MotorloopError(f"{where}: the marker '{name}' has no column for {absent[0]}.")
    return groups


def stack_markers(
    groups: Groups, take: Callable[[Sequence[int]], np.ndarray]
) -> tuple[tuple[str, ...], np.ndarray, np.ndarray | None]:
    """Names, positions, and confidence if any marker has it; the others' is then 1."""
    names, axes = tuple(name for name, _ in groups), _axes(groups)
    values = take([group[axis] for _, group in groups for axis in axes])
    values = values.reshape(len(values), len(groups), len(axes))
    rated = {i: g["confidence"] for i, (_, g) in enumerate(groups) if "confidence" in g}
    if not rated:
        return names, values, None
    confidence = np.ones(values.shape[:2])
    confidence[:, list(rated)] = take(list(rated.values()))
    return names, values, confidence


def _axes(groups: Groups) -> str:
    return "xyz" if any("z" in group for _, group in groups) else "xy"
