"""Fits each muscle's path to OpenSim's moment arms and lengths, and measures it on unseen poses."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mjx_envs.bodies.osim.sampling import Poser, Samples, Shell
from mjx_envs.bodies.paths import Paths, terms_of, waves

FITTING = (Shell(0.0, 700), Shell(0.4, 250, 0.25), Shell(1.0, 350, 0.1))
CHOOSING = tuple(shell._replace(poses=shell.poses // 5) for shell in FITTING)
UNSEEN = (Shell(0.0, 500), Shell(1.0, 300))
LENGTH_WEIGHT = 1.5  # against a slope, per radian
MOST_TERMS, FEW_TERMS, HIGHEST_DEGREE = 200, 32, 36
# What a term must take off a muscle's mean error, as a share of a usual moment arm, for each muscle
# in the model. A small model steps quickly in any case.
TERM_COST = 2e-6
FAINT = 0.002  # of a muscle's largest mean moment arm: one that is less is a wrap's noise
# A sample pulls no harder on the fit once it is off by this many median errors, and by this share
# of the muscle's usual moment arm. Without the share, a wrap that holds in few poses would be lost.
OUTLYING, NEGLIGIBLE = 8.0, 0.1
LEAST_ROOT = 1e-3  # m
DOUBT = 3.0  # standard errors that are added to a mean square, which a few poses often make

Term = tuple[int, ...]


class Fits(NamedTuple):
    groups: list[dict[str, Any]]  # the fields of `Paths`, by muscle and by coordinate's name
    errors: np.ndarray  # as in `Anatomy`
    extremes: np.ndarray  # [muscles, 2]: the shortest and longest that each was seen to be


def fit_paths(poser: Poser) -> Fits:
    rng = np.random.default_rng(0)
    spans = poser.spans(rng)
    fitting, choosing = (poser.sampled(rng, shells, spans) for shells in (FITTING, CHOOSING))
    unseen = [poser.sampled(rng, [shell], spans) for shell in UNSEEN]
    shortest, longest = fitting.lengths.min(axis=0), fitting.lengths.max(axis=0)
    fixed = np.minimum(poser.fixed_parts(), shortest - LEAST_ROOT)
    # A polynomial may stray in a corner that had no sample, and its root is steep near zero.
    outline = np.column_stack([fixed, ((shortest - fixed) / 2) ** 2])
    arms = np.zeros(spans.shape)
    arms[spans] = np.abs(fitting.slopes).mean(axis=0)
    largest, alike = arms.max(axis=1, keepdims=True), defaultdict(list)
    term_cost = TERM_COST * len(arms) * np.median(largest)
    for row, own in enumerate(spans & (arms >= FAINT * largest)):
        alike[tuple(np.flatnonzero(own))].append(row)
    groups, errors = [], np.zeros((len(fixed), 2, 2))
    for columns, members in alike.items():
        joints, muscles = np.array(columns), np.array(members)
        blank = Paths(muscles, joints, poser.ranges[joints], np.zeros(0), outline[muscles])
        fits = _growing_fits(fitting, blank)
        for paths in _chosen(fits, choosing, term_cost):
            found = np.stack([_errors(paths, own) for own in unseen], axis=1)
            if (poser.usual == poser.ranges)[joints].all():  # then both sets tell of both ranges
                found = found.max(axis=1, keepdims=True)
            errors[paths.actuators] = found
            named = {"joints": [poser.free[joint] for joint in joints]}
            groups.append(paths._asdict() | named | {"tables": paths.tables.round(13)})
    return Fits(groups, errors, np.column_stack([shortest, longest]))


def _misses(paths: Paths, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    """Of the slopes, [poses, muscles, joints], and of the lengths."""
    poses, true_lengths, true_slopes = samples.of(paths.actuators, paths.joints)
    lengths, slopes = paths.at(paths.tables, poses)
    return slopes - true_slopes, lengths - true_lengths


def _errors(paths: Paths, samples: Samples) -> np.ndarray:
    """[muscles, 2]: upper bounds on the RMS error of the worst moment arm, and of the length."""
    of_slopes, of_lengths = (
        np.sqrt((x**2).mean(axis=0) + DOUBT * (x**2).std(axis=0) / np.sqrt(len(x)))
        for x in _misses(paths, samples)
    )
    return np.column_stack([of_slopes.max(axis=1), of_lengths])


def _chosen(fits: Iterator[Paths], truth: Samples, term_cost: float) -> Iterator[Paths]:
    """Muscles in one loop of the step share their terms, so those that need fewer go apart."""
    tried, costs = [], []
    for paths in fits:
        tried.append(paths)
        errors = np.average(np.abs(_misses(paths, truth)[0]), axis=0, weights=truth.weights)
        costs.append(errors.sum(axis=1) + term_cost * len(paths.degrees))
        if np.min(costs, axis=0).max() < term_cost * len(paths.degrees) * 4 / 3:
            break  # the next has a third more terms, which no accuracy could pay for
    needed, counts = np.argmin(costs, axis=0), np.array([len(paths.degrees) for paths in tried])
    octaves = np.ceil(np.log2(np.maximum(counts[needed], FEW_TERMS)))
    for members in octaves == np.unique(octaves)[:, None]:
        paths = tried[needed[members].max()]
        yield paths._replace(actuators=paths.actuators[members], tables=paths.tables[members])


def _growing_fits(samples: Samples, blank: Paths) -> Iterator[Paths]:
    """Each has the further terms that lower the errors most. `blank` has none.

    Paths jump where a wrap or a point lets go, so errors are capped as in Huber's method.
    """
    poses, lengths, slopes = samples.of(blank.actuators, blank.joints)
    size, roots = len(blank.joints), lengths - blank.tables[:, 0]
    basis, scale = waves(poses, blank.ranges, HIGHEST_DEGREE), 2 * roots.mean(axis=0)
    weights = np.outer([LENGTH_WEIGHT, *np.ones(size)], samples.weights)[..., None]
    squares = np.stack([roots**2, *(2 * roots * np.moveaxis(slopes, 2, 0))])
    middle = np.median(squares, axis=1, keepdims=True)
    spread = np.percentile(np.abs(squares - middle), 75, axis=1, keepdims=True)
    start = np.clip(squares, middle - OUTLYING * spread, middle + OUTLYING * spread)
    targets, capped = (np.vstack(weights * x / scale) for x in (squares, start))
    least_cap = NEGLIGIBLE * np.median(np.abs(slopes).max(axis=2), axis=0)
    is_usual = np.outer(np.arange(1 + size) > 0, samples.weights == samples.weights.max()).ravel()

    # The terms that were ever considered keep their columns, and the products of those.
    known: dict[Term, int] = {}
    design, gram = np.zeros((0, len(targets))), np.zeros((0, 0))
    terms, sizes = [(0,) * size], np.ones(len(scale))
    while len(terms) < MOST_TERMS and (further := _next_terms(terms)):
        if new := [term for term in terms + further if term not in known]:
            known |= {term: len(known) + index for index, term in enumerate(new)}
            added = np.vstack(weights * terms_of(*basis, np.array(new))).T
            across, design = design @ added.T, np.vstack([design, added])
            gram = np.block([[gram, across], [across.T, added @ added.T + 1e-9 * np.eye(len(new))]])
        inverse = np.linalg.inv(gram)
        gains = ((inverse @ (design @ capped)) ** 2 / sizes).sum(axis=1) / np.diag(inverse)
        count = min(max(size, len(terms) // 3), MOST_TERMS - len(terms))
        terms += sorted(further, key=lambda term: -gains[known[term]])[:count]
        kept = [known[term] for term in terms]
        columns, inverse = design[kept], np.linalg.inv(gram[np.ix_(kept, kept)])
        for _ in range(6):
            coefficients = inverse @ (columns @ capped)
            missed = targets - columns.T @ coefficients
            usual = np.median(np.abs(missed[is_usual]), axis=0)
            cap = np.maximum(OUTLYING * usual, least_cap)
            capped = targets - missed + np.clip(missed, -cap, cap)
        sizes = np.abs(np.clip(missed, -cap, cap)).mean(axis=0) + 1e-6
        tables = np.hstack([blank.tables, (scale * coefficients).T])
        yield blank._replace(degrees=np.array(terms), tables=tables)


def _next_terms(terms: list[Term]) -> list[Term]:
    """Those that are one degree above these, and whose every lower neighbour is among them."""

    def beside(term: Term, change: int) -> list[Term]:
        return [
            (*term[:i], n + change, *term[i + 1 :]) for i, n in enumerate(term) if n + change >= 0
        ]

    known = set(terms)
    above = {higher for term in terms for higher in beside(term, 1)} - known
    return sorted(t for t in above if max(t) <= HIGHEST_DEGREE and known.issuperset(beside(t, -1)))
