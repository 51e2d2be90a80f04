"""Which single trials are bad, as against a mistake that spoils them all."""

from collections.abc import Mapping, Sequence

import numpy as np

from mjx_envs.core.errors import some
from mjx_envs.tasks.tracking.motion import Motion
from mjx_envs.tasks.tracking.setup import TrackingSetup
from motorloop.checks.findings import Finding
from motorloop.checks.ik import FAILING_SHARE, SUSPICIOUS, Reach, mean_residual
from motorloop.data.preparation.clips import MOST_REASONS, Screening
from motorloop.data.preparation.selection import as_override
from motorloop.data.preparation.spikes import Spike
from motorloop.data.preparation.wording import by_reason

# A bad trial is this many times worse than the usual one.
UNUSUAL = 3.0
FEW_FRAMES, MOSTLY_GAPS, SLOWER_CLOCK = 10, 0.5, 100
MOST_EXCLUDED = 200  # entries in a printed line
MOST_SPIKES = 10


def _usual(values: np.ndarray | Sequence[float]) -> np.ndarray:
    """Over the trials; of two, the better."""
    return np.quantile(values, 0.5, axis=0, method="lower")


def far_trials(setup: TrackingSetup, motions: Sequence[Motion], reach: Reach) -> dict[str, str]:
    """Those that no pose follows, though poses follow the others."""
    means = np.array([mean_residual(motion) for motion in motions])
    failing = np.array([reach.beyond(motion).mean() for motion in motions])
    usual, far = _usual(means), {}
    unusual = means > UNUSUAL * usual
    # The nearer a trial is to the model, the more it must stand out.
    least = np.where(means > 2 * UNUSUAL * usual, 1, 2) * SUSPICIOUS * reach.size
    off = (unusual & (means > least)).any(1)
    straying = unusual.any(1) & (failing > max(FAILING_SHARE, UNUSUAL * _usual(failing)))
    for index in np.flatnonzero(off | straying):
        marker = (means[index] - usual).argmax()
        far[setup.movements.conditions[index].name] = (
            f"the best poses miss '{setup.body_index.markers[marker]}' by "
            f"{1000 * means[index, marker]:.1f} mm on average, against "
            f"{1000 * usual[marker]:.1f} mm in the usual trial."
        )
    return far


def scant_trials(setup: TrackingSetup) -> dict[str, str]:
    """Those that hold far less than the others."""
    conditions = setup.movements.conditions
    lengths = np.array([len(condition.markers.values) for condition in conditions])
    gaps = [np.isnan(condition.markers.values).any(-1).mean() for condition in conditions]
    usual_length, usual_gaps, scant = -_usual(-lengths), _usual(gaps), {}
    usual_rate = -_usual([-condition.markers.rate for condition in conditions])
    for condition, length, share in zip(conditions, lengths, gaps, strict=True):
        if (rate := condition.markers.rate) * SLOWER_CLOCK < usual_rate:
            scant[condition.name] = (
                f"its rate is {rate:.3g} Hz, and the usual trial's {usual_rate:.3g} Hz. If its "
                "times are in milliseconds, call their column `time (ms)`."
            )
        elif length < min(FEW_FRAMES, usual_length / UNUSUAL):
            scant[condition.name] = f"it has {length} frames, and the usual trial {usual_length}."
        elif share > max(MOSTLY_GAPS, UNUSUAL * usual_gaps):
            scant[condition.name] = f"{share:.0%} of it is gaps."
    return scant


def check_trials(screening: Screening, bad: Mapping[str, str], spoiling: bool) -> Finding:
    """`spoiling` says that the bad trials hold too many of the training frames to be borne."""
    entries = screening.selection.exclusion(bad)
    words = [f"{len(bad):,} of {len(screening.selection.wanted):,} trials are bad:"]
    words.append(by_reason(bad, MOST_REASONS))
    if len(bad) > MOST_REASONS:
        words.append("`motorloop check --json` has every reason under bad_trials.")
    if screening.unusable:
        words.append(f"{len(screening.unusable):,} of them cannot be used at all.")
    if len(entries) > MOST_EXCLUDED:
        words.append("To leave them out, copy `exclude` from that output to data.exclude.")
    else:
        words.append(f"To leave them out, add: {as_override(entries)}")
    stops = screening.unusable or spoiling
    return Finding("trials", "error" if stops else "warning", "\n".join(words))


def check_spikes(spikes: Mapping[str, Sequence[Spike]]) -> Finding:
    places = [
        f"'{label}' in {name} at "
        + (f"frame {first}" if first == last else f"frames {first} to {last}")
        + f" ({seconds:.6g} s)"
        for name, found in spikes.items()
        for label, first, last, seconds in found
    ]
    return Finding(
        "spikes",
        "warning",
        f"{len(places):,} time(s), a value leaves its path and comes straight back, as when a "
        f"tracker slips: {some(places, MOST_SPIKES, '; ')}. data.despike=true removes them.",
    )
