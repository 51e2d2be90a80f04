"""Sorts trials into named conditions, and averages them."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from mjx_envs.core.errors import MotorloopError, some
from motorloop.data.preparation.selection import MAX_CONDITIONS
from motorloop.data.sessions.columns import Label, as_text, column_of, labels_of
from motorloop.data.sessions.cutting import Cut

DIRECTION = "direction"
PARTS = 4  # into which a condition's trials are dealt, for its noise ceiling
LONGEST_NAME = 100
_NOT_IN_A_FILE_NAME = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.')


class Group(NamedTuple):
    rows: np.ndarray
    number: int | None  # by which data.train and data.test may name it


def groups_of(cut: Cut, reserved: Collection[str]) -> dict[str, Group]:
    """By name, in the order of their values. No name is `reserved`."""
    if not cut.data.group_by:
        found = [(f"trial{cut.numbers[r]}", Group(np.array([r]), cut.numbers[r])) for r in cut.rows]
    else:
        found = _by_value(cut)
    if len(found) > MAX_CONDITIONS:
        raise MotorloopError(
            f"the session has {len(found):,} conditions, and the limit is {MAX_CONDITIONS:,}. "
            "Use data.where or data.group_by."
        )
    groups, taken = {}, set(reserved)
    for text, group in found:
        name = _NOT_IN_A_FILE_NAME.sub("_", text)[:LONGEST_NAME]
        while name.lower() in taken:
            name += "_recorded" if name.lower() in reserved else "_"
        taken.add(name.lower())
        groups[name] = group
    return groups


def _by_value(cut: Cut) -> list[tuple[str, Group]]:
    table, names = cut.session.table, cut.data.group_by
    is_found = [name.lower() == DIRECTION and not column_of(table, name) for name in names]
    columns = [
        _directions(cut) if found else labels_of(table, "data.group_by", name)
        for name, found in zip(names, is_found, strict=True)
    ]
    labels = list(zip(*columns, strict=True))
    cut.leave_out([not any(labels[row]) for row in cut.rows], f"they have no {' or '.join(names)}")

    def text(row: int) -> str:
        pairs = zip(labels[row], is_found, strict=True)
        return "_".join("deg" * found + as_text(label) for label, found in pairs)

    def gathered(rows: Sequence[int]) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for row in rows:
            found.setdefault(text(row).lower(), []).append(row)
        return found

    kept = gathered(cut.rows.tolist())
    asked = {} if any(is_found) else gathered([row for row in cut.asked if any(labels[row])])
    if empty := [
        f"{text(rows[0])} (of {len(rows):,})" for k, rows in asked.items() if k not in kept
    ]:
        cut.say(f"{len(empty):,} of {len(asked):,} groups have no trial left: {some(empty, 12)}.")
    ordered = sorted(kept.values(), key=lambda rows: labels[rows[0]])
    numbers = [int(x) if (x := text(rows[0])).isdecimal() else None for rows in ordered]
    return [
        (text(rows[0]), Group(np.array(rows), n)) for rows, n in zip(ordered, numbers, strict=True)
    ]


def _directions(cut: Cut) -> list[Label]:
    """Degrees from the recording's x towards its y, to the farthest point, in equal sectors."""
    travelled = (cut.paths[row][:, -1, :2] - cut.paths[row][0, -1, :2] for row in cut.rows)
    x, y = np.transpose([path[np.linalg.norm(path, axis=1).argmax()] for path in travelled])
    count, width = cut.data.directions, 360 / cut.data.directions
    angles = np.arctan2(y, x)
    # Targets lie on the axes, or else halfway between those directions.
    offset = 0.5 * (np.cos(count * angles).mean() < -0.2)
    sectors = np.round(np.degrees(angles) / width - offset) % count + offset
    if (used := len(set(sectors[np.hypot(x, y) > 0]))) < count:
        cut.say(f"{count - used} of the {count} data.directions have no trial.")
    labels: list[Label] = [()] * cut.session.table.rows
    for row, sector, size in zip(cut.rows, sectors, np.hypot(x, y), strict=True):
        labels[row] = (round(float(sector * width), 1),) if size > 0 else ()
    return labels


def averaged(trials: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The mean of [trials, samples, channels], and a few stand-ins for those trials.

    A channel counts only in the trials in which it has no NaN. The stand-ins are means of every
    fourth trial, moved and scaled so that their own mean is the same, and is as uncertain.
    """
    seen = ~np.isnan(trials).any(1)
    if len(trials) == 1:
        return np.where(seen, trials[0], np.nan), None
    parts = min(PARTS, len(trials))
    dealt = np.array([seen & ((np.cumsum(seen, 0) - 1) % parts == part) for part in range(parts)])
    sums = np.einsum("ptc,tsc->psc", dealt, np.nan_to_num(trials), dtype=float)
    sizes, total = dealt.sum(1)[:, None], seen.sum(0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean, means, filled = sums.sum(0) / total, sums / sizes, np.minimum(total, parts)
        strays = means - np.nansum(means, 0) / filled
        noise = (filled - 1) / filled * np.where(sizes > 0, 1 / sizes, 0).sum(0)
        strays *= np.sqrt(parts * (parts - 1) / (total * noise))
    return mean, (mean + np.nan_to_num(strays, posinf=0, neginf=0)).astype(np.float32)
