"""Places a recording in the model's world: as the config says, or by fitting."""

import itertools
from collections.abc import Collection, Sequence
from typing import Any

import mujoco
import numpy as np

from mjx_envs.bodies.ik import fit_poses
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.points import Point
from mjx_envs.bodies.registration import Alignment, Fit, Registration
from mjx_envs.core.errors import MotorloopError
from motorloop.config.data import UNMEASURED_AXIS, MarkerData

FITTED_FRAMES, DIAGNOSED_FRAMES = 80, 12
REFINED_GUESSES = 4


def axes_from_words(words: Sequence[str]) -> np.ndarray:
    return np.array(
        [[(-1 if word[0] == "-" else 1) * (word[-1] == axis) for axis in "xyz"] for word in words],
        float,
    )


def given_alignment(data: MarkerData, dimensions: int) -> Alignment:
    if isinstance(data.axes[0], str):
        axes = axes_from_words(list(map(str, data.axes)))
    else:
        axes = np.array(data.axes, float)
        if not np.allclose(axes @ axes.T, np.eye(3), atol=0.01):
            raise MotorloopError("data.axes: the rows should be perpendicular, and of length 1.")
    if axes[:, 2].any() != (dimensions == 3):
        example = "[x, -z, y]" if dimensions == 3 else f"[x, {UNMEASURED_AXIS}, -y]"
        raise MotorloopError(
            f"the markers are in {dimensions}-D. Say along which of the model's x, y and z they "
            f"lie, as in data.axes: {example}."
        )
    if dimensions == 2 and "axes" in data.fit:
        raise MotorloopError("data.fit cannot find the axes of 2-D markers; give data.axes.")
    return Alignment(axes[:, :dimensions], data.scale, np.array(data.origin))


def axes_as_written(axes: np.ndarray) -> list[Any]:
    if not np.isin(axes, (-1, 0, 1)).all():
        return (axes.round(5) + 0).tolist()
    return [
        "-" * int(row.sum() < 0) + "xyz"[np.abs(row).argmax()] if row.any() else UNMEASURED_AXIS
        for row in axes
    ]


def as_text(value: Any) -> str:
    """As a config holds it."""
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{', '.join(map(as_text, value))}]"
    return value if isinstance(value, str) else f"{value:.5g}"


def handedness(axes: np.ndarray) -> float:
    return float(np.sign(np.linalg.det(axes))) if axes.shape[1] == 3 else 1.0


def all_axes(like: np.ndarray) -> list[np.ndarray]:
    """Every way to lay the data's axes along the model's."""
    dimensions = like.shape[1]
    return [
        np.eye(3)[:, order] * signs
        for order in itertools.permutations(range(3), dimensions)
        for signs in itertools.product((1, -1), repeat=dimensions)
    ]


def spread_frames(frames: np.ndarray, count: int) -> np.ndarray:
    """Spread over the movement, from the frames that show at least half of the markers."""
    seen = np.isfinite(frames).all(-1).sum(1)
    full = frames[2 * seen >= seen.max()]
    return full[np.linspace(0, len(full) - 1, min(count, len(full))).astype(int)]


def _best(registration: Registration, options: Sequence[Alignment], free: Collection[str]) -> Fit:
    guesses = registration.guess(options, "origin" in free)[:REFINED_GUESSES]
    fits = [registration.refine(guess, free) for guess in guesses]
    return min(fits, key=lambda fit: fit.distance / fit.alignment.scale)


def fit_alignment(
    model: mujoco.MjModel,
    points: Sequence[Point],
    frames: np.ndarray,
    given: Alignment,
    free: Collection[str],
) -> Fit:
    rough = Registration(Linkage(model, points), spread_frames(frames, DIAGNOSED_FRAMES))
    if "scale" in free and rough.body_spread > 0:
        whole = rough.frames[np.isfinite(rough.frames).all((1, 2))]
        if len(whole) and (spread := np.sqrt(whole.var(1).sum(-1).mean())) > 0:
            given = given._replace(scale=rough.body_spread / spread)
    turned = [a for a in all_axes(given.axes) if handedness(a) == handedness(given.axes)]
    options = [given, *(given._replace(axes=axes) for axes in turned if "axes" in free)]
    # Offsets could hide a wrong way round, so they wait until the rest is in place.
    placed = _best(rough, options, set(free) - {"offsets"}).alignment
    fine = Registration(Linkage(model, points), spread_frames(frames, FITTED_FRAMES))
    fit = fine.refine(fine.guess([placed], shifting=False)[0], free)
    # Searching for the poses anew frees any that were caught on the wrong side of a joint.
    moved = [Point(p.body, tuple(offset)) for p, offset in zip(points, fit.offsets, strict=True)]
    poses, _ = fit_poses(model, moved, fit.alignment.apply(fine.frames))
    again = fine.refine(fit._replace(poses=poses), free)
    return min(fit, again, key=lambda fit: fit.distance / fit.alignment.scale)
