"""Whether any pose of the model follows the movement, and without jumping."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from mjx_envs.bodies.continuity import find_jumps
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.core.errors import some
from mjx_envs.tasks.tracking.motion import Motion
from mjx_envs.tasks.tracking.setup import TrackingSetup
from motorloop.checks.findings import Finding

# As shares of the limb's size: a mean residual that good data stay under, and one past all hope.
SUSPICIOUS, HOPELESS = 0.07, 0.4
# Of the training frames. Fewer than this past the error bound may be a tracker's slips.
FAILING_SHARE = 0.1
MANY_MARKERS = 10  # if most of so many fit closely, the frame of reference is right

Motions = Mapping[int, Motion]  # by the index of the condition


def _mean(residual: np.ndarray) -> np.ndarray:
    return np.nansum(residual, 0) / np.maximum(np.isfinite(residual).sum(0), 1)


def mean_residual(motion: Motion) -> np.ndarray:
    """For each marker; zero for one that was not seen."""
    return _mean(motion.residual)


def overall_residual(motions: Collection[Motion]) -> float:
    return float(np.mean([mean_residual(motion) for motion in motions]))


def seconds_of(setup: TrackingSetup, motion: Motion) -> np.ndarray:
    """Of each frame, since the start of the recorded movement."""
    return motion.steps * setup.model.opt.timestep * setup.body_index.task.playback


def residuals_mm(setup: TrackingSetup, motions: Sequence[Motion]) -> dict[str, dict[str, dict]]:
    return {
        condition.name: {
            marker: {"mean_mm": 1000 * float(mean), "max_mm": 1000 * float(most)}
            for marker, mean, most in zip(
                setup.body_index.markers,
                mean_residual(motion),
                np.nan_to_num(motion.residual).max(0),
                strict=True,
            )
        }
        for condition, motion in zip(setup.movements.conditions, motions, strict=True)
    }


class Reach:
    """How far a pose may miss before an episode fails."""

    def __init__(self, setup: TrackingSetup):
        self.linkage = Linkage(setup.model, setup.body_index.marker_points)
        self.size, self._training_count = self.linkage.size, setup.playback.training_count
        bound = setup.body_index.task.error_bound
        self.limit = bound if isinstance(bound, float) else HOPELESS * self.size
        is_given = bound == self.limit
        self.words = f"task.error_bound={bound}" if is_given else f"{1000 * self.limit:.0f} mm"

    def beyond(self, motion: Motion) -> np.ndarray:
        """For each frame."""
        return np.nan_to_num(motion.residual).max(1) > self.limit

    def failing(self, motions: Motions) -> float:
        """The share of the training frames."""
        frames = [self.beyond(m) for index, m in motions.items() if index < self._training_count]
        return float(np.concatenate(frames).mean()) if frames else 0.0


def check_reach(
    setup: TrackingSetup,
    motions: Motions,
    doubts: Sequence[str],
    diagnose: Callable[[float], str | None] | None,
    has_spikes: bool,
) -> Finding:
    """`diagnose` is None except for markers from a lab's own files."""
    conditions, reach = setup.movements.conditions, Reach(setup)
    means = np.array([mean_residual(motion) for motion in motions.values()])
    row, marker = map(int, np.unravel_index(means.argmax(), means.shape))
    worst = conditions[list(motions)[row]]
    words = [
        f"{'Without the bad trials, the' if len(motions) < len(conditions) else 'The'} best poses "
        f"miss the markers by {1000 * means.mean():.2f} mm on average, and most for "
        f"'{setup.body_index.markers[marker]}' in {worst.name}: {1000 * means.max():.2f} mm."
    ]
    if failing := reach.failing(motions):
        words.append(
            f"{failing:.1%} of the training frames are further than {reach.words} from any pose."
        )
    suspicious = failing or means.mean(0).max() > SUSPICIOUS * reach.size
    if not (suspicious or doubts or means.max() > 2 * SUSPICIOUS * reach.size):
        return Finding("ik", "ok", words[0])
    # A wrong frame of reference spoils most of the frames, and a tracker's slips only a few.
    others = np.mean([_mean(m.residual[~reach.beyond(m)]) for m in motions.values()], 0)
    widespread = failing > FAILING_SHARE or others.max() > SUSPICIOUS * reach.size
    close = SUSPICIOUS * reach.size / 2
    if suspicious and has_spikes and not widespread:
        words.append("The recording has spikes; remove those first.")
    elif not failing and means.shape[1] >= MANY_MARKERS and np.median(means) < close:
        words.append("Most markers fit, so check where the worst ones sit on the model.")
    elif fix := suspicious and diagnose and diagnose(overall_residual(motions.values())):
        words.append(str(fix))
    elif suspicious and not widespread:
        words.append(f"The other frames fit, so look at {_stray_frames(setup, motions, reach)}.")
    elif suspicious and not setup.body_index.tracks_angles:
        target = np.nanmean(worst.markers.values[:, marker], 0).round(3).tolist()
        resting = reach.linkage.positions(setup.model.qpos0)[marker].round(3).tolist()
        advice = (
            "No other axes, unit or origin that were tried halve the residual. Check the markers' "
            "places on the model, and the model's size against the subject's."
            if diagnose
            else "Check the data's scale, its axes and data.center."
        )
        words.append(
            f"That marker is around {target}; in the model's own pose it is at {resting}. {advice}"
        )
    message = " ".join([*words, *doubts])
    return Finding("ik", "error" if failing > FAILING_SHARE else "warning", message)


def _stray_frames(setup: TrackingSetup, motions: Motions, reach: Reach) -> str:
    places = []
    for index, motion in motions.items():
        if (seconds := seconds_of(setup, motion)[reach.beyond(motion)]).size:
            span = " to ".join(dict.fromkeys(f"{moment:.5g}" for moment in seconds[[0, -1]]))
            places.append(f"{span} s into {setup.movements.conditions[index].name}")
    return some(places, between="; ")


def check_jumps(setup: TrackingSetup, motions: Motions) -> list[Finding]:
    """Nothing, unless a joint jumps."""
    linkage, found = Linkage(setup.model, setup.body_index.marker_points), []
    for index, motion in motions.items():
        time, seconds = motion.steps * setup.model.opt.timestep, seconds_of(setup, motion)
        for before, after, dof, turn in find_jumps(
            linkage, time, motion.qpos, ~np.isnan(motion.residual)
        ):
            words = (
                f"'{setup.body_index.joints[linkage.joints[dof]]}' by {np.degrees(abs(turn)):.0f}° "
                f"in {1000 * (seconds[after] - seconds[before]):.0f} ms, {seconds[before]:.5g} s "
                f"into {setup.movements.conditions[index].name}"
            )
            found.append((abs(turn), words))
    if not found:
        return []
    cause = (
        "The recorded angles do so; check the tool that made them."
        if setup.body_index.tracks_angles
        else "No continuous poses were found that follow the markers there. This happens where a "
        "marker leaps, or where the movement passes a joint's limit or a singular pose."
    )
    largest_first = some([words for _, words in sorted(found, reverse=True)], between="; ")
    return [Finding("jumps", "warning", f"Joints jump: {largest_first}. {cause}")]
