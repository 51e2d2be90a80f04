"""Searches for the mistake in axes, unit or origin that keeps a model from its markers."""

import itertools
from collections.abc import Callable, Sequence

import mujoco
import numpy as np

from mjx_envs.bodies.ik import fit_poses
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.points import Point
from mjx_envs.bodies.registration import Alignment, Fit, Registration
from mjx_envs.core.counting import counted
from motorloop.config.data import MarkerData
from motorloop.data.preparation.alignment import (
    DIAGNOSED_FRAMES,
    FITTED_FRAMES,
    REFINED_GUESSES,
    all_axes,
    as_text,
    axes_as_written,
    handedness,
    spread_frames,
)
from motorloop.data.preparation.workspace import NEGLIGIBLE, resting_origin
from motorloop.data.recording import METRES

KEYS = ("axes", "unit", "origin")
UNIT_MISTAKES = (1000, 100, 10, 0.1, 0.01, 0.001, 0.0254)
# A pixel's size can be wrong by any factor; the search for it starts from these too.
SCALE_STARTS = (0.25, 0.5, 1, 2, 4)
# The spread of a recording, as a share of the limb's size, that a unit can plausibly give.
PLAUSIBLE_SPREAD = (0.01, 3.0)
# Of the reported residual: what a fix must reach, and what it must reach in place of `data.fit`.
GAIN, GAIN_ON_A_FIT = 0.5, 0.9
CENTRED = (
    " One marker fits at many origins, each with other joint angles. This one centres its path on"
    " its resting place, so give the true one if you know it."
)

Changed = tuple[str, ...]


def diagnose(
    model: mujoco.MjModel,
    points: Sequence[Point],
    frames: np.ndarray,
    data: MarkerData,
    given: Alignment,
    metres_per_unit: float,
    reported: float,
    say: Callable[[str], None] = lambda line: None,
) -> str | None:
    """The fewest changes to axes, unit and origin that lower the `reported` mean IK residual."""
    registration = Registration(Linkage(model, points), spread_frames(frames, DIAGNOSED_FRAMES))
    # Only the distances between markers tell a scale.
    any_scale = isinstance(data.unit, float) and len(points) > 1
    fits = _candidates(registration, given, any_scale, say)
    tried = spread_frames(frames, FITTED_FRAMES)

    def residual(alignment: Alignment) -> float:
        """The search is rough, so advice is judged by the IK whose residual is reported."""
        return float(np.nanmean(fit_poses(model, points, alignment.apply(tried))[1]))

    # Against the same frames too, so that a lucky choice of frames is not taken for a fix.
    needed = min(GAIN * residual(given), (GAIN_ON_A_FIT if data.fit else GAIN) * reported)
    near_best = 2 * min(fit.distance for fit in fits.values()) + 0.005 * registration.linkage.size
    for changed, fit in fits.items():
        if not changed or fit.distance > near_best:
            continue
        alignment, after, remark = fit.alignment, residual(fit.alignment), ""
        if after < needed and "origin" in changed and len(points) == 1:
            centred = _centred(model, points, alignment, tried)
            if (miss := residual(centred)) < after + NEGLIGIBLE * registration.linkage.size:
                alignment, after, remark = centred, miss, CENTRED
        if after < needed:
            unit = metres_per_unit * alignment.scale / given.scale
            return (
                f"{_advice(changed, alignment, unit)}{' and no data.fit' * bool(data.fit)}, the "
                f"mean residual falls from {1000 * reported:.1f} to {1000 * after:.1f} mm.{remark}"
            )
    return None


def _centred(
    model: mujoco.MjModel, points: Sequence[Point], alignment: Alignment, frames: np.ndarray
) -> Alignment:
    path = alignment._replace(origin=np.zeros(3)).apply(frames)
    origin, _ = resting_origin(model, [*points], np.nan_to_num(path[:, 0]), alignment.recorded_axes)
    return alignment._replace(origin=origin)


def _candidates(
    registration: Registration, given: Alignment, any_scale: bool, say: Callable[[str], None]
) -> dict[Changed, Fit]:
    """The best fit for each set of keys that may change, the smallest sets first."""
    size = registration.linkage.size
    spread = given.scale * np.sqrt(np.nanvar(registration.frames, (0, 1)).sum()) / size
    low, high = PLAUSIBLE_SPREAD
    starts = (*UNIT_MISTAKES, *(SCALE_STARTS if any_scale else ()))
    factors = [factor for factor in starts if low < factor * spread < high]
    fits: dict[Changed, Fit] = {}
    sets = [keys for count in range(4) for keys in itertools.combinations(KEYS, count)]
    for changed in counted(sets, "Trying other axes, units and origins", say):
        options = [
            Alignment(axes, given.scale * factor, given.origin)
            for axes in (all_axes(given.axes) if "axes" in changed else [given.axes])
            for factor in (factors if "unit" in changed else [1])
        ]
        guesses = registration.guess(options, "origin" in changed)[: 2 * REFINED_GUESSES]
        free = {"origin"} & set(changed)
        free |= {"scale"} if any_scale and "unit" in changed else set()
        refined = [registration.refine(guess, free) for guess in guesses]
        if refined:
            fits[changed] = min(refined, key=lambda fit: _plausibility(fit, registration.linkage))
    return fits


def _advice(changed: Changed, alignment: Alignment, unit: float) -> str:
    values = {
        "axes": axes_as_written(alignment.axes),
        "unit": next((name for name, metres in METRES.items() if np.isclose(metres, unit)), unit),
        "origin": alignment.origin.round(5),
    }
    fix = " and ".join(f"data.{key}: {as_text(values[key])}" for key in changed)
    verb = "is" if changed in (("unit",), ("origin",)) else "are"
    return f"The {' and the '.join(changed)} {verb} likely wrong. With {fix}"


def _plausibility(fit: Fit, linkage: Linkage) -> float:
    """A flat movement fits as well in a mirror, which is the rarer mistake. A turn about a joint
    without limits fits as well too, but takes that joint out of its stated range."""
    strays = np.mean([not linkage.within_stated_ranges(pose) for pose in fit.poses])
    is_mirrored = handedness(fit.alignment.axes) < 0
    return fit.distance + 0.002 * linkage.size * float(is_mirrored + strays)
