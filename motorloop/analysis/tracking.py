"""Tracking error, for positions from any source."""

import numpy as np
from numpy.typing import ArrayLike

from mjx_envs.core.errors import MotorloopError
from motorloop.analysis.arrays import finite
from motorloop.evaluation import scores


def tracking_error(
    marker: ArrayLike, target: ArrayLike, axes: tuple[bool, bool, bool] = (True, True, True)
) -> dict[str, float]:
    """RMSE over the chosen `axes`, and mean distance, for [time, markers, 3] in metres.

    NaN in the target marks a gap, which is left out.
    """
    reached, wanted = finite("marker", marker), np.asarray(target, float)
    if reached.shape != wanted.shape or reached.shape[-1:] != (3,):
        raise MotorloopError(
            "marker and target must both be [time, markers, 3], "
            f"but have shapes {reached.shape} and {wanted.shape}"
        )
    return {
        "rmse_mm": scores.rmse_mm(reached, wanted, np.array(axes, bool)),
        "distance_mm": scores.distance_mm(reached, wanted),
    }
