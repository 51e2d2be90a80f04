"""The error on which the best checkpoint is chosen, which a few bad trials do not decide."""

from collections.abc import Iterable

import numpy as np

CONDITIONS_PER_OUTLIER = 10
OUTLIER_RATIO, LONE_OUTLIER_RATIO = 4, 20


def robust_error(errors: Iterable[float]) -> float:
    """The worst error, leaving out any of the worst tenth that are far above all the rest.

    Of three to nine, only one that is much further off still is left out. One that diverged is
    the worst there is.
    """
    ordered = np.sort(np.nan_to_num(np.fromiter(errors, float), nan=np.inf, posinf=np.inf))
    if 3 <= len(ordered) < CONDITIONS_PER_OUTLIER:
        return float(ordered[-1 - int(LONE_OUTLIER_RATIO * ordered[-2] < ordered[-1] < np.inf)])
    usual = ordered[-1 - len(ordered) // CONDITIONS_PER_OUTLIER]
    return float(ordered[ordered <= OUTLIER_RATIO * usual][-1])
