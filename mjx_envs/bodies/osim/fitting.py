"""Fits the length of each muscle's path with a polynomial, and measures it on unseen poses."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mjx_envs.bodies.osim.skeleton import Skeleton
from mjx_envs.bodies.paths import Paths, chebyshev

PROBES, CHOOSING_POSES, UNSEEN_POSES = 5, 60, 80
MARGIN = 0.02  # of a range, added at each end
# A range of ±90°, or of more than half a turn, often stands for none. It takes paths through poses
# that no limb has, so the fit attends most to the poses near the default.
STAND_IN, USUAL = np.radians(89), np.radians(45)
# How far poses are drawn, from the usual range (0) to the stated one (1); their number and weight.
SHELLS = ((0.0, 1200, 1.0), (0.4, 600, 0.25), (1.0, 600, 0.05))
LENGTH_WEIGHT = 2.0  # against a slope, per radian
MOST_TERMS, FEW_TERMS, HIGHEST_DEGREE = 200, 60, 36
TERM_COST = 2e-5  # what a term must take off the mean error, as a share of a usual moment arm
FAINT = 0.002  # of a muscle's largest moment arm: it does not span a joint about which it has less
OUTLYING = 8.0  # median errors, past which a sample pulls no harder on the fit
NUDGE = 0.005


class Fits(NamedTuple):
    groups: list[dict[str, Any]]  # the arguments of `Paths.of`, by muscle and by coordinate's name
    errors: np.ndarray  # as in `Anatomy`
    extremes: np.ndarray  # [muscles, 2]: the shortest and longest that each was seen to be


class _Samples(NamedTuple):
    """Each pose comes with one beside it, since slopes matter more than lengths."""

    poses: np.ndarray  # [samples, 2, free]
    lengths: np.ndarray  # [samples, 2, muscles]
    weights: np.ndarray

    def rows(self, values: np.ndarray) -> np.ndarray:
        slopes = (values[:, 1] - values[:, 0]) / NUDGE
        weights = self.weights[:, None]
        return np.vstack([weights * slopes, LENGTH_WEIGHT * weights * values[:, 0]])


class _Truth(NamedTuple):
    poses: np.ndarray
    slopes: np.ndarray
    lengths: np.ndarray

    def misses(self, paths: Paths) -> tuple[np.ndarray, np.ndarray]:
        """Of the slopes, [poses, muscles, joints], and of the lengths."""
        rows, joints = paths.actuators, paths.joints
        lengths, slopes = paths.at(paths.tables, self.poses[:, None, joints])
        return slopes - self.slopes[:, rows][..., joints], lengths - self.lengths[:, rows]

    def errors(self, paths: Paths) -> np.ndarray:
        """[muscles, 2]: root mean squares, of the worst moment arm and of the length."""
        of_slopes, of_lengths = (np.sqrt(np.nanmean(x**2, axis=0)) for x in self.misses(paths))
        return np.column_stack([of_slopes.max(axis=1), of_lengths])


class Poser:
    """Asks OpenSim about its paths. A pose has a value for each coordinate that is free."""

    def __init__(self, model: Any, state: Any, skeleton: Skeleton, muscles: list[Any]):
        self.model, self.state, self.skeleton, self.muscles = model, state, skeleton, muscles
        held = {*skeleton.locked, *skeleton.couplers}
        self.free = [name for name in skeleton.coordinates if name not in held]
        self.rest = np.array([skeleton.defaults[name] for name in self.free])
        spans = np.array([skeleton.span(name) for name in self.free])
        self.ranges = spans + np.outer(MARGIN * np.ptp(spans, axis=1) + NUDGE, (-1, 1))
        stands_in = (spans[:, 1] > STAND_IN) & np.isclose(-spans[:, 0], spans[:, 1], 0.01)
        stands_in |= np.ptp(spans, axis=1) > np.pi
        narrow = np.clip(self.rest[:, None] + (-USUAL, USUAL), spans[:, :1], spans[:, 1:])
        self.usual = np.where(stands_in[:, None], narrow, self.ranges)

    def set(self, pose: np.ndarray) -> None:
        skeleton, given = self.skeleton, dict(zip(self.free, pose.tolist(), strict=True))
        values = skeleton.completed(skeleton.defaults | given)
        for name in (*self.free, *skeleton.couplers):
            skeleton.coordinates[name].setValue(self.state, values[name], False)
        self.model.realizePosition(self.state)

    def lengths(self, pose: np.ndarray) -> np.ndarray:
        self.set(pose)
        return np.array([muscle.getLength(self.state) for muscle in self.muscles])

    def slopes(self, pose: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Minus OpenSim's moment arms, where `wanted` [muscles, free]."""
        slopes, of_balls = np.zeros(wanted.shape), np.isin(self.free, [*self.skeleton.of_balls])
        for index in np.flatnonzero(of_balls & wanted.any(axis=0)):
            nudge = NUDGE * np.eye(len(pose))[index]
            slopes[:, index] = (self.lengths(pose + nudge) - self.lengths(pose - nudge)) / 2 / NUDGE
        self.set(pose)
        for row, column in np.argwhere(wanted & ~of_balls).tolist():
            coordinate = self.skeleton.coordinates[self.free[column]]
            slopes[row, column] = -self.muscles[row].computeMomentArm(self.state, coordinate)
        return slopes

    def draw(self, rng: np.random.Generator, count: int, reach: float) -> np.ndarray:
        low, high = (self.usual + reach * (self.ranges - self.usual)).T
        return rng.uniform(low, high, (count, len(low)))


def fit_paths(poser: Poser) -> Fits:
    rng = np.random.default_rng(0)
    spanned, samples = _spanned(poser, poser.draw(rng, PROBES, 0.4)), _sampled(poser, rng)

    def truth(count: int, reach: float) -> _Truth:
        poses = poser.draw(rng, count, reach)
        answers = [(poser.slopes(pose, spanned), poser.lengths(pose)) for pose in poses]
        return _Truth(poses, *map(np.array, zip(*answers, strict=True)))

    choosing, unseen = truth(CHOOSING_POSES, 0.2), [truth(UNSEEN_POSES, reach) for reach in (0, 1)]
    term_cost = TERM_COST * np.nanmedian(np.abs(choosing.slopes).max(axis=2))
    alike = defaultdict(list)
    for row, own in enumerate(spanned):
        alike[tuple(np.flatnonzero(own))].append(row)
    groups, errors = [], np.zeros((len(spanned), 2, 2))
    for columns, members in alike.items():
        joints = np.array(columns)
        fits = _growing_fits(samples, np.array(members), joints, poser.ranges[joints])
        for paths in _chosen(fits, choosing, term_cost):
            errors[paths.actuators] = np.stack([own.errors(paths) for own in unseen], axis=1)
            groups.append(
                {
                    "actuators": paths.actuators,
                    "joints": [poser.free[joint] for joint in joints],
                    "ranges": paths.ranges,
                    "degrees": paths.degrees,
                    "coefficients": paths.tables[:, 0].round(11),
                }
            )
    seen = samples.lengths[:, 0]
    return Fits(groups, errors, np.transpose([seen.min(axis=0), seen.max(axis=0)]))


def _sampled(poser: Poser, rng: np.random.Generator) -> _Samples:
    firsts = np.vstack([poser.draw(rng, count, reach) for reach, count, _ in SHELLS])
    weights = np.concatenate([np.full(count, weight) for _, count, weight in SHELLS])
    poses = np.stack([firsts, firsts + NUDGE * rng.choice([-1, 1], firsts.shape)], axis=1)
    lengths = np.array([list(map(poser.lengths, pair)) for pair in poses])
    sound = np.isfinite(lengths).all(axis=(1, 2))
    return _Samples(poses[sound], lengths[sound], weights[sound])


def _chosen(fits: Iterator[Paths], truth: _Truth, term_cost: float) -> Iterator[Paths]:
    """Muscles in one loop of the step share their terms, so those that need few go apart."""
    tried, costs = [], []
    for paths in fits:
        tried.append(paths)
        errors = np.nanmean(np.abs(truth.misses(paths)[0]), axis=0).sum(axis=1)
        costs.append(errors + term_cost * len(paths.degrees))
        if np.min(costs, axis=0).max() < term_cost * len(paths.degrees) * 4 / 3:
            break  # the next has a third more terms, which no accuracy could pay for
    needed, counts = np.argmin(costs, axis=0), np.array([len(paths.degrees) for paths in tried])
    for members in (counts[needed] <= FEW_TERMS, counts[needed] > FEW_TERMS):
        if members.any():
            paths = tried[needed[members].max()]
            yield paths._replace(actuators=paths.actuators[members], tables=paths.tables[members])


def _spanned(poser: Poser, poses: np.ndarray) -> np.ndarray:
    """[muscles, free]. Wraps are noisy, so a moment arm must confirm a change of length."""
    largest = np.zeros((len(poser.muscles), len(poser.free)))
    for pose in poses:
        moved = np.array([poser.lengths(pose + 0.1 * step) for step in np.eye(len(pose))])
        changes = np.abs(moved - poser.lengths(pose)).T > 1e-9
        largest = np.fmax(largest, np.abs(poser.slopes(pose, changes)))
    spanned = largest > FAINT * largest.max(axis=1, keepdims=True) + 1e-8
    spanned[~spanned.any(axis=1), 0] = True  # a constant is a polynomial of any coordinate
    return spanned


def _growing_fits(
    samples: _Samples, muscles: np.ndarray, joints: np.ndarray, ranges: np.ndarray
) -> Iterator[Paths]:
    """Each has the further terms that lower the errors most.

    Paths jump where a wrap or a point lets go, so errors are capped as in Huber's method.
    """
    x = (samples.poses[..., joints] - ranges.mean(axis=1)) / (np.ptp(ranges, axis=1) / 2)
    targets = capped = samples.rows(samples.lengths[..., muscles])
    terms, sizes = [(0,) * len(joints)], np.ones(len(muscles))
    while len(terms) < MOST_TERMS and (further := _next_terms(terms)):
        design = samples.rows(chebyshev(x, np.array(terms + further)))
        gram = design.T @ design + 1e-9 * np.eye(design.shape[1])
        inverse = np.linalg.inv(gram)
        gains = ((inverse @ (design.T @ capped)) ** 2 / sizes).sum(axis=1) / np.diag(inverse)
        count = min(max(len(joints), len(terms) // 3), MOST_TERMS - len(terms))
        best = np.argsort(-gains[len(terms) :])[:count]
        kept = np.append(np.arange(len(terms)), len(terms) + best)
        terms += [further[index] for index in best]
        design, inverse = design[:, kept], np.linalg.inv(gram[np.ix_(kept, kept)])
        for _ in range(6):
            coefficients = inverse @ (design.T @ capped)
            missed = targets - design @ coefficients
            usual = np.median(np.abs(missed[: SHELLS[0][1]]), axis=0)
            capped = targets - missed + np.clip(missed, -OUTLYING * usual, OUTLYING * usual)
        sizes = usual + 1e-6
        yield Paths.of(muscles, joints, ranges, np.array(terms), coefficients.T)


def _next_terms(terms: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """Those that are one degree above these, and whose every lower neighbour is among them."""

    def beside(term: tuple[int, ...], change: int) -> list[tuple[int, ...]]:
        return [
            (*term[:i], n + change, *term[i + 1 :]) for i, n in enumerate(term) if n + change >= 0
        ]

    known = set(terms)
    above = {higher for term in terms for higher in beside(term, 1)} - known
    return sorted(t for t in above if max(t) <= HIGHEST_DEGREE and known.issuperset(beside(t, -1)))
