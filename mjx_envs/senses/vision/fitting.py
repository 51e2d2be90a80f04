"""The primitive that looks most like a mesh: the one whose width is nearest from every side."""

from typing import NamedTuple

import numpy as np

DIRECTIONS = 128
THINNEST = 1e-3  # of a mesh's greatest half-width, so that a flat one keeps a volume


class Fit(NamedTuple):
    kind: str
    size: np.ndarray  # as MuJoCo's `geom_size`
    position: np.ndarray  # in the frame of the vertices
    rotation: np.ndarray


def fit_primitive(vertices: np.ndarray) -> Fit:
    """Its axes are among those of `vertices`, which MuJoCo gives along a mesh's principal axes."""
    directions = np.random.default_rng(0).normal(size=(DIRECTIONS, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    low, high = np.array([(along.min(), along.max()) for along in map(vertices.dot, directions)]).T
    centre = np.linalg.lstsq(directions, (low + high) / 2)[0]
    half_widths = (high - low) / 2

    def fitted(kind: str, rotation: np.ndarray) -> tuple[float, Fit]:
        terms, power = _half_width_terms(kind, np.abs(directions @ rotation))
        weights = np.linalg.lstsq(terms, half_widths**power)[0]
        weights = np.maximum(weights, (THINNEST * half_widths.max()) ** power)
        error = np.linalg.norm((terms @ weights) ** (1 / power) - half_widths)
        size = np.pad(weights ** (1 / power), (0, 3 - len(weights)))
        return float(error), Fit(kind, size, centre, rotation)

    candidates = [fitted(kind, np.eye(3)) for kind in ("ellipsoid", "box")]
    for rotation in (np.roll(np.eye(3), shift, 1) for shift in range(3)):
        candidates += [fitted(kind, rotation) for kind in ("capsule", "cylinder")]
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _half_width_terms(kind: str, directions: np.ndarray) -> tuple[np.ndarray, int]:
    """Along each direction, half-width ** power = terms @ size ** power."""
    x, y, z = directions.T
    terms, power = {
        "ellipsoid": ((x**2, y**2, z**2), 2),
        "box": ((x, y, z), 1),
        "capsule": ((np.ones_like(z), z), 1),
        "cylinder": ((np.hypot(x, y), z), 1),
    }[kind]
    return np.stack(terms, 1), power
