"""Fits where a recording's frame lies in a model's world, and where its markers sit on the bodies.

These few numbers and the pose of every frame minimise the markers' errors together, by
Levenberg-Marquardt. A pose touches only its own frame, so the poses are eliminated from each step.
"""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from mjx_envs.bodies.descent import Damping, minimise
from mjx_envs.bodies.kinematics import Linkage

CLOUD_POSES = 1500
MAX_ITERATIONS = 40
LEAST_DAMPING = 1e-3
SETTLED = 1e-3  # a relative gain in cost
# Moving an offset costs this share of an equal error, so that what the data leave open stays put.
OFFSET_STIFFNESS = 0.03
# A change that moves the errors by less than this share of itself is not determined.
LEAST_EFFECT = 0.01
_WIDTHS = {"axes": 3, "scale": 1, "origin": 3}

# A frame's errors, and their derivatives by its pose and by the shared numbers.
Linearised = tuple[np.ndarray, np.ndarray, np.ndarray]


class Alignment(NamedTuple):
    axes: np.ndarray  # [3, 2 or 3]; a row of zeros is an axis of the world that was not recorded
    scale: float
    origin: np.ndarray

    @property
    def recorded_axes(self) -> np.ndarray:
        return np.abs(self.axes).sum(1) > 0

    def apply(self, values: np.ndarray) -> np.ndarray:
        """In the world frame, with NaN along an axis that was not recorded."""
        return np.where(self.recorded_axes, self.scale * values @ self.axes.T + self.origin, np.nan)


class Fit(NamedTuple):
    alignment: Alignment
    offsets: np.ndarray  # [markers, 3], each in its body's frame
    poses: np.ndarray  # [frames, nq]
    distance: float  # mean, in metres
    undetermined: tuple[str, ...] = ()


class Registration:
    def __init__(self, linkage: Linkage, frames: np.ndarray):
        """`frames` is [frames, markers, 2 or 3], with NaN in a gap."""
        self.linkage, self.frames = linkage, frames
        self.given_offsets = linkage.offsets.copy()
        self.centre = np.nanmean(frames, (0, 1))

    @cached_property
    def _cloud(self) -> tuple[np.ndarray, np.ndarray]:
        """Random poses, and where they put the markers."""
        rng, linkage = np.random.default_rng(0), self.linkage
        linkage.offsets = self.given_offsets
        poses = np.array([linkage.posture, *(linkage.random_pose(rng) for _ in range(CLOUD_POSES))])
        return poses, np.array([linkage.positions(pose) for pose in poses])

    @property
    def body_spread(self) -> float:
        """The deviation of the markers about their centre within a pose, on the model."""
        return float(np.sqrt(self._cloud[1].var(1).sum(-1).mean()))

    def guess(self, alignments: Iterable[Alignment], shifting: bool) -> list[Fit]:
        """Each with the nearest random poses, and a new origin if `shifting`. The best is first."""
        poses, cloud = self._cloud
        flat, fits = cloud.reshape(len(cloud), -1), []
        for alignment in alignments:
            nearest = np.broadcast_to(cloud.mean(0), (len(self.frames), *cloud.shape[1:]))
            for _ in range(4 if shifting else 1):
                if shifting:
                    missed = np.ma.masked_invalid(nearest - alignment.apply(self.frames))
                    shift = missed.reshape(-1, 3).mean(0).filled(0)
                    alignment = alignment._replace(origin=alignment.origin + shift)
                targets = alignment.apply(self.frames)
                rows = targets.reshape(len(targets), -1)
                squares = np.isfinite(rows) @ flat.T**2 - 2 * np.nan_to_num(rows) @ flat.T
                chosen = squares.argmin(1)
                nearest = cloud[chosen]
            distance = _mean_distance(nearest, targets)
            fits.append(Fit(alignment, self.given_offsets, poses[chosen], distance))
        return sorted(fits, key=lambda fit: fit.distance)

    def refine(self, fit: Fit, free: Collection[str]) -> Fit:
        """Adjusts the poses, and those of axes, scale, origin and offsets that are `free`."""
        widths = _WIDTHS | {"offsets": fit.offsets.size}
        parts = np.repeat(list(widths), list(widths.values()))
        moving = np.isin(parts, list(free))
        moving[parts == "origin"] &= fit.alignment.recorded_axes
        # Turning and scaling about the data's centre keeps them apart from shifting.
        pivot = self.centre * ("origin" in free)
        unit = fit.alignment.scale / self.linkage.size

        def linearised(fit: Fit) -> Callable[[float], Fit]:
            frames = [self._linearised(fit, i, pivot, unit, True) for i in range(len(self.frames))]
            return partial(self._step, fit, frames, moving, pivot)

        cost, rule = partial(self._cost, unit=unit), Damping(0.03, LEAST_DAMPING, 4, 3, 6)
        fit = minimise(fit, cost, linearised, rule, MAX_ITERATIONS, SETTLED)
        # A joint on its limit can still leave it, and so stand in for a change of frame.
        frames = [self._linearised(fit, i, pivot, unit, False) for i in range(len(self.frames))]
        effects = _eliminated(frames, LEAST_DAMPING)[1][:, 1:] / len(frames) ** 0.5
        reached = np.array([self.linkage.positions(pose) for pose in fit.poses])
        return fit._replace(
            distance=_mean_distance(reached, fit.alignment.apply(self.frames)),
            undetermined=_undetermined(effects[:, moving], parts[moving]),
        )

    def _strain(self, fit: Fit) -> np.ndarray:
        return (fit.offsets - self.given_offsets).ravel() / self.linkage.size

    def _cost(self, fit: Fit, unit: float) -> float:
        """Errors count in the data's own scale; in the world's, shrinking the data would pay."""
        linkage, alignment = self.linkage, fit.alignment
        linkage.offsets = fit.offsets
        errors = [linkage.positions(pose) for pose in fit.poses] - alignment.apply(self.frames)
        excess = np.array([linkage.limit_excess(pose) for pose in fit.poses])
        strain = len(fit.poses) * np.sum((OFFSET_STIFFNESS * self._strain(fit)) ** 2)
        return float(np.nansum((errors * unit / alignment.scale) ** 2) + np.sum(excess**2) + strain)

    def _linearised(
        self, fit: Fit, frame: int, pivot: np.ndarray, unit: float, limited: bool
    ) -> Linearised:
        linkage, pose, (axes, scale, origin) = self.linkage, fit.poses[frame], fit.alignment
        linkage.offsets = fit.offsets
        by_pose, excess_by_pose = linkage.jacobians(pose)
        reached, target = linkage.positions(pose), fit.alignment.apply(self.frames[frame])
        anchor, markers = origin + scale * axes @ pivot, len(reached)
        by_offsets = np.eye(markers)[:, None, :, None] * linkage.rotations[:, :, None]
        columns = (
            -np.cross(np.eye(3)[:, None], np.nan_to_num(target - anchor)).reshape(3, -1).T,
            (anchor - reached).reshape(-1, 1),
            -linkage.size * np.tile(np.eye(3), (markers, 1)),
            linkage.size * by_offsets.reshape(3 * markers, -1),
        )
        seen, weight = np.isfinite(target).ravel(), unit / scale
        error = np.append(weight * (reached - target).ravel()[seen], linkage.limit_excess(pose))
        by_pose = np.vstack([weight * by_pose[seen], excess_by_pose])
        shared = np.pad(weight * np.hstack(columns)[seen], ((0, len(excess_by_pose)), (0, 0)))
        room, pull = linkage.room(pose, linkage.limits), -by_pose.T @ error
        stopped = np.where(pull < 0, room.lower > -1e-9, room.upper < 1e-9)
        return error, by_pose * ~(stopped & limited), shared

    def _step(
        self,
        fit: Fit,
        frames: list[Linearised],
        moving: np.ndarray,
        pivot: np.ndarray,
        damping: float,
    ) -> Fit:
        linkage, count, size = self.linkage, len(frames), len(moving)
        solved, rows = _eliminated(frames, damping)
        stiffness = count**0.5 * OFFSET_STIFFNESS
        strained = stiffness * np.eye(size)[-fit.offsets.size :]
        system = np.vstack([rows[:, 1:], strained, count**0.5 * damping * np.eye(size)])
        errors = np.concatenate([rows[:, 0], stiffness * self._strain(fit), np.zeros(size)])
        change = np.zeros(size)
        change[moving] = -np.linalg.lstsq(system[:, moving], errors)[0]
        poses = [
            linkage.moved(pose, -response @ np.append(1, change), linkage.limits)
            for pose, response in zip(fit.poses, solved, strict=True)
        ]
        turn, growth, shift, slide = np.split(change, np.cumsum(list(_WIDTHS.values())))
        before = fit.alignment
        axes = Rotation.from_rotvec(turn).as_matrix() @ before.axes
        scale = before.scale * float(np.exp(np.clip(growth[0], -1, 1)))
        origin = before.origin + linkage.size * shift
        origin += (before.scale * before.axes - scale * axes) @ pivot
        offsets = fit.offsets + linkage.size * slide.reshape(-1, 3)
        return Fit(Alignment(axes, scale, origin), offsets, np.array(poses), np.nan)


def _eliminated(frames: list[Linearised], damping: float) -> tuple[list[np.ndarray], np.ndarray]:
    """How each pose gives way to its errors and the shared numbers, and what remains of both."""
    solved, remains = [], []
    for error, by_pose, shared in frames:
        dofs = by_pose.shape[1]
        damped = np.vstack([by_pose, damping * np.eye(dofs)])
        both = np.pad(np.column_stack([error, shared]), ((0, dofs), (0, 0)))
        solved.append(np.linalg.solve(damped.T @ damped, damped.T @ both))
        remains.append(both - damped @ solved[-1])
    return solved, np.vstack(remains)


def _mean_distance(reached: np.ndarray, targets: np.ndarray) -> float:
    distances = np.linalg.norm(np.nan_to_num(reached - targets), axis=-1)
    return float(distances[np.isfinite(targets).any(-1)].mean())


def _undetermined(effects: np.ndarray, parts: np.ndarray) -> tuple[str, ...]:
    """The parts of the alignment that poses, offsets and each other can stand in for."""
    strengths, directions = np.linalg.eigh(effects.T @ effects)
    shares = (directions[:, strengths < LEAST_EFFECT**2] ** 2).sum(1)
    return tuple(part for part in _WIDTHS if shares[parts == part].sum() > 0.1)
