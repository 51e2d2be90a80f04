"""Which of a file's `learner` keys still apply when an override chooses another learner."""

from collections.abc import Callable

from motorloop.config.parsing import Flat


def carried(candidates: Flat, accepts: Callable[[Flat], bool]) -> Flat:
    """As many as the new learner accepts. Some are valid only together, so all are tried first."""
    if accepts(candidates):
        return candidates
    kept: Flat = {}
    # Twice, since a later key may be what makes an earlier one valid.
    for key in [*candidates] * 2:
        if key not in kept and accepts(kept | {key: candidates[key]}):
            kept[key] = candidates[key]
    return kept
