"""Finds where a tracker slips: a value leaves its path for a few frames, and comes back."""

from typing import NamedTuple

import numpy as np

from mjx_envs.bodies.continuity import runs

LONGEST_FRAMES, LONGEST_SECONDS = 3, 0.015  # whichever is longer
# A true path can be as many steps from its running median as that reaches to each side.
# A spike is this many more, in the steps that are usual thereabouts.
SPARE_STEPS = 2
# And it is at least this share of the limb's size, or this angle.
LEAST_SHARE, LEAST_RADIANS = 0.02, 0.1


class Spike(NamedTuple):
    label: str
    first: int  # frames of the file, counted from 1
    last: int
    seconds: float  # on the file's clock


def find_spikes(time: np.ndarray, values: np.ndarray, least: np.ndarray) -> np.ndarray:
    """[frames, labels]: true far from the running median. `least` is how far, for each label."""
    from scipy.ndimage import median_filter

    period = np.median(np.diff(time))
    reach = max(LONGEST_FRAMES, round(LONGEST_SECONDS / period))
    paths = values.reshape(*values.shape[:2], -1)
    found = np.zeros(paths.shape[:2], bool)
    for label in range(paths.shape[1]):
        known = np.flatnonzero(~np.isnan(paths[:, label]).any(1))
        if len(known) <= 4 * reach:
            continue
        path = paths[known, label]
        middle = median_filter(path, (2 * reach + 1, 1), mode="mirror")
        strayed = np.linalg.norm(path - middle, axis=1)
        if strayed.max() <= least[label]:
            continue
        speeds = np.linalg.norm(np.diff(path, axis=0), axis=1) / np.diff(time[known])
        usual = median_filter(np.append(speeds, speeds[-1]), 4 * reach + 3, mode="mirror")
        # Beside a gap the frames that are compared lie further apart, and may differ by more.
        padded = np.pad(time[known], reach, mode="reflect", reflect_type="odd")
        spacing = (padded[2 * reach :] - padded[: -2 * reach]) / (2 * reach)
        allowed = (reach + SPARE_STEPS) * usual * spacing
        # At an end the median sees one side only, and lags behind a path that speeds up.
        allowed[:reach] *= 2
        allowed[-reach:] *= 2
        found[known, label] = strayed > np.maximum(allowed, least[label])
    return found


def as_spikes(found: np.ndarray, time: np.ndarray, labels: list[str]) -> list[Spike]:
    spikes = [
        Spike(labels[label], first + 1, end, float(time[first]))
        for label in np.flatnonzero(found.any(0))
        for first, end in runs(found[:, label])
    ]
    return sorted(spikes, key=lambda spike: spike.first)
