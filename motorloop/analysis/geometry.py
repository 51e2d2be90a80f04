"""Properties of one population, which a model and a recording should share."""

import numpy as np

from mjx_envs.core.errors import MotorloopError
from motorloop.analysis.arrays import Activity, require_positive
from motorloop.analysis.components import RANK_TOLERANCE
from motorloop.analysis.stacks import Stack, centred, parts, power, stack_of

OVERLAP_COMPONENTS = 4


def share_of(stack: Stack) -> float | None:
    common, specific = parts(stack)
    shared = len(stack) * power(common)
    return shared / (shared + power(specific)) if len(stack) > 1 and centred(stack).any() else None


def with_share(stack: Stack, share: float) -> Stack:
    """With its common part rescaled to that share of the variance, if it has both parts."""
    common, specific = parts(stack)
    shared, own = len(stack) * power(common), power(specific)
    if not shared or not own:
        return stack
    return common * np.sqrt(share / shared) + specific * np.sqrt((1 - share) / own)


def dimensions_of(stack: Stack) -> float | None:
    rows = centred(stack)
    return power(rows) ** 2 / power(rows.T @ rows) if rows.any() else None


def overlap_of(
    preparation: Stack, movement: Stack, components: int = OVERLAP_COMPONENTS
) -> float | None:
    before, during = (centred(parts(epoch)[1]) for epoch in (preparation, movement))
    if not before.any() or not during.any():
        return None
    variance, axes = np.linalg.eigh(during.T @ during)
    # An axis along which nothing moves is arbitrary, and may not take any of the variance.
    axes = axes[:, variance > RANK_TOLERANCE * variance[-1]][:, -components:]
    return power(before @ axes) / float(np.linalg.eigvalsh(before.T @ before)[-components:].sum())


def common_share(activity: Activity) -> float:
    """The share of the variance that is the same in every condition.

    Args:
        activity: `{condition: [time, channels]}`, with 2 or more conditions. Each is stretched
            to their median length.

    Returns:
        The variance of the mean over conditions, over the whole variance: from 0 to 1.
    """
    return share_of(stack_of("activity", activity, 2)) or 0.0


def participation_ratio(activity: Activity) -> float:
    """About how many dimensions the activity fills.

    Args:
        activity: `{condition: [time, channels]}`. Each is stretched to their median length.

    Returns:
        (Σλ)² / Σλ², where λ are the variances of the principal components. It is n where n
        components have equal variance and the rest have none.
    """
    return dimensions_of(stack_of("activity", activity)) or 0.0


def preparatory_overlap(
    preparation: Activity, movement: Activity, components: int = OVERLAP_COMPONENTS
) -> float:
    """Whether preparing a movement uses the same dimensions as making it.

    The mean over conditions is first subtracted from both epochs.

    Args:
        preparation: `{condition: [time, channels]}` during the wait, for 2 or more conditions.
        movement: The same channels during the movement.
        components: How many leading principal axes stand for each epoch.

    Returns:
        Preparatory variance along the movement's axes, over that along its own: 0 if the two
        are at right angles, and 1 if they are the same.
    """
    require_positive(components=components)
    before, during = stack_of("preparation", preparation, 2), stack_of("movement", movement, 2)
    if before.shape[-1] != during.shape[-1]:
        raise MotorloopError(
            f"preparation has {before.shape[-1]} channels, but movement has {during.shape[-1]}"
        )
    if (found := overlap_of(before, during, components)) is None:
        raise MotorloopError("the conditions must differ in both preparation and movement")
    return found
