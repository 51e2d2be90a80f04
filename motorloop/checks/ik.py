"""Whether any pose of the model follows the movement."""

from collections.abc import Callable, Sequence

import numpy as np

from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.tasks.tracking.motion import Motion
from mjx_envs.tasks.tracking.setup import TrackingSetup
from motorloop.checks.findings import Finding

# As shares of the limb's size: a mean residual that good data stay under, and one past all hope.
SUSPICIOUS, HOPELESS = 0.07, 0.4
# Of the training frames. Fewer than this past the error bound may be a tracker's slips.
FAILING_SHARE = 0.1


def _mean(residual: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(residual).mean(0).filled(0)


def residuals_mm(setup: TrackingSetup, motions: Sequence[Motion]) -> dict[str, dict[str, dict]]:
    return {
        condition.name: {
            marker: {"mean_mm": 1000 * float(mean), "max_mm": 1000 * float(most)}
            for marker, mean, most in zip(
                setup.body_index.markers,
                _mean(motion.residual),
                np.nan_to_num(motion.residual).max(0),
                strict=True,
            )
        }
        for condition, motion in zip(setup.movements.conditions, motions, strict=True)
    }


def check_reach(
    setup: TrackingSetup,
    motions: Sequence[Motion],
    doubts: Sequence[str],
    diagnose: Callable[[], str | None] | None,
) -> Finding:
    """`diagnose` is None for data that were not prepared from a lab's own files."""
    body_index, linkage = setup.body_index, Linkage(setup.model, setup.body_index.marker_points)
    means = np.array([_mean(motion.residual) for motion in motions])
    condition, marker = np.unravel_index(means.argmax(), means.shape)
    worst = setup.movements.conditions[condition]
    words = [
        f"The best poses miss the markers by {1000 * means.mean():.2f} mm on average, and most for "
        f"'{body_index.markers[marker]}' in {worst.name}: {1000 * means.max():.2f} mm."
    ]
    training = np.concatenate([m.residual for m in motions[: setup.playback.training_count]])
    bound = body_index.task.error_bound
    limit = bound if isinstance(bound, float) else HOPELESS * linkage.size
    failing = (training > limit).any(1).mean()
    if failing:
        beyond = f"task.error_bound={bound}" if bound == limit else f"{1000 * limit:.0f} mm"
        words.append(
            f"{failing:.1%} of the training frames are further than {beyond} from any pose."
        )
    suspicious = failing or means.mean(0).max() > SUSPICIOUS * linkage.size
    if not (suspicious or doubts or means.max() > 2 * SUSPICIOUS * linkage.size):
        return Finding("ik", "ok", words[0])
    if fix := diagnose and suspicious and diagnose():
        words.append(str(fix))
    elif suspicious:
        target = np.nanmean(worst.markers.values[:, marker], 0).round(3).tolist()
        resting = linkage.positions(setup.model.qpos0)[marker].round(3).tolist()
        advice = "the markers' places, or try data.fit" if diagnose else "data.center"
        words.append(
            f"That marker is around {target}; in the model's own pose it is at {resting}. "
            f"Check the data's scale, its axes and {advice}."
        )
    message = " ".join([*words, *doubts])
    return Finding("ik", "error" if failing > FAILING_SHARE else "warning", message)
