"""Fixed points of a map h → h′, and their eigenvalues."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mjx_envs.core.errors import MotorloopError
from motorloop.analysis.arrays import finite, require_positive

MAX_ITERATIONS = 60
MAX_DAMPING = 1e6
# Points closer than this many tolerances are one point, found twice.
SAME_POINT = 100
# Solving exactly and finding every eigenvalue both take cubic time, which is too long beyond this.
MOST_EXACT = 512
SOLVER_STEPS, SOLVER_TOLERANCE = 100, 1e-3
LEADING_EIGENVALUES = 16


class FixedPoint(NamedTuple):
    state: np.ndarray
    residual: float  # the largest element of |h′ − h|
    eigenvalues: np.ndarray  # of ∂h′/∂h, largest modulus first

    @property
    def stable(self) -> bool:
        return bool(abs(self.eigenvalues[0]) < 1)


@cache
def _search() -> Callable[..., Any]:
    """Levenberg–Marquardt on h′ − h, which reaches saddles and repellers as well as attractors."""
    import jax
    import jax.numpy as jnp

    @jax.jit
    def search(step: Callable[[Any], Any], start: jax.Array, tolerance: float) -> Any:
        def newton(state: jax.Array, miss: jax.Array, damping: jax.Array) -> jax.Array:
            if len(state) <= MOST_EXACT:
                identity = jnp.eye(len(state))
                slope = jax.jacfwd(step)(state) - identity
                return jnp.linalg.solve(slope.T @ slope + damping * identity, slope.T @ miss)
            _, forward = jax.linearize(lambda state: step(state) - state, state)
            backward = jax.linear_transpose(forward, state)
            return jax.scipy.sparse.linalg.cg(
                lambda change: backward(forward(change))[0] + damping * change,
                backward(miss)[0],
                tol=SOLVER_TOLERANCE,
                maxiter=SOLVER_STEPS,
            )[0]

        def unfinished(carry: Any) -> jax.Array:
            _, miss, damping, count = carry
            # Overshooting the tolerance brings repeats of a slow point close enough to merge.
            is_far = abs(miss).max() > tolerance / SAME_POINT
            return is_far & (damping < MAX_DAMPING) & (count < MAX_ITERATIONS)

        def improve(carry: Any) -> Any:
            state, miss, damping, count = carry
            moved = state - newton(state, miss, damping)
            new_miss = step(moved) - moved
            is_better = new_miss @ new_miss < miss @ miss
            is_spent = abs(miss).max() <= tolerance
            return (
                jnp.where(is_better, moved, state),
                jnp.where(is_better, new_miss, miss),
                jnp.where(is_better, damping / 10, jnp.where(is_spent, MAX_DAMPING, damping * 10)),
                count + 1,
            )

        with jax.default_matmul_precision("highest"):
            first = (start, step(start) - start, jnp.asarray(1e-3, start.dtype), 0)
            state, miss, _, _ = jax.lax.while_loop(unfinished, improve, first)
            return state, abs(miss).max()

    return search


@cache
def _jacobian() -> Callable[..., Any]:
    import jax

    @jax.jit
    def jacobian(step: Callable[[Any], Any], state: jax.Array) -> jax.Array:
        with jax.default_matmul_precision("highest"):
            return jax.jacfwd(step)(state)

    return jacobian


def _eigenvalues(jacobian: np.ndarray) -> np.ndarray:
    """Largest modulus first."""
    from scipy.sparse.linalg import ArpackError, eigs

    found = None
    if len(jacobian) > MOST_EXACT:
        start = np.random.default_rng(0).normal(size=len(jacobian)).astype(jacobian.dtype)
        # A network's leading eigenvalues lie close together, and a narrow basis would skip some.
        options = {"ncv": 8 * LEADING_EIGENVALUES, "tol": 1e-5, "maxiter": 50, "v0": start}
        with suppress(ArpackError):
            found = eigs(jacobian, LEADING_EIGENVALUES, return_eigenvectors=False, **options)
    found = (np.linalg.eigvals(jacobian) if found is None else found).astype(complex)
    return found[np.argsort(-abs(found))][
        : LEADING_EIGENVALUES if len(jacobian) > MOST_EXACT else None
    ]


def fixed_points(
    step: Callable[[Any], Any], starts: ArrayLike, tolerance: float = 1e-5
) -> list[FixedPoint]:
    """The distinct fixed points that a search from each of `starts` [points, units] reaches.

    `step` is a JAX function of one state, with any input held fixed. Calls share a compilation
    if it is a `jax.tree_util.Partial` of the same function. Beyond 512 units, only the 16 largest
    eigenvalues are given.
    """
    import jax

    require_positive(tolerance=tolerance)
    guesses = finite("starts", starts)
    if guesses.ndim != 2 or not guesses.size:
        raise MotorloopError(f"starts has shape {guesses.shape}, but needs [points, units]")
    if not isinstance(step, jax.tree_util.Partial):
        step = jax.tree_util.Partial(step)
    if (shape := np.shape(step(jax.numpy.asarray(guesses[0])))) != guesses[0].shape:
        raise MotorloopError(f"step turns a state of shape {guesses[0].shape} into shape {shape}")
    found: list[FixedPoint] = []
    for guess in guesses:
        state, residual = jax.device_get(_search()(step, guess, tolerance))
        is_new = all(abs(state - point.state).max() > SAME_POINT * tolerance for point in found)
        if residual <= tolerance and is_new:
            eigenvalues = _eigenvalues(np.asarray(_jacobian()(step, state)))
            found.append(FixedPoint(state, float(residual), eigenvalues))
    return found
