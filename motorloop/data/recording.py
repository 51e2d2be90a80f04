"""What every reader returns."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

# Points in space; joint angles; and any other channels, such as neurons, EMG or a stimulus.
Kind = Literal["markers", "angles", "signals"]

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
RADIANS = {"rad": 1.0, "deg": np.pi / 180}
PIXELS = "pixels"


@dataclass(frozen=True)
class Recording:
    """Values as the file has them. What the file does not state is None, and never guessed."""

    path: Path
    format: str
    names: tuple[str, ...]
    values: np.ndarray  # [frames, names] or, for markers, [frames, names, 2 or 3]; NaN in a gap
    time: np.ndarray | None = None  # [frames] in seconds, rising, on the file's own clock
    unit: str | None = None  # a key of METRES or RADIANS, PIXELS, or the file's own word
    confidence: np.ndarray | None = None  # [frames, names]
    notices: tuple[str, ...] = ()
    # One for each name, where they differ: a file of angles may also hold lengths and forces.
    units: tuple[str | None, ...] | None = None
    also_holds: tuple[tuple[Kind, str | None], ...] = ()  # as (kind, select)
    # Names that the file gives more than once. The later ones are in `names` as NAME#2 and so on.
    duplicates: tuple[str, ...] = ()

    def noting(self, *notices: str) -> "Recording":
        return replace(self, notices=(*self.notices, *notices))

    @property
    def unit_by_name(self) -> dict[str, str | None]:
        return dict(zip(self.names, self.units or [self.unit] * len(self.names), strict=True))

    @property
    def missing(self) -> np.ndarray:
        """[frames, names]: true in a gap."""
        gaps = np.isnan(self.values)
        return gaps.any(axis=2) if gaps.ndim == 3 else gaps

    @property
    def rate(self) -> float | None:
        """The mean rate in Hz."""
        if self.time is None or len(self.time) < 2:
            return None
        return float((len(self.time) - 1) / (self.time[-1] - self.time[0]))
